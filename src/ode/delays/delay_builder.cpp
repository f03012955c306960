#include "ode/delays/delay_builder.hpp"

#include "core/time_grid.hpp"
#include "expr/graph/math.hpp"

namespace simrun::ode {

Expr DelayBuilder::operator()(Expr subject, double lag) {
  if (lag == 0) return subject;
  const Tape tape = tape_of(subject);
  const auto earlier = [&](std::size_t i, const Operands& operands) {
    const Expr original = tape.originals[i];
    if (original.op() == Op::delay_lookup) {
      const System::Delay inner = system_->delays[by_handle_.at(original.operand(0).id())];
      return delayed_state(inner.state, TimeGrid(inner.lag, lag).at(1));
    }
    if (original.op() != Op::variable) return rebuilt(original, operands);
    const Address address = original.node().address();
    if (address.buffer == time_buffer) return max(original - lag, start_time_);
    return address.buffer == state_buffer ? delayed_state(address.index, lag) : original;
  };
  return rewrite(tape, earlier).front();
}

Expr DelayBuilder::delayed_state(std::uint32_t state, double lag) {
  Expr& value = made_[{state, lag}];
  if (value) return value;
  Graph& graph = *system_->graph;
  const Expr handle = graph.parameter(0);
  by_handle_[handle.id()] = system_->delays.size();
  system_->delays.push_back({state, lag, handle.node().tag});
  return value = graph.make(Op::delay_lookup, handle, system_->time());
}

}  // namespace simrun::ode
