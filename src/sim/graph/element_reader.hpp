#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <unordered_map>

#include "observe/element_range.hpp"
#include "observe/row_sampler.hpp"
#include "ode/events/zeno_detector.hpp"
#include "ode/loops/loop_rhs.hpp"
#include "sim/graph/graph_model.hpp"

namespace simrun::sim {

/// A whole array of definitions.
struct DefinedArray {
  std::shared_ptr<const ElementRange> elements;
  LoopSystem loops;  ///< its `derivatives` give the elements from the large state
  /// One element, by its offset, as an expression in the large state. Call it with the model's graph locked.
  std::function<Expr(std::size_t)> unrolled;
};

/// Where a list of cells has one that stands for a whole array, in order.
using RangePositions = std::vector<std::pair<std::size_t, const ElementRange*>>;

RangePositions ranges_in(std::span<const ColumnInfo> headings);

/// Works out the elements of a model's whole arrays during one run: the large state, and after it the definitions.
/// Each has the bits that it would have as a column of its own.
class ElementReader {
 public:
  using StateSource = std::function<void(const StateView&, std::span<double>)>;

  /// The model and the parameters must outlive it.
  ElementReader(const GraphModel& model, std::span<const double> parameters, StateSource source);

  /// Good until the next reading.
  std::span<const double> read(const StateView& at, bool with_definitions = true);
  /// Appends `cells` to `row`, with the elements in place of those at `ranges`.
  void widen(std::span<const double> cells, const RangePositions& ranges, const StateView& at,
             std::vector<double>& row);
  /// Does that to each row of another reader. This must outlive it.
  std::unique_ptr<FrameReader> widened(std::unique_ptr<FrameReader> reader, RangePositions ranges);
  /// Why an element of the last reading is not finite.
  std::string explain(const ElementRange& range, std::size_t offset, const StateView& at);
  /// The solver extrapolates the small system to the limit of a pile-up. These do the same for the large state.
  void note_firing(const EventOccurrence& firing);
  void follow_extrapolation(const StepSegment& segment);

 private:
  struct DefinitionCode {
    DefinitionCode(const LoopSystem& loops, std::span<const double> parameters);

    LoopRhs rhs;
    Evaluator signals;
  };
  /// An element whose variables are the few large states at `addresses`.
  struct UnrolledElement {
    Expr expr;
    std::vector<std::uint32_t> addresses;
    Kernel kernel{{}};
  };

  UnrolledElement& unrolled(const ElementRange& range, std::size_t offset);
  std::vector<double> states_of(const UnrolledElement& element) const;
  double mended(const ElementRange& range, std::size_t offset, const StateView& at);

  const GraphModel& model_;
  const LoopSystem& large_;
  std::span<const double> parameters_;
  StateSource source_;
  std::vector<double> values_;
  std::vector<ZenoDetector> zeno_detectors_;  ///< by event
  std::vector<double> line_ends_;
  std::optional<Interpolant> line_to_limit_;  ///< which ends the run
  std::deque<DefinitionCode> definitions_;
  std::unordered_map<std::size_t, UnrolledElement> unrolled_;  ///< by position in `values_`
  std::unordered_map<std::size_t, std::size_t> small_states_;  ///< one of each array, by the array's start
};

}  // namespace simrun::sim
