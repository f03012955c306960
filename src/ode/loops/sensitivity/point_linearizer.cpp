#include "ode/loops/sensitivity/point_linearizer.hpp"

#include "expr/passes/differentiate.hpp"

namespace simrun::ode::sensitivity {

PointLinearizer::Partials& PointLinearizer::partials_of(Expr expression) {
  if (const auto found = partials_.find(expression.id()); found != partials_.end()) return found->second;
  const auto lock = expression.graph().lock();
  const Expr one = expression.graph().constant(1);
  const auto is_source = [&](const Node& leaf) {
    return leaf.op == Op::variable ? leaf.address().buffer != mode_buffer
                                   : linearization_.parameter_of(leaf).has_value();
  };
  Exprs roots{expression};
  std::vector<Node> leaves;
  for (const auto& [leaf, partial] : expr::pull_back({&expression, 1}, {&one, 1}, is_source)) {
    leaves.push_back(leaf.node());
    roots.push_back(partial);
  }
  Partials& partials = partials_.try_emplace(expression.id(), roots, small_.parameters).first->second;
  partials.leaves = std::move(leaves);
  partials.inputs = variables_read(tape_of(expression), state_buffer);
  if (!partials.inputs.empty()) inputs_.resize(std::max<std::size_t>(inputs_.size(), partials.inputs.back() + 1));
  return partials;
}

PointLinearizer::Linear PointLinearizer::linearize(Expr expression,
                                                   const std::function<Access(std::uint32_t)>& access_of) {
  using Place = LoopInstant::Place;
  const LoopSystem& system = linearization_.system.loops;
  Partials& partials = partials_of(expression);
  for (const std::uint32_t k : partials.inputs) inputs_[k] = events_.state().input(access_of(k), {});
  std::vector<double> values(1 + partials.leaves.size());
  const double t = events_.state().now();
  partials.evaluate(&t, inputs_.data(), small_.branches, values.data());
  Linear linear{values.front()};
  for (std::size_t e = 0; e < partials.leaves.size(); ++e) {
    const Node& leaf = partials.leaves[e];
    const double partial = values[1 + e];
    if (partial == 0) continue;
    if (const std::optional<std::uint32_t> j = linearization_.parameter_of(leaf)) {
      linear.terms.push_back({{Place::parameter, *j}, partial});
      continue;
    }
    if (leaf.address().buffer == time_buffer) {
      linear.rate += partial;
      continue;
    }
    const Access input = access_of(leaf.address().index);
    const auto address = static_cast<std::uint32_t>(input.offset);
    if (is_nonlocal(system, input)) throw NotDifferentiable("an event of the loops reads a long sum");
    if (input.buffer == state_array) linear.terms.push_back({{Place::state, address}, partial});
    if (input.buffer == table_array && address < system.branch_start)
      linear.terms.push_back({{Place::table, address}, partial});
    if (is_moving_state(system, input)) linear.rate += partial * events_.sliding().derivative(address);
  }
  return linear;
}

PointLinearizer::Linear PointLinearizer::at(const PointFunction& function, const AxisNumbers& point) {
  return linearize(function.value, [&](std::uint32_t k) { return at_point(function.inputs[k], point); });
}

PointLinearizer::Linear PointLinearizer::at(const PointFunctions& functions, std::size_t address) {
  const LoopPoint point = functions.find(address);
  return at(functions[point.function], point.at);
}

PointLinearizer::Linear PointLinearizer::of(Expr expression) {
  return linearize(expression, [&](std::uint32_t k) { return Access{state_array, linearization_.system.elements[k]}; });
}

}  // namespace simrun::ode::sensitivity
