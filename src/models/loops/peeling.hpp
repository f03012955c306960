#pragma once

#include <unordered_map>

#include "expr/eval/program.hpp"
#include "models/loops/loop_bodies.hpp"

namespace simrun::models::loops {

/// constant + sum slopes[a]*k[a], where k counts from a box's first point. All are whole numbers.
struct Affine {
  double constant = 0;
  std::array<double, max_axes> slopes{};
};

/// Thrown where a body needs a box to be cut before `index`.
struct Cut : std::exception {
  Cut(std::size_t along, std::int64_t before) : axis(along), index(before) {}
  std::size_t axis;
  std::int64_t index;
};

/// Loop peeling: settles, for one box, what in a body depends on the indices alone and changes only at a few places.
/// So if(i > 0, a, b) becomes a or b, and mod(i + 1, N) becomes i + 1 or i + 1 - N.
class Peeler {
 public:
  Peeler(LoopBodies& bodies, const IndexBox& box) : bodies_(bodies), box_(box) {}

  /// Throws `Cut` if the box is not all of one kind, and `MissingElement` if it is one point that reads no element.
  Expr peeled(Expr body);
  /// Of a peeled expression; nothing if it is not affine.
  std::optional<Affine> affine(Expr expr) const;

 private:
  Expr peel_node(Expr expr);
  Expr peel_variable(Expr variable);
  Expr settle(Expr expr) const;
  std::optional<double> settle_comparison(Op op, Expr a, Expr b) const;
  std::optional<double> class_of(const Affine& form, const std::function<double(double)>& classify) const;
  std::array<double, 2> range_of(const Affine& form) const;
  [[noreturn]] void close_in_on_missing(const NamedArray& array, const Exprs& indices) const;

  LoopBodies& bodies_;
  IndexBox box_;
  std::unordered_map<NodeId, Expr> done_;
  std::size_t depth_ = 0;
};

/// Works out an expression in the indices and the parameters at each point, while the model is read.
class IndexEvaluator {
 public:
  IndexEvaluator(LoopBodies& bodies, Expr expr);

  double operator()(const AxisNumbers& indices);

 private:
  Program program_;
  std::vector<double> frame_;
  std::map<std::uint32_t, std::size_t> element_of_operand_;
  std::vector<const NamedArray*> arrays_;
  std::vector<std::vector<IndexEvaluator>> subscripts_;
};

/// Calls `visit` with the indices of each point of a box, in order.
void for_each_index(const IndexBox& box, const std::function<void(const AxisNumbers&)>& visit);

/// The offset in `array` of the element at these evaluated indices. Throws `Unsupported` if there is none.
std::int64_t offset_at(const NamedArray& array, std::span<IndexEvaluator> subscripts, const AxisNumbers& indices);

}  // namespace simrun::models::loops
