#include "models/loops/loop_planner.hpp"

#include <algorithm>
#include <utility>

#include "core/math/simd.hpp"
#include "core/text.hpp"
#include "expr/graph/math.hpp"
#include "expr/passes/optimize.hpp"
#include "models/loops/events/clipped_peaks.hpp"

namespace simrun::models::loops {
namespace {

/// The box without the axes that an expression does not read.
IndexBox restricted(IndexBox box, const Dependence& reads) {
  for (std::size_t axis = 0; axis < max_axes; ++axis) {
    if (reads.has_axis(axis)) continue;
    box.first[axis] = 0;
    box.counts[axis] = 1;
  }
  return box;
}

/// An access that counts from the index 0 on each axis, as one that counts from the box's first point; or the reverse.
Access moved_origin(Access access, const IndexBox& box, int direction = 1) {
  for (std::size_t axis = 0; axis < max_axes; ++axis) {
    access.offset += direction * access.strides[axis] * box.first[axis];
    if (box.counts[axis] == 1) access.strides[axis] = 0;
  }
  return access;
}

/// The points of an input do not count.
bool has_switch(Expr expr) {
  bool is_found = false;
  with_frozen_branches({&expr, 1}, [&](const SwitchUse& use) {
    is_found = is_found || use.identity.kind != Switch::Kind::table;
    return Expr{};
  });
  return is_found;
}

std::vector<IndexEvaluator> subscripts_of(LoopBodies& bodies, const BodyOperand& operand) {
  std::vector<IndexEvaluator> subscripts;
  subscripts.reserve(operand.indices.size());
  for (const Expr index : operand.indices) subscripts.emplace_back(bodies, index);
  return subscripts;
}

}  // namespace

/// Copies the peeled bodies of one box into the loops' graph.
class LoopPlanner::Translator {
 public:
  Translator(LoopPlanner& planner, const Nest& nest, const IndexBox& box, const Peeler& peeler, Loop& loop)
      : planner_(planner), bodies_(planner.bodies_), nest_(nest), box_(box), peeler_(peeler), loop_(loop) {}

  Expr operator()(Expr expr, const ConfigNode& entry) {
    entry_ = &entry;
    return copy(expr);
  }

 private:
  Graph& graph() const { return *planner_.system_.graph; }

  Expr copy(Expr expr) {
    if (expr.is_run_constant()) return planner_.constant_for(expr);
    if (const auto found = done_.find(expr.id()); found != done_.end()) return found->second;
    const Expr result = copy_node(expr);
    return done_[expr.id()] = result;
  }

  Expr copy_node(Expr expr) {
    const Dependence reads = bodies_.dependence(expr);
    if (reads.axes == 0 && !reads.on_operand && !(planner_.keeps_switches_ && has_switch(expr)))
      return planner_.signal_for(expr);
    const bool may_tabulate =
        nest_.repeats && reads.is_fixed() && restricted(box_, reads).size() <= limits::loop_elements;
    if (expr.op() == Op::variable) {
      const Access access = access_of(expr);
      const bool is_gathered = access.buffer == index_array || access.addresses ||
                               (nest_.summed_axis && std::abs(access.strides[*nest_.summed_axis]) > 1);
      if (!may_tabulate || !is_gathered || is_sum(expr)) return loop_.read(graph(), access);
    }
    if (may_tabulate) return loop_.read(graph(), planner_.compute_apart(expr, box_, *entry_, first_lane()));
    if (reads.on_moving_state || reads.on_time) note(expr);
    Operands operands;
    for (int k = 0; k < arity(expr.op()); ++k) operands[k] = copy(expr.operand(k));
    return graph().make(expr.op(), operands[0], operands[1], operands[2], table_of(expr));
  }

  std::uint32_t table_of(Expr expr) {
    if (expr.op() != Op::search && expr.op() != Op::lookup) return 0;
    const auto [location, is_new] = planner_.lookup_tables_.try_emplace(expr.node().tag);
    if (is_new) location->second = graph().add_table(*expr.graph().table(expr.node().tag));
    return location->second;
  }

  void note(Expr expr) {
    Findings& findings = planner_.findings_;
    switch (expr.op()) {
      case Op::abs: findings.has_kinks = true; break;
      case Op::min:
      case Op::max:
        findings.has_kinks = true;
        findings.has_clipped_peaks = findings.has_clipped_peaks || is_clipped_peak(bodies_, expr);
        break;
      case Op::sqrt:
      case Op::pow: findings.has_roots = true; break;
      case Op::less:
      case Op::less_equal:
      case Op::equal:
      case Op::not_equal:
      case Op::sign:
      case Op::floor:
      case Op::mod:
      case Op::search: findings.has_jumps = true; break;
      default: break;
    }
  }

  /// Where in a register the loop's first output falls.
  std::size_t first_lane() const {
    if (nest_.summed_axis) return 0;
    return static_cast<std::size_t>(moved_origin(nest_.targets.front().output, box_).offset) % lane_count;
  }

  bool is_sum(Expr variable) const {
    return variable.node().address().buffer == operand_buffer && bodies_.operand(variable).array == nullptr;
  }

  Access access_of(Expr variable) {
    const auto [buffer, index] = variable.node().address();
    if (buffer == axis_buffer) {
      Access access{index_array, box_.first[index]};
      access.strides[index] = 1;
      return access;
    }
    if (is_sum(variable)) return planner_.compute_apart(variable, box_, *entry_, first_lane());
    const BodyOperand& operand = bodies_.operand(variable);
    if (operand.lag) return planner_.gather_earlier(operand, restricted(box_, bodies_.dependence(variable)));
    const NamedArray& array = *operand.array;
    const bool is_state = array.kind == NamedArray::Kind::state;
    const Access origin{is_state ? state_array : table_array, is_state ? array.start : planner_.table_start(array)};
    const AxisNumbers strides = dense_strides(array.box.counts);
    Access access = origin;
    for (std::size_t k = 0; k < array.rank; ++k) {
      const std::optional<Affine> form = peeler_.affine(operand.indices[k]);
      if (!form) return with_addresses(origin, variable);
      access.offset += strides[k] * (static_cast<std::int64_t>(form->constant) - array.box.first[k]);
      for (std::size_t axis = 0; axis < max_axes; ++axis)
        access.strides[axis] += strides[k] * static_cast<std::int64_t>(form->slopes[axis]);
    }
    return access;
  }

  Access with_addresses(const Access& origin, Expr variable) {
    const BodyOperand& operand = bodies_.operand(variable);
    const IndexBox own = restricted(box_, bodies_.dependence(variable));
    if (own.size() > limits::loop_elements) throw Unsupported("so many indices that follow no straight line");
    std::vector<IndexEvaluator> subscripts = subscripts_of(bodies_, operand);
    std::vector<std::uint32_t> addresses;
    for_each_index(own, [&](const AxisNumbers& indices) {
      addresses.push_back(static_cast<std::uint32_t>(origin.offset + offset_at(*operand.array, subscripts, indices)));
    });
    return {origin.buffer, 0, dense_strides(own.counts),
            std::make_shared<const std::vector<std::uint32_t>>(std::move(addresses))};
  }

  LoopPlanner& planner_;
  LoopBodies& bodies_;
  const Nest& nest_;
  const IndexBox& box_;
  const Peeler& peeler_;
  Loop& loop_;
  const ConfigNode* entry_ = nullptr;
  std::unordered_map<NodeId, Expr> done_;
};

void LoopPlanner::add(const NamedArray& array, const IndexBox& box, Expr body, const ConfigNode& entry) {
  Access output = moved_origin({result_array, array.start, dense_strides(array.box.counts)}, array.box, -1);
  // An axis of one point is dropped, so that more bodies share a loop, unless the body reads its index.
  Dependence ranges = bodies_.dependence(body);
  for (std::size_t axis = 0; axis < max_axes; ++axis) {
    if (box.counts[axis] > 1) {
      ranges.axes |= static_cast<std::uint8_t>(1U << axis);
    } else {
      output.offset += std::exchange(output.strides[axis], 0) * box.first[axis];
    }
  }
  pending_[restricted(box, ranges)].push_back({body, output, entry});
}

std::vector<Loop> LoopPlanner::take_event_loops() {
  keeps_switches_ = true;
  std::vector<Loop> loops = take_loops(false);
  keeps_switches_ = false;
  return loops;
}

std::vector<Loop> LoopPlanner::take_loops(bool repeats) {
  std::vector<Loop> loops;
  for (auto& [box, targets] : std::exchange(pending_, {}))
    lower_nest({box, std::move(targets), std::nullopt, repeats}, loops);
  return loops;
}

void LoopPlanner::forget_sums_from(std::size_t address) {
  std::erase_if(computed_, [&](const auto& each) {
    return each.second.buffer == sum_array && std::cmp_greater_equal(each.second.offset, address);
  });
}

void LoopPlanner::lower_nest(const Nest& nest, std::vector<Loop>& loops) {
  constexpr std::size_t max_boxes = 6000;
  for (std::vector<IndexBox> boxes{nest.box}; !boxes.empty();) {
    const IndexBox box = boxes.back();
    boxes.pop_back();
    if (++box_count_ > max_boxes) throw Unsupported("conditions on the indices that cut a range into so many pieces");
    try {
      Loop loop = make_loop(nest, box);  // which may add other loops first
      loops.push_back(std::move(loop));
    } catch (const Cut& cut) {
      const auto [before, after] = box.split(cut.axis, cut.index);
      boxes.insert(boxes.end(), {after, before});
    }
  }
}

Loop LoopPlanner::make_loop(const Nest& nest, const IndexBox& box) {
  Peeler peeler(bodies_, box);
  Exprs peeled;
  for (const Target& target : nest.targets) {
    try {
      peeled.push_back(peeler.peeled(target.body));
    } catch (const TextError& error) {
      target.entry.fail(error.what());
    }
  }
  Loop loop{.counts = box.counts, .summed_axis = nest.summed_axis};
  Translator translate(*this, nest, box, peeler, loop);
  for (std::size_t m = 0; m < peeled.size(); ++m) {
    loop.values.push_back(translate(peeled[m], nest.targets[m].entry));
    loop.outputs.push_back(moved_origin(nest.targets[m].output, box));
  }
  if (nest.repeats) loop.values = optimized(loop.values);
  return loop;
}

/// Gives a long sum, or an expression that is fixed, loops of its own and a place for their results. That starts in the
/// same lane as the outputs of the loop that reads it, so that its loads are aligned along with the stores.
Access LoopPlanner::compute_apart(Expr expr, const IndexBox& box, const ConfigNode& entry, std::size_t first_lane) {
  constexpr double max_terms = 1e9;
  const Dependence reads = bodies_.dependence(expr);
  Nest nest{restricted(box, reads)};
  const std::pair identity(expr.id(), nest.box);
  if (const auto found = computed_.find(identity); found != computed_.end()) return found->second;

  std::size_t& used = reads.is_fixed() ? system_.table_size : system_.sum_size;
  if (nest.box.size() > limits::loop_elements) throw Unsupported("so many sums inside a sum");
  if (nest.box.size() >= lane_count) used = in_whole_lanes(used) + first_lane;
  const Access location{reads.is_fixed() ? table_array : sum_array, static_cast<std::int64_t>(used),
                        dense_strides(nest.box.counts)};
  used += static_cast<std::size_t>(nest.box.size());
  nest.targets.push_back({expr, moved_origin(location, nest.box, -1), entry});
  if (expr.op() == Op::variable && expr.node().address().buffer == operand_buffer && bodies_.operand(expr).term) {
    const BodyOperand& sum = bodies_.operand(expr);
    nest.targets.front().body = sum.term;
    nest.box.counts[sum.axis] = sum.length;
    nest.summed_axis = sum.axis;
    nest.repeats = !reads.is_fixed();
    if (nest.box.size() > max_terms) throw Unsupported("a sum of more than 1e9 terms in all");
    findings_.terms += nest.box.size();
  }
  lower_nest(nest, reads.is_fixed() ? system_.tables : system_.sums);
  return computed_[identity] = location;
}

/// Lists the element and the lag that an operand has at each point, and gives their earlier values a place.
Access LoopPlanner::gather_earlier(const BodyOperand& operand, const IndexBox& box) {
  const NamedArray& array = *operand.array;
  if (system_.arrays.empty()) throw Unsupported("a lag in loops that keep no past");
  if (static_cast<double>(system_.extra_size) + box.size() > limits::loop_elements)
    throw Unsupported("so many values with lags of their own");
  if (!bodies_.is_recurrence() && std::cmp_greater_equal(array.start, system_.size))
    throw Unsupported("a delay that differs from element to element, of a value that is delayed already");
  LoopSystem::EarlierValues copy{static_cast<std::size_t>(array.start), static_cast<std::size_t>(array.box.size()), 0,
                                 system_.size + system_.extra_size};
  std::vector<IndexEvaluator> subscripts = subscripts_of(bodies_, operand);
  IndexEvaluator lag_at(bodies_, operand.lag);
  for_each_index(box, [&](const AxisNumbers& indices) {
    const double lag = copy.lags.emplace_back(lag_at(indices));
    const bool is_count = lag == std::floor(lag) && lag <= static_cast<double>(limits::lag);
    if (!(lag >= 0 && lag < infinity) || (bodies_.is_recurrence() && !is_count))
      throw Unsupported("a delay or a lag of " + rounded_text(lag));
    copy.lag = std::max(copy.lag, lag);
    copy.elements.push_back(static_cast<std::uint32_t>(offset_at(array, subscripts, indices)));
  });
  system_.extra_size += copy.count();
  const Access place{state_array, static_cast<std::int64_t>(copy.start), dense_strides(box.counts)};
  if (copy.lag > 0) system_.earlier.push_back(std::move(copy));
  return place;
}

std::int64_t LoopPlanner::table_start(const NamedArray& array) {
  const std::size_t start = in_whole_lanes(system_.table_size);
  const auto [location, is_new] = table_starts_.try_emplace(&array, static_cast<std::int64_t>(start));
  if (is_new) {
    system_.lists.push_back({start, array.listed});
    system_.table_size = start + array.listed.size();
  }
  return location->second;
}

Expr LoopPlanner::constant_for(Expr source) {
  if (source.op() == Op::constant) return system_.graph->constant(source.declared_value());
  Expr& parameter = parameters_[source.id()];
  if (parameter) return parameter;
  system_.constant_sources.push_back(source);
  return parameter = system_.constants.emplace_back(system_.graph->parameter(0));
}

Expr LoopPlanner::signal_for(Expr source) {
  Expr& parameter = parameters_[source.id()];
  if (parameter) return parameter;
  system_.signals.push_back({source, system_.graph->parameter(0), system_.graph->parameter(0)});
  return parameter = system_.signals.back().value;
}

}  // namespace simrun::models::loops
