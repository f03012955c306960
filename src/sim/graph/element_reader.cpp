#include "sim/graph/element_reader.hpp"

#include <algorithm>
#include <cmath>

#include "ode/diagnosis.hpp"
#include "ode/loops/loop_integrator.hpp"
#include "ode/tolerant_evaluator.hpp"

namespace simrun::sim {
namespace {

class WideFrameReader final : public FrameReader {
 public:
  WideFrameReader(std::unique_ptr<FrameReader> named, RangePositions ranges, ElementReader& elements)
      : named_(std::move(named)), ranges_(std::move(ranges)), elements_(elements) {}

  std::span<double> read(const StateView& at, std::size_t row) override {
    row_.clear();
    elements_.widen(named_->read(at, row), ranges_, at, row_);
    return row_;
  }

 private:
  std::unique_ptr<FrameReader> named_;
  RangePositions ranges_;
  ElementReader& elements_;
  std::vector<double> row_;
};

/// The elements of an array have one tolerance, so a small state of the same array answers for each.
struct BorrowedAccuracy final : StateAccuracy {
  double error_bound(std::size_t i, double value) const override { return small->error_bound(states[i], value); }
  double delayed_error_bound(double /*handle*/, double /*value*/) const override { return 0; }

  const StateAccuracy* small = nullptr;
  std::vector<std::size_t> states;
};

}  // namespace

RangePositions ranges_in(std::span<const ColumnInfo> headings) {
  RangePositions ranges;
  for (std::size_t k = 0; k < headings.size(); ++k) {
    if (headings[k].elements) ranges.emplace_back(k, headings[k].elements.get());
  }
  return ranges;
}

ElementReader::DefinitionCode::DefinitionCode(const LoopSystem& loops, std::span<const double> parameters)
    : rhs(loops, parameters), signals(discrete_signal_kernel(loops), parameters) {
  rhs.initial_state();
  rhs.use_signals(signals, nullptr);
}

ElementReader::ElementReader(const GraphModel& model, std::span<const double> parameters, StateSource source)
    : model_(model), large_(model.loops->loops), parameters_(parameters), source_(std::move(source)) {
  const std::vector<std::uint32_t>& elements = model.loops->elements;
  for (std::size_t i = 0; i < elements.size(); ++i) {
    if (elements[i] < large_.size) small_states_.try_emplace(large_.array_of(elements[i]).start, i);
  }
}

std::span<const double> ElementReader::read(const StateView& at, bool with_definitions) {
  const auto& defined = model_.defined_arrays;
  const ElementRange* const last = defined.empty() ? nullptr : defined.back()->elements.get();
  // Memory that is only reserved costs nothing.
  values_.reserve(last != nullptr ? last->start + last->size() : large_.size);
  values_.resize(with_definitions && last != nullptr ? last->start + last->size()
                                                     : std::max(values_.size(), large_.size));
  if (line_to_limit_) {
    line_to_limit_->fill(line_to_limit_->fraction_at(at.time), values_.data());
  } else {
    source_(at, std::span(values_).first(large_.size));
  }
  for (const LoopSystem::Array& array : large_.arrays) {
    for (std::size_t i = array.start; array.has_nonnegative() && i < array.start + array.size(); ++i) {
      if (array.is_nonnegative_at(i)) values_[i] = std::max(values_[i], 0.0);
    }
  }
  for (std::size_t d = 0; with_definitions && d < defined.size(); ++d) {
    if (d == definitions_.size()) definitions_.emplace_back(defined[d]->loops, parameters_);
    const ElementRange& range = *defined[d]->elements;
    const std::span<double> values = std::span(values_).subspan(range.start, range.size());
    definitions_[d].rhs.derivative(at.time, values_.data(), values.data());
    for (std::size_t k = 0; k < values.size(); ++k) {
      if (std::isnan(values[k])) values[k] = mended(range, k, at);
    }
  }
  return values_;
}

void ElementReader::note_firing(const EventOccurrence& firing) {
  const std::vector<Event>& events = model_.system.events;
  if (events.empty() || !events[firing.event].guard || events[firing.event].after) return;
  zeno_detectors_.resize(events.size());
  zeno_detectors_[firing.event].note(firing.after.time, read(firing.after, false).first(large_.size));
}

void ElementReader::follow_extrapolation(const StepSegment& segment) {
  const auto detector =
      std::ranges::find_if(zeno_detectors_, [&](const ZenoDetector& each) { return each.limit() == segment.end_time; });
  if (detector == zeno_detectors_.end()) return;
  const std::size_t n = large_.size;
  const std::span<const double> last = read(segment.first, false).first(n);
  for (int end = 0; end < 2; ++end) line_ends_.insert(line_ends_.end(), last.begin(), last.end());
  detector->extrapolate(std::span(line_ends_).last(n));
  line_to_limit_ = Interpolant{segment.first.time, segment.end_time, n, line_ends_.data(), line_ends_.data() + n};
}

void ElementReader::widen(std::span<const double> cells, const RangePositions& ranges, const StateView& at,
                          std::vector<double>& row) {
  std::size_t size = row.size() + cells.size();
  bool has_definitions = false;
  for (const auto& [position, range] : ranges) {
    size += range->size();
    has_definitions = has_definitions || range->start >= large_.size;
  }
  row.reserve(size);
  const std::span<const double> values = ranges.empty() ? std::span<const double>() : read(at, has_definitions);
  const auto append = [&](std::span<const double> part) { row.insert(row.end(), part.begin(), part.end()); };
  std::size_t next = 0;
  for (const auto& [position, range] : ranges) {
    append(cells.subspan(next, position - next));
    append(values.subspan(range->start, range->size()));
    next = position + 1;
  }
  append(cells.subspan(next));
}

std::unique_ptr<FrameReader> ElementReader::widened(std::unique_ptr<FrameReader> reader, RangePositions ranges) {
  return std::make_unique<WideFrameReader>(std::move(reader), std::move(ranges), *this);
}

ElementReader::UnrolledElement& ElementReader::unrolled(const ElementRange& range, std::size_t offset) {
  const auto [found, is_new] = unrolled_.try_emplace(range.start + offset);
  UnrolledElement& element = found->second;
  if (!is_new) return element;
  Graph& graph = *model_.system.graph;
  const auto lock = graph.lock();
  const auto defined =
      std::ranges::find(model_.defined_arrays, &range, [](const auto& array) { return array->elements.get(); });
  const Tape tape = tape_of(defined != model_.defined_arrays.end() ? (*defined)->unrolled(offset)
                                                                   : model_.system.state(range.start + offset));
  element.addresses = variables_read(tape, state_buffer);
  element.expr = rewrite(tape, [&](std::size_t i, const Operands& operands) {
                   const Node& node = tape.nodes[i];
                   if (node.op != Op::variable || node.address().buffer != state_buffer)
                     return rebuilt(tape.originals[i], operands);
                   const auto address = std::ranges::lower_bound(element.addresses, node.address().index);
                   return model_.system.state(static_cast<std::size_t>(address - element.addresses.begin()));
                 }).front();
  element.kernel = Kernel(in_order({&element.expr, 1}), Backend::interpreter);
  return element;
}

std::vector<double> ElementReader::states_of(const UnrolledElement& element) const {
  std::vector<double> states;
  states.reserve(element.addresses.size());
  for (const std::uint32_t address : element.addresses) states.push_back(values_[address]);
  return states;
}

/// A loop gives NaN for 0*x where unrolling drops the product, and where `TolerantEvaluator` finds a value.
double ElementReader::mended(const ElementRange& range, std::size_t offset, const StateView& at) {
  const UnrolledElement& element = unrolled(range, offset);
  const std::vector<double> states = states_of(element);
  double value = not_a_number;
  Evaluator(element.kernel, parameters_)(&at.time, states.data(), nullptr, &value);
  if (at.accuracy == nullptr) return value;
  BorrowedAccuracy accuracy;
  accuracy.small = at.accuracy;
  for (const std::uint32_t address : element.addresses)
    accuracy.states.push_back(small_states_.at(large_.array_of(address).start));
  TolerantEvaluator(element.kernel.program(), parameters_)
      .mend({at.view, at.time, states.data(), at.branches, &accuracy}, {&value, 1});
  return value;
}

std::string ElementReader::explain(const ElementRange& range, std::size_t offset, const StateView& at) {
  const UnrolledElement& element = unrolled(range, offset);
  System few{.graph = model_.system.graph, .time_name = model_.system.time_name};
  for (const std::uint32_t address : element.addresses) few.states.push_back({large_.name_of(address), {}, {}});
  const std::vector<double> states = states_of(element);
  return explain_value({range.name_of(offset), element.expr}, few, parameters_,
                       {&model_.plain_view, at.time, states.data()});
}

}  // namespace simrun::sim
