#include "models/loops/peeling.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/limits.hpp"
#include "core/text.hpp"
#include "expr/graph/math.hpp"

namespace simrun::models::loops {
namespace {

bool is_whole(double value) { return value == std::floor(value) && std::abs(value) < 1e15; }

Affine scaled_sum(const Affine& a, double factor, const Affine& b) {
  Affine sum{a.constant + factor * b.constant};
  for (std::size_t axis = 0; axis < max_axes; ++axis) sum.slopes[axis] = a.slopes[axis] + factor * b.slopes[axis];
  return sum;
}

}  // namespace

Expr Peeler::peeled(Expr body) {
  constexpr std::size_t max_depth = 1000;
  if (body.is_run_constant()) return body;
  if (const auto found = done_.find(body.id()); found != done_.end()) return found->second;
  if (++depth_ > max_depth) throw Unsupported("equations this long");
  const Expr result = peel_node(body);
  --depth_;
  return done_[body.id()] = result;
}

Expr Peeler::peel_node(Expr expr) {
  const Dependence reads = bodies_.dependence(expr);
  if (reads.axes == 0 && !reads.on_operand) return expr;
  if (expr.op() == Op::variable) return peel_variable(expr);
  Operands operands{peeled(expr.operand(0))};
  if (expr.op() == Op::select && operands[0].is_run_constant())
    return peeled(expr.operand(holds(differs(operands[0], 0)) ? 1 : 2));
  for (int k = 1; k < arity(expr.op()); ++k) operands[k] = peeled(expr.operand(k));
  const Expr result = rebuilt(expr, operands);
  return !result.is_run_constant() && reads.is_fixed() ? settle(result) : result;
}

Expr Peeler::peel_variable(Expr variable) {
  const auto [buffer, index] = variable.node().address();
  if (buffer == axis_buffer)
    return box_.counts[index] == 1 ? literal(static_cast<double>(box_.first[index]), variable) : variable;
  const BodyOperand operand = bodies_.operand(variable);
  if (operand.array == nullptr) return variable;
  const NamedArray& array = *operand.array;
  Exprs indices;
  for (const Expr subscript : operand.indices) {
    const Expr own = peeled(subscript);
    indices.push_back(own.is_run_constant() ? literal(index_from({own}), own) : own);
  }
  if (array.kind == NamedArray::Kind::definition) close_in_on_missing(array, indices);
  Subscripts element;
  for (std::size_t k = 0; k < array.rank; ++k) {
    const std::optional<Affine> form = affine(indices[k]);
    const auto side = [&](double value) -> double {
      return static_cast<int>(value > static_cast<double>(array.box.last(k))) -
             static_cast<int>(value < static_cast<double>(array.box.first[k]));
    };
    if (form && class_of(*form, side) != 0) close_in_on_missing(array, indices);
    if (indices[k].is_run_constant()) element = element.then(index_from({indices[k]}));
  }
  if (array.kind == NamedArray::Kind::parameter && element.rank == array.rank)
    return array.listed[static_cast<std::size_t>(array.box.offset_of(element))];
  return bodies_.element(array, indices, operand.lag ? peeled(operand.lag) : Expr{});
}

/// A condition that could not be settled for the box may still rule the element out at each point of it.
void Peeler::close_in_on_missing(const NamedArray& array, const Exprs& indices) const {
  const auto longest = static_cast<std::size_t>(std::ranges::max_element(box_.counts) - box_.counts.begin());
  if (box_.counts[longest] > 1) throw Cut(longest, box_.first[longest] + box_.counts[longest] / 2);
  if (!std::ranges::all_of(indices, &Expr::is_run_constant)) throw Unsupported("a long sum in an index");
  Subscripts element;
  for (const Expr index : indices) element = element.then(index_from({index}));
  throw MissingElement(fmt::format("there is no {}; {} runs from {} to {}", element_name(array.name, element),
                                   array.name, element_name(array.name, array.box.lowest(array.rank)),
                                   element_name(array.name, array.box.highest(array.rank))));
}

Expr Peeler::settle(Expr expr) const {
  const Op op = expr.op();
  if (arity(op) == 0) return expr;
  const Expr a = expr.operand(0);
  const Expr b = arity(op) > 1 ? expr.operand(1) : literal(0, a);
  if (op == Op::less || op == Op::less_equal || op == Op::equal || op == Op::not_equal) {
    const std::optional<double> truth = settle_comparison(op, a, b);
    return truth ? literal(*truth, a) : expr;
  }
  if (op == Op::min || op == Op::max || op == Op::abs) {
    const std::optional<double> is_less = settle_comparison(Op::less, a, b);
    if (!is_less) return expr;
    if (op == Op::abs) return *is_less != 0 ? -a : a;
    return (*is_less != 0) == (op == Op::min) ? a : b;
  }
  const std::optional<Affine> form = op == Op::mod && b.is_run_constant() ? affine(a) : std::nullopt;
  if (!form) return expr;
  constexpr double max_periods = 3;
  const double period = b.specialize();
  const auto [low, high] = range_of(*form);
  if (!is_whole(period) || period < 1 || high - low > max_periods * period) return expr;
  const std::optional<double> turns = class_of(*form, [&](double value) { return std::floor(value / period); });
  return turns ? a - *turns * period : expr;
}

std::optional<double> Peeler::settle_comparison(Op op, Expr a, Expr b) const {
  std::optional<Affine> form = affine(a.is_run_constant() ? b : a);
  if (!form) return std::nullopt;
  double level = 0;
  if (a.is_run_constant() || b.is_run_constant()) {
    level = (a.is_run_constant() ? a : b).specialize();
  } else if (const std::optional<Affine> other = affine(b)) {
    form = scaled_sum(*form, -1, *other);
  } else {
    return std::nullopt;
  }
  const auto truth = [&](double value) {
    return a.is_run_constant() ? apply(op, level, value, 0) : apply(op, value, level, 0);
  };
  const auto side = [&](double value) { return apply(Op::sign, value - level, 0, 0); };
  const bool is_monotone = op == Op::less || op == Op::less_equal;
  const bool is_settled = std::isnan(level) || (is_monotone ? class_of(*form, truth) : class_of(*form, side));
  return is_settled ? std::optional(truth(form->constant)) : std::nullopt;
}

std::array<double, 2> Peeler::range_of(const Affine& form) const {
  std::array range{form.constant, form.constant};
  for (std::size_t axis = 0; axis < max_axes; ++axis)
    range[form.slopes[axis] > 0 ? 1 : 0] += form.slopes[axis] * static_cast<double>(box_.counts[axis] - 1);
  return range;
}

/// The class of all the form's values, for a monotone `classify`. If there are several, the box is cut where the first
/// ends; or, if that is not along one axis, there is no answer.
std::optional<double> Peeler::class_of(const Affine& form, const std::function<double(double)>& classify) const {
  const auto [low, high] = range_of(form);
  if (classify(low) == classify(high)) return classify(low);
  const auto is_sloped = [](double slope) { return slope != 0; };
  if (std::ranges::count_if(form.slopes, is_sloped) > 1) return std::nullopt;
  const auto axis = static_cast<std::size_t>(std::ranges::find_if(form.slopes, is_sloped) - form.slopes.begin());
  std::int64_t same = 0;
  std::int64_t other = box_.counts[axis] - 1;
  while (other - same > 1) {
    const std::int64_t middle = (same + other) / 2;
    const double value = form.constant + form.slopes[axis] * static_cast<double>(middle);
    (classify(value) == classify(form.constant) ? same : other) = middle;
  }
  throw Cut(axis, box_.first[axis] + other);
}

std::optional<Affine> Peeler::affine(Expr expr) const {
  if (expr.is_run_constant())
    return is_whole(expr.specialize()) ? std::optional(Affine{expr.specialize()}) : std::nullopt;
  const Op op = expr.op();
  if (op == Op::variable && expr.node().address().buffer == axis_buffer) {
    Affine form{static_cast<double>(box_.first[expr.node().address().index])};
    form.slopes[expr.node().address().index] = 1;
    return form;
  }
  if (op != Op::negate && op != Op::add && op != Op::subtract && op != Op::multiply) return std::nullopt;
  const bool swaps = op == Op::multiply && !expr.operand(1).is_run_constant();
  const std::optional<Affine> a = affine(expr.operand(swaps ? 1 : 0));
  if (!a || (swaps && !expr.operand(0).is_run_constant())) return std::nullopt;
  if (op == Op::negate) return scaled_sum({}, -1, *a);
  const std::optional<Affine> b = affine(expr.operand(swaps ? 0 : 1));
  if (!b) return std::nullopt;
  return op == Op::multiply ? scaled_sum({}, b->constant, *a) : scaled_sum(*a, op == Op::add ? 1 : -1, *b);
}

IndexEvaluator::IndexEvaluator(LoopBodies& bodies, Expr expr)
    : program_(in_order({&expr, 1})), frame_(program_.code.size()) {
  program_.prepare(bodies.graph().parameters(), frame_.data());
  for (const Expr node : tape_of(expr).originals) {
    if (node.is_run_constant()) node.specialize();
    if (node.op() != Op::variable || node.node().address().buffer != operand_buffer) continue;
    const BodyOperand& operand = bodies.operand(node);
    if (operand.array == nullptr) throw Unsupported("a long sum in an index");
    for (const Expr element : operand.array->listed) element.specialize();
    element_of_operand_[node.node().address().index] = arrays_.size();
    arrays_.push_back(operand.array);
    std::vector<IndexEvaluator>& subscripts = subscripts_.emplace_back();
    for (const Expr index : operand.indices) subscripts.emplace_back(bodies, index);
  }
}

double IndexEvaluator::operator()(const AxisNumbers& indices) {
  program_.interpret_with(frame_.data(), [&](Address address) {
    if (address.buffer == axis_buffer) return static_cast<double>(indices[address.index]);
    const std::size_t k = element_of_operand_.at(address.index);
    return arrays_[k]
        ->listed[static_cast<std::size_t>(offset_at(*arrays_[k], subscripts_[k], indices))]
        .declared_value();
  });
  return frame_[program_.stores.front().slot];
}

void for_each_index(const IndexBox& box, const std::function<void(const AxisNumbers&)>& visit) {
  AxisNumbers point{};
  do {
    AxisNumbers indices{};
    std::ranges::transform(point, box.first, indices.begin(), std::plus{});
    visit(indices);
  } while (next_point(point, box.counts));
}

std::int64_t offset_at(const NamedArray& array, std::span<IndexEvaluator> subscripts, const AxisNumbers& indices) {
  std::int64_t flat_index = 0;
  for (std::size_t k = 0; k < array.rank; ++k) {
    const double value = subscripts[k](indices);
    const double whole = std::round(value);
    const double along = whole - static_cast<double>(array.box.first[k]);
    if (!(std::abs(value - whole) <= 1e-12 * std::max(1.0, std::abs(whole)) && along >= 0 &&
          along < static_cast<double>(array.box.counts[k])))
      throw Unsupported(fmt::format("the index {}, which {} does not have", rounded_text(value), quote(array.name)));
    flat_index = flat_index * array.box.counts[k] + static_cast<std::int64_t>(along);
  }
  return flat_index;
}

std::int64_t LoopBodies::max_in_box(Expr count) {
  has_ragged_sums_ = true;
  IndexBox box = box_;
  for (std::size_t axis = 0; axis < max_axes; ++axis)
    box.counts[axis] = dependence(count).has_axis(axis) ? box.counts[axis] : 1;
  if (box.size() > limits::loop_elements) throw Unsupported("so many sums whose lengths depend on their indices");
  double longest = 0;
  for (std::vector<IndexBox> boxes{box}; !boxes.empty();) {
    box = boxes.back();
    boxes.pop_back();
    try {
      IndexEvaluator count_at(*this, Peeler(*this, box).peeled(count));
      for_each_index(box, [&](const AxisNumbers& indices) {
        const double length = count_at(indices);
        if (length != std::floor(length) || length > 1e9)
          throw Unsupported("a sum of " + rounded_text(length) + " terms");
        longest = std::max(longest, length);
      });
    } catch (const Cut& cut) {
      std::ranges::copy(box.split(cut.axis, cut.index), std::back_inserter(boxes));
    } catch (const MissingElement&) {
      continue;  // a condition rules this point out, or else the body itself has the error
    }
  }
  return static_cast<std::int64_t>(longest);
}

}  // namespace simrun::models::loops
