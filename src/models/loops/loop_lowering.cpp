#include "models/loops/loop_lowering.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "core/limits.hpp"
#include "expr/graph/math.hpp"
#include "expr/passes/differentiate.hpp"
#include "expr/passes/sign_analysis.hpp"
#include "models/loops/range_declaration.hpp"
#include "ode/loops/nonlocal_switches.hpp"

namespace simrun::models::loops {
namespace {

/// Null for an input that is no state.
const LoopSystem::Array* array_read(const LoopSystem& system, const Access& input) {
  const std::size_t first = address_of(input, {});
  return input.buffer == state_array && first < system.size ? &system.array_of(first) : nullptr;
}

Access as_state(Access output) {
  output.buffer = state_array;
  return output;
}

Exprs with_leaves_replaced(const Exprs& roots, const std::map<NodeId, Expr>& replacements) {
  const Tape tape = roots.front().graph().tape(roots);
  return rewrite(tape, [&](std::size_t i, const Operands& operands) {
    const auto found = replacements.find(tape.originals[i].id());
    return found != replacements.end() ? found->second : rebuilt(tape.originals[i], operands);
  });
}

/// The same elements of a copy in the table buffer. `shift` may have wrapped round, and does so again as it is added.
Access moved_to_table(Access input, std::size_t shift) {
  input.buffer = table_array;
  if (!input.addresses) {
    input.offset += static_cast<std::int64_t>(shift);
    return input;
  }
  std::vector<std::uint32_t> addresses = *input.addresses;
  for (std::uint32_t& address : addresses) address += static_cast<std::uint32_t>(shift);
  input.addresses = std::make_shared<const std::vector<std::uint32_t>>(std::move(addresses));
  return input;
}

/// Whether the state that an input reads is nonnegative.
Expr is_bounded(const LoopSystem& system, Loop& loop, const Access& input) {
  const LoopSystem::Array* const array = array_read(system, input);
  if (array == nullptr || array->nonnegative_part.empty())
    return system.graph->constant(array != nullptr && array->is_nonnegative ? 1 : 0);
  return loop.read(*system.graph, moved_to_table(input, array->part_start - array->start));
}

/// A stepper passes states alone, so the arrays that bodies read after those go to the table buffer.
void move_derived_arrays(LoopSystem& system) {
  const std::size_t shift = system.table_size - system.size;
  system.for_each_repeated_loop([&](Loop& loop, bool /*is_of_derivatives*/) {
    for (Access& input : loop.inputs) {
      if (input.buffer == state_array && array_read(system, input) == nullptr) input = moved_to_table(input, shift);
    }
  });
  for (LoopSystem::EarlierValues& copy : system.earlier) copy.start += shift;
  for (LoopSystem::EventRange& range : system.events) {
    range.for_each_key([&](LoopSystem::EventRange::Assignments& assignments) {
      for (LoopSystem::Draws& draws : assignments.draws) draws.elements.start += shift;
    });
  }
  system.branch_start = system.table_size += system.extra_size;
}

/// True for a sum of squares, perhaps with a constant, as a distance is.
bool is_sum_of_squares(Expr value) {
  const auto is_term = [](Expr term) { return term.is_run_constant() || is_sum_of_squares(term); };
  if (value.op() == Op::add) return is_term(value.operand(0)) && is_term(value.operand(1));
  if (value.op() != Op::multiply && value.op() != Op::multiply_add) return false;
  return value.operand(0) == value.operand(1) && (value.op() == Op::multiply || is_term(value.operand(2)));
}

/// See `LoopSystem::clamp_flag`.
void allow_clamped_roots(LoopSystem& system, Loop& loop) {
  const Tape tape = system.graph->tape(loop.values);
  const std::vector<bool> reads_state = dependents(tape, [&](const Node& leaf) {
    if (leaf.op != Op::variable) return false;
    const std::uint32_t buffer = loop.inputs[leaf.address().index].buffer;
    return buffer == state_array || buffer == sum_array;
  });
  loop.values = rewrite(tape, [&](std::size_t i, const Operands& operands) {
    const Node& node = tape.nodes[i];
    const Expr result = rebuilt(tape.originals[i], operands);
    if ((node.op != Op::sqrt && node.op != Op::pow) || !reads_state[node.operands[0]] || is_sum_of_squares(operands[0]))
      return result;
    if (!system.clamp_flag) system.clamp_flag = system.table_size++;
    const Expr clamps = loop.read(*system.graph, {table_array, static_cast<std::int64_t>(*system.clamp_flag)});
    return select(clamps, nan_fallback(result, literal(0, result)), result);
  });
}

/// Adds a switch for each point of `loop` at which the argument differs, and returns the input that is its branch.
Expr add_switches(LoopSystem& system, Loop& loop, Expr argument, LoopSystem::Switches switches) {
  AxisNumbers counts{1, 1, 1, 1, 1, 1};
  for (const std::uint32_t k : variables_read(tape_of(argument), 0)) {
    if (switches.steers && is_nonlocal(system, loop.inputs[k])) {
      throw Unsupported(
          "a condition on a long sum or a delayed value, whose crossings they cannot locate; write it with min, max "
          "and abs, or set integrator.locate_events to false");
    }
    for (std::size_t axis = 0; axis < max_axes; ++axis)
      counts[axis] = loop.inputs[k].strides[axis] != 0 ? loop.counts[axis] : counts[axis];
  }
  const auto first = static_cast<std::int64_t>(system.switch_count);
  system.switch_count += static_cast<std::size_t>(point_count(counts));
  if (static_cast<double>(system.switch_count) > 2 * limits::loop_elements) throw Unsupported("so many switches");
  switches.argument = {counts, loop.inputs, {{result_array, first, dense_strides(counts)}}, {argument}};
  system.switches.push_back(std::move(switches));
  return loop.read(*system.graph,
                   {table_array, static_cast<std::int64_t>(system.branch_start) + first, dense_strides(counts)});
}

bool reads_nonlocal(const LoopSystem& system, const Loop& loop, Expr value) {
  return std::ranges::any_of(variables_read(tape_of(value), 0),
                             [&](std::uint32_t k) { return is_nonlocal(system, loop.inputs[k]); });
}

bool moves_between_events(const LoopSystem& system, const Loop& loop, Expr argument) {
  const Tape tape = tape_of(argument);
  return !variables_read(tape, 1).empty() || std::ranges::any_of(variables_read(tape, 0), [&](std::uint32_t k) {
    const LoopSystem::Array* const array = array_read(system, loop.inputs[k]);
    return array != nullptr ? array->moves : is_nonlocal(system, loop.inputs[k]);
  });
}

bool is_corner(Op op) { return op == Op::abs || op == Op::min || op == Op::max; }

void note_use(const LoopSystem& system, LoopSystem::Switches& switches, Op op) {
  if (is_corner(op)) return;
  const auto moves = [&](std::uint32_t k) { return is_moving_state(system, switches.argument.inputs[k]); };
  switches.may_slide =
      switches.steers && std::ranges::any_of(variables_read(tape_of(switches.argument.values[0]), 0), moves);
  switches.is_tested_for_equality = switches.is_tested_for_equality || op == Op::equal || op == Op::not_equal;
  switches.is_read_as_sign = switches.is_read_as_sign || op == Op::sign;
}

/// See `LoopSystem::Switches::takes_weight`. Each such switch triples the term, so there can be only a few.
void allow_weights(LoopSystem& system, Loop& sum) {
  int room = 3;
  for (LoopSystem::Switches& switches : system.switches) {
    Access branches = switches.argument.outputs.front();
    branches.buffer = table_array;
    branches.offset += static_cast<std::int64_t>(system.branch_start);
    if (!switches.may_slide || switches.identity.kind != Switch::Kind::sign ||
        std::ranges::count(sum.inputs, branches) == 0 || room-- <= 0)
      continue;
    switches.takes_weight = true;
    const Expr branch = sum.read(*system.graph, branches);
    const auto on_side = [&](double side) {
      return with_leaves_replaced(sum.values, {{branch.id(), literal(side, branch)}}).front();
    };
    const Expr mixed = on_side(-1) + (branch - LoopSystem::Switches::sliding_branch) * (on_side(1) - on_side(-1));
    sum.values = {select(1 < branch, mixed, sum.values.front())};
  }
}

/// The nodes in the arguments of jumps. A corner there can bring the argument to rest on its breakpoint.
std::set<NodeId> nodes_under_jumps(const Tape& tape) {
  std::set<NodeId> found;
  for (std::size_t i = tape.nodes.size(); i-- > 0;) {
    const Node& node = tape.nodes[i];
    const bool is_jump = is_switch(node.op) && !is_corner(node.op);
    for (int k = 0; k < arity(node.op) && (is_jump || found.contains(tape.originals[i].id())); ++k)
      found.insert(tape.originals[node.operands[k]].id());
  }
  return found;
}

/// The signals are parameters of the loops, so they are variables of buffer 1 while the switches are looked for.
/// Returns what `lower_loops` does.
bool freeze_switches(LoopSystem& system, Loop& loop, bool steers, bool takes_corners) {
  std::map<NodeId, Expr> as_variables;
  std::map<NodeId, Expr> as_parameters;
  for (const LoopSystem::Signal& signal : system.signals) {
    const Expr variable = system.graph->variable(1, as_variables.size());
    as_variables[signal.value.id()] = variable;
    as_parameters[variable.id()] = signal.value;
  }
  std::vector<std::pair<Switch, Expr>> known;
  const std::size_t first_new = system.switches.size();
  bool has_nonlocal_corners = false;
  const Exprs values = with_leaves_replaced(loop.values, as_variables);
  const std::set<NodeId> under_jumps = nodes_under_jumps(system.graph->tape(values));
  const auto branch_of = [&](const SwitchUse& use) {
    const bool is_free = is_corner(use.node.op()) && !takes_corners && !under_jumps.contains(use.node.id());
    if (is_free || !moves_between_events(system, loop, use.argument)) return Expr{};
    if (is_corner(use.node.op()) && (steers || loop.summed_axis) && reads_nonlocal(system, loop, use.argument)) {
      has_nonlocal_corners = true;
      return Expr{};
    }
    auto found = std::ranges::find(known, use.identity, &std::pair<Switch, Expr>::first);
    if (found == known.end()) {
      const Expr argument = with_leaves_replaced({use.argument}, as_parameters).front();
      found = known.emplace(found, use.identity, add_switches(system, loop, argument, {{}, use.identity, steers}));
    }
    note_use(system, system.switches[first_new + static_cast<std::size_t>(found - known.begin())], use.node.op());
    return found->second;
  };
  loop.values = with_leaves_replaced(with_frozen_branches(values, branch_of), as_parameters);
  return has_nonlocal_corners;
}

bool may_fail_below_zero(Expr value) {
  constexpr std::array limited{Op::sqrt, Op::pow, Op::log, Op::log2, Op::log10};
  return std::ranges::any_of(tape_of(value).nodes,
                             [&](const Node& node) { return std::ranges::count(limited, node.op) > 0; });
}

bool compares_input_with_zero(const Loop& loop, Graph& graph) {
  const Tape tape = graph.tape(loop.values);
  return std::ranges::any_of(tape.originals, [](Expr node) {
    if (!is_switch(node.op())) return false;
    const Expr a = node.operand(0);
    const Expr b = arity(node.op()) > 1 ? node.operand(1) : literal(0, a);
    return (a.op() == Op::variable && b.is(0)) || (a.is(0) && b.op() == Op::variable);
  });
}

/// Where reaching 0 is located, a step reads on below it, so that it sees no corner, unless that gives no value.
void clamp_nonnegative_inputs(const LoopSystem& system, Loop& loop, bool reads_below_zero) {
  std::map<NodeId, Expr> replacements;
  for (std::size_t k = 0, count = loop.inputs.size(); k < count; ++k) {
    const Expr input = system.graph->variable(0, k);
    const Expr clamped = select(is_bounded(system, loop, Access(loop.inputs[k])), max(0, input), input);
    if (clamped != input) replacements[input.id()] = clamped;
  }
  if (replacements.empty()) return;
  const Exprs clamped = with_leaves_replaced(loop.values, replacements);
  for (std::size_t m = 0; m < clamped.size(); ++m) {
    Expr& value = loop.values[m];
    if (!reads_below_zero || may_fail_below_zero(value))
      value = reads_below_zero ? nan_fallback(value, clamped[m]) : clamped[m];
  }
}

/// At 0 a state follows only a positive derivative. The turn of that derivative is a switch too, if it can be located.
/// That reads the state as 0, since it counts as held until it has risen by some tolerances.
void bound_derivatives(LoopSystem& system, Loop& loop, bool locates) {
  for (std::size_t m = 0; m < loop.values.size(); ++m) {
    const LoopSystem::Array& array = *array_read(system, as_state(loop.outputs[m]));
    if (!array.has_nonnegative() || !array.moves) continue;
    const Expr rate = loop.values[m];
    const Access own = as_state(loop.outputs[m]);
    const Expr value = loop.read(*system.graph, own);
    const Expr state = select(is_bounded(system, loop, own), value, literal(1, rate));
    const Expr is_free = 0 < (locates ? add_switches(system, loop, state, {{}, {}, true, true}) : state);
    const bool is_local = !reads_nonlocal(system, loop, rate);
    const Expr inflow = with_leaves_replaced({rate}, {{value.id(), literal(0, rate)}}).front();
    loop.values[m] =
        locates && is_local
            ? select(0 < add_switches(system, loop, select(is_free, literal(1, rate), inflow), {{}, {}, true}), rate,
                     literal(0, rate))
            : select(is_free, rate, max(0, rate));
  }
}

/// Call it before the switches are frozen.
void use_known_signs(LoopSystem& system) {
  if (std::ranges::none_of(system.arrays, &LoopSystem::Array::has_nonnegative)) return;
  for (std::vector<Loop>* loops : {&system.sums, &system.derivatives, &system.event_sums, &system.conditions}) {
    const bool is_of_events = loops == &system.event_sums || loops == &system.conditions;
    for (Loop& loop : *loops) {
      if (is_of_events && compares_input_with_zero(loop, *system.graph) && has_separate_elements(system))
        system.has_sharp_zero_bounds = true;
      loop.values = with_known_signs(loop.values, [&](Expr input) {
        return is_bounded(system, loop, Access(loop.inputs[input.node().address().index]));
      });
    }
  }
}

void bound_at_zero(LoopSystem& system, const Locating& locating) {
  // A trigger would locate the corner of each clamp, also where only the method's error takes a state through 0.
  std::set<const Loop*> unclamped;
  for (const Loop& loop : system.conditions) unclamped.insert(&loop);
  for (const Loop& loop : system.event_sums) {
    if (has_nonlocal_triggers(system)) unclamped.insert(&loop);
  }
  system.for_each_repeated_loop([&](Loop& loop, bool is_of_derivatives) {
    clamp_nonnegative_inputs(system, loop, (is_of_derivatives || unclamped.contains(&loop)) && locating.zero_bounds);
  });
  if (locating.only_projects) return;
  for (Loop& loop : system.derivatives) bound_derivatives(system, loop, locating.zero_bounds);
}

bool has_own_noise(const LoopSystem& system, const LoopSystem::Array& array) {
  return std::ranges::any_of(system.noise.loops, [&](const Loop& loop) {
    return std::ranges::any_of(loop.outputs,
                               [&](const Access& output) { return array_read(system, as_state(output)) == &array; });
  });
}

void require_own_element_alone(const LoopSystem& system, const Loop& loop, std::size_t m, bool is_milstein) {
  const Access own = as_state(loop.outputs[m]);
  for (const std::uint32_t k : variables_read(tape_of(loop.values[m]), 0)) {
    const LoopSystem::Array* const array = array_read(system, loop.inputs[k]);
    const bool is_noisy =
        array != nullptr && (is_milstein ? has_own_noise(system, *array) : array == array_read(system, own));
    if (loop.inputs[k].buffer == sum_array || (is_noisy && loop.inputs[k] != own))
      throw Unsupported("noise that depends on other noisy elements, with milstein or 'nonnegative'");
  }
}

void add_noise_terms(LoopSystem& system, Loop& loop, bool is_milstein) {
  for (std::size_t m = 0, count = loop.values.size(); m < count; ++m) {
    const Access own = as_state(loop.outputs[m]);
    const LoopSystem::Array* const array = array_read(system, own);
    if (array == nullptr || !(is_milstein || array->has_nonnegative())) continue;
    require_own_element_alone(system, loop, m, is_milstein);
    const auto add = [&](LoopSystem::Noise::Term term, Expr value) {
      loop.values.push_back(value);
      loop.outputs.push_back({result_array, own.offset + term * static_cast<std::int64_t>(system.size), own.strides});
    };
    const Expr g = loop.values[m];
    const Expr state = loop.read(*system.graph, own);
    const Expr zero = literal(0, g);
    if (array->has_nonnegative())
      add(LoopSystem::Noise::diffusion_at_zero, with_leaves_replaced({g}, {{state.id(), zero}}).front());
    if (!is_milstein) continue;
    const Expr correction = finite_or_zero(g * derivative(g, state) / 2);
    // Below 0 the truncated g is flat, so it has no correction.
    add(LoopSystem::Noise::milstein_correction,
        select(both(is_bounded(system, loop, own), equals(state, 0)), zero, correction));
  }
}

}  // namespace

bool has_separate_elements(const LoopSystem& system) {
  const auto is_separate = [&](const Loop& loop) {
    const auto place_in_array = [&](const Access& access) {
      return access.offset - static_cast<std::int64_t>(array_read(system, access)->start);
    };
    return std::ranges::all_of(loop.inputs, [&](const Access& input) {
      const LoopSystem::Array* const array = array_read(system, input);
      if (array == nullptr || !array->moves || array->size() == 1) return true;
      return !input.addresses && std::ranges::any_of(loop.outputs, [&](const Access& output) {
        return input.strides == output.strides && place_in_array(input) == place_in_array(as_state(output));
      });
    });
  };
  return system.sums.empty() && system.earlier.empty() && std::ranges::all_of(system.derivatives, is_separate);
}

bool lower_loops(LoopSystem& system, const Locating& locating, bool is_milstein) {
  for (std::vector<Loop>* loops : {&system.sums, &system.derivatives, &system.event_sums, &system.conditions}) {
    for (Loop& loop : system.noise.loops.empty() ? std::span(*loops) : std::span<Loop>())
      allow_clamped_roots(system, loop);
  }
  move_derived_arrays(system);
  use_known_signs(system);
  bool has_nonlocal_corners = false;
  const auto freeze_all = [&](std::vector<Loop>& loops) {
    for (Loop& loop : loops) {
      if ((locating.jumps || locating.corners) && freeze_switches(system, loop, true, locating.corners))
        has_nonlocal_corners = true;
    }
  };
  freeze_all(system.derivatives);
  const bool may_slide = std::ranges::any_of(system.switches, &LoopSystem::Switches::may_slide);
  freeze_all(system.sums);
  for (Loop& sum : may_slide ? std::span(system.sums) : std::span<Loop>()) allow_weights(system, sum);
  for (Loop& loop : system.noise.loops) add_noise_terms(system, loop, is_milstein);
  bound_at_zero(system, locating);
  for (Loop& loop : system.event_sums) {
    if (locating.conditions && has_nonlocal_triggers(system)) freeze_switches(system, loop, false, true);
  }
  for (Loop& loop : system.conditions) {
    if (locating.conditions) freeze_switches(system, loop, false, true);
  }
  system.table_size += system.switch_count;
  return has_nonlocal_corners;
}

}  // namespace simrun::models::loops
