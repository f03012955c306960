#include "ode/sensitivity/linearizer.hpp"

#include <algorithm>

#include "expr/graph/math.hpp"
#include "expr/passes/differentiate.hpp"
#include "ode/methods/explicit/butcher_tableau.hpp"

namespace simrun::ode::sensitivity {
namespace {

Exprs variables(Graph& graph, std::uint32_t buffer, std::size_t first, std::size_t count) {
  Exprs all;
  all.reserve(count);
  for (std::size_t i = 0; i < count; ++i) all.push_back(graph.variable(buffer, first + i));
  return all;
}

/// `Interpolant::at`, for each state of a step that is in the mode buffer.
Exprs states_at(Expr u, std::size_t first, std::size_t n, std::size_t dense) {
  const Exprs dense_output = variables(u.graph(), mode_buffer, first, (2 + dense) * n);
  Exprs states;
  for (std::size_t i = 0; i < n; ++i) {
    Expr coefficient_sum = literal(0, u);
    for (std::size_t k = dense; k-- > 0;)
      coefficient_sum = multiply_add(k % 2 == 0 ? u : 1 - u, coefficient_sum, dense_output[(2 + k) * n + i]);
    states.push_back(
        multiply_add(u, multiply_add(1 - u, coefficient_sum, dense_output[n + i] - dense_output[i]), dense_output[i]));
  }
  return states;
}

Exprs next_values(const System& recurrence) {
  Exprs next(recurrence.states.size());
  std::ranges::transform(recurrence.states, next.begin(), &System::State::derivative);
  return next;
}

}  // namespace

Linearizer::Linearizer(const System& of, TransitionKind how, const std::vector<Exprs>& handles)
    : system(of),
      motion(how),
      slots{static_cast<std::uint32_t>(of.states.size()), static_cast<std::uint32_t>(handles.size())},
      parameter_handles(handles),
      cache_(*of.graph),
      systems_(*of.graph) {
  for (std::uint32_t j = 0; j < handles.size(); ++j) {
    for (const Expr handle : handles[j]) parameters_[handle.node().tag] = j;
  }
}

std::optional<std::uint32_t> Linearizer::parameter_of(const Node& leaf) const {
  const auto found = leaf.op == Op::parameter ? parameters_.find(leaf.tag) : parameters_.end();
  return found != parameters_.end() ? std::optional(found->second) : std::nullopt;
}

SparseJacobianKernel Linearizer::differentiate(const Exprs& roots, std::uint32_t first_of_time_buffer) const {
  const auto slot_of = [&](const Node& leaf) -> std::optional<std::uint32_t> {
    if (const auto j = parameter_of(leaf)) return slots.parameter(*j);
    if (leaf.op != Op::variable || leaf.address().buffer == mode_buffer) return std::nullopt;
    return leaf.address().index + (leaf.address().buffer == time_buffer ? first_of_time_buffer : 0);
  };
  Exprs outputs = roots;
  std::vector<std::uint32_t> row_starts{0};
  std::vector<std::uint32_t> found;
  const Expr one = system.graph->constant(1);
  for (const Expr root : roots) {
    const auto is_source = [&](const Node& leaf) { return slot_of(leaf).has_value(); };
    for (const auto& [leaf, partial] : pull_back({&root, 1}, {&one, 1}, is_source)) {
      found.push_back(slot_of(leaf.node()).value_or(0));
      outputs.push_back(partial);
    }
    row_starts.push_back(static_cast<std::uint32_t>(found.size()));
  }
  return {Kernel(in_order(outputs), Backend::interpreter), std::move(row_starts), std::move(found)};
}

Exprs Linearizer::step_of(const CompiledMode* compiled_mode, Expr length) const {
  if (compiled_mode == nullptr) return next_values(system);
  if (motion.kind == TransitionKind::Kind::flow) return compiled_mode->rhs().derivatives();
  const std::size_t n = slots.state_count;
  Exprs next(n);
  const ButcherTableau& tableau = *motion.tableau;
  const Exprs x = variables(*system.graph, state_buffer, 0, n);
  Exprs stage_derivatives(n * tableau.stages);
  RhsTracer rhs(compiled_mode->rhs());
  take_stages(tableau, 0, tableau.stages, rhs, n, system.time(), length, x.data(), stage_derivatives.data(),
              next.data());
  combine(n, x.data(), length, tableau.a[tableau.stages - 1], stage_derivatives.data(), next.data());
  return next;
}

/// The unknowns are in the output buffer, which the equations do not use.
Exprs Linearizer::linearized(const Exprs& roots, AdMode ad_mode, std::size_t direction) const {
  Graph& graph = *system.graph;
  const Exprs unknowns = variables(graph, output_buffer, 0, slots.state_count);
  const auto is_state = [](const Node& leaf) {
    return leaf.op == Op::variable && leaf.address().buffer == state_buffer;
  };
  if (ad_mode == AdMode::forward) {
    return push_forward(roots, [&](Expr leaf) {
      if (const auto j = parameter_of(leaf.node())) return graph.variable(mode_buffer, direction + *j);
      return is_state(leaf.node()) ? unknowns[leaf.node().address().index] : graph.constant(0);
    });
  }
  Exprs pulled(slots.state_count + slots.parameter_count, graph.constant(0));
  const auto is_source = [&](const Node& leaf) { return is_state(leaf) || parameter_of(leaf).has_value(); };
  for (const auto& [leaf, partial] : pull_back(roots, unknowns, is_source)) {
    const auto j = parameter_of(leaf.node());
    pulled[j ? slots.state_count + *j : leaf.node().address().index] += partial;
  }
  return pulled;
}

VariationalSystem Linearizer::make_variational_system(const CompiledMode* compiled_mode, AdMode ad_mode,
                                                      std::size_t dense) const {
  Graph& graph = *system.graph;
  const std::size_t n = slots.state_count;
  VariationalSystem made{.header = compiled_mode != nullptr ? compiled_mode->switches().size() : 0,
                         .system = {system.graph}};
  made.dense_output = made.header + VariationalSystem::header_size;
  made.direction = made.dense_output + (2 + dense) * n;
  made.mode_buffer_size = made.direction + slots.parameter_count;
  const Exprs header = variables(graph, mode_buffer, made.header, VariationalSystem::header_size);
  const bool is_continuous = motion.kind == TransitionKind::Kind::flow;

  const Tape tape =
      graph.tape(linearized(step_of(compiled_mode, header[VariationalSystem::length]), ad_mode, made.direction));
  const Expr u = is_continuous ? multiply_add(system.time(), header[VariationalSystem::fraction_rate],
                                              header[VariationalSystem::first_fraction])
                               : graph.constant(0);
  const Expr t = multiply_add(u, header[VariationalSystem::length], header[VariationalSystem::start_time]);
  const Exprs x = states_at(u, made.dense_output, n, dense);
  Exprs rates = substitute(tape, {std::span(&t, 1), x, std::span<const Expr>(), variables(graph, state_buffer, 0, n)});
  if (!is_continuous) {
    for (std::size_t i = n; i < rates.size(); ++i) rates[i] += graph.variable(state_buffer, i);
    made.map.emplace(in_order(rates));
    return made;
  }
  for (Expr& rate : rates) {
    rate = motion.direction * rate;
    made.system.states.push_back({"", graph.constant(0), rate});
  }
  made.rhs = std::make_unique<Rhs>(graph, std::move(rates));
  return made;
}

const VariationalSystem& Linearizer::variational_system(const CompiledMode* compiled_mode, AdMode ad_mode,
                                                        std::size_t dense) const {
  return systems_.get({compiled_mode, 2 * dense + static_cast<std::size_t>(ad_mode)},
                      [&] { return make_variational_system(compiled_mode, ad_mode, dense); });
}

const Kernel& Linearizer::recurrence() const {
  return systems_.get({this, 0}, [&] { return Kernel(in_order(next_values(system))); });
}

}  // namespace simrun::ode::sensitivity
