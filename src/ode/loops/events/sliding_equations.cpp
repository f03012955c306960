#include "ode/loops/events/sliding_equations.hpp"

#include <algorithm>
#include <map>

#include "expr/graph/math.hpp"
#include "expr/passes/differentiate.hpp"

namespace simrun::ode {
namespace {

class SlidingComposer {
 public:
  SlidingComposer(const LoopSystem& system, const CompiledRanges& code, std::span<const SlidingSurface> surfaces,
                  SlidingEquations& result)
      : system_(system),
        code_(code),
        surfaces_(surfaces),
        result_(result),
        graph_(code.arguments[0].value.graph()),
        zero_(graph_.constant(0)) {}

  void compose() {
    std::set<std::uint32_t> rows;
    std::set<std::uint32_t> held;
    Exprs arguments;
    for (std::size_t j = 0; j < surfaces_.size(); ++j) {
      for (const SlidingSurface::Member& member : surfaces_[j].members) members_[member.number] = {j, &member};
      outer_.insert(surfaces_[j].outer.begin(), surfaces_[j].outer.end());
      rows.insert(surfaces_[j].rows.begin(), surfaces_[j].rows.end());
      held.insert(surfaces_[j].held.begin(), surfaces_[j].held.end());
    }
    for (const SlidingSurface& surface : surfaces_)
      arguments.push_back(value_at(code_.arguments, surface.number(), {.is_on_all = true}));
    solve_weights(arguments);

    result_.ambiguous = zero_;
    for (const std::uint32_t row : rows) {
      const auto is_stuck = [&](Expr argument) { return is_function_of(argument, row); };
      result_.rows.push_back(row);
      const Expr mixed = mixture(row, !held.contains(row));
      result_.derivatives.push_back(std::ranges::any_of(arguments, is_stuck) ? zero_ : mixed);
    }
  }

 private:
  /// How the members of the surfaces are read: below them all, unless this says otherwise.
  struct Reading {
    std::optional<std::size_t> above{};
    bool is_above_all = false;
    bool is_on_all = false;  ///< as the run's own branches have it
    /// For a state that holds no surface. To it `v == 0` is true along v = 0. If a sign holds that, then `v > 0` is
    /// false, and sign(v) has the one value that balances the forces.
    bool is_bystander = false;
  };

  static bool is_comparison(Op op) {
    return op == Op::less || op == Op::less_equal || op == Op::equal || op == Op::not_equal;
  }

  Expr input(const Access& access) {
    const auto [found, is_new] = positions_.try_emplace({access.buffer, access.offset}, result_.inputs.size());
    if (is_new) result_.inputs.push_back(access);
    return graph_.variable(state_buffer, found->second);
  }

  /// A switch that no surface settles is evaluated as it comes.
  Expr free_branch(std::uint32_t number, const Reading& reading) {
    const Switch& identity = system_.switches[code_.declaration_of(number)].identity;
    const Expr argument = value_at(code_.arguments, number, reading);
    if (identity.kind != Switch::Kind::table)
      return identity.kind == Switch::Kind::sign ? sign(argument) : floor(argument);
    return graph_.make(Op::search, argument, {}, {}, graph_.shared_table(*identity.breakpoints));
  }

  /// The branch of a switch, for a comparison `op` or for any other use.
  Expr branch(std::uint32_t number, const Reading& reading, Op op) {
    const auto found = members_.find(number);
    if (found == members_.end()) return free_branch(number, reading);
    const auto [j, member] = found->second;
    const auto [below, on, above] = member->branches;
    double own = reading.is_above_all || reading.above == j ? above : below;
    if (reading.is_bystander && surfaces_[j].is_held_by_sign) {
      if (!is_comparison(op) && below == -above) return below + (above - below) * result_.weights[j];
      own = on;
    }
    if (reading.is_bystander && (op == Op::equal || op == Op::not_equal) && below != on && above != on) own = on;
    return std::isnan(own) ? free_branch(number, reading) : graph_.constant(own);
  }

  std::optional<std::uint32_t> moved_switch(const Access& access, const AxisNumbers& point) const {
    const std::size_t slot = slot_of(system_, access, point).value_or(0);
    if (slot < system_.size) return std::nullopt;
    const auto number = static_cast<std::uint32_t>(slot - system_.size);
    return members_.contains(number) || outer_.contains(number) ? std::optional(number) : std::nullopt;
  }

  Expr value_at(const PointFunctions& functions, std::size_t address, const Reading& reading) {
    const LoopPoint point = functions.find(address);
    const PointFunction& function = functions[point.function];
    const Tape tape = tape_of(function.value);
    std::vector<std::optional<std::uint32_t>> numbers(tape.nodes.size());  // of a branch, or of its negative
    const auto map = [&](std::size_t i, Operands operands) {
      const Node& node = tape.nodes[i];
      if (node.op == Op::variable && node.address().buffer == state_buffer) {
        const Access& access = function.inputs[node.address().index];
        const auto number = numbers[i] = reading.is_on_all ? std::nullopt : moved_switch(access, point.at);
        return number ? branch(*number, reading, Op::variable) : input(at_point(access, point.at));
      }
      if (node.op == Op::negate) numbers[i] = numbers[node.operands[0]];
      for (std::size_t k = 0; is_comparison(node.op) && k < 2; ++k) {
        const auto number = numbers[node.operands[k]];
        if (!number) continue;
        operands[k] = branch(*number, reading, node.op);
        if (tape.nodes[node.operands[k]].op == Op::negate) operands[k] = -operands[k];
      }
      return rebuilt(tape.originals[i], operands);
    };
    return rewrite(tape, map).front();
  }

  Expr jump(std::uint32_t row, std::size_t j, bool is_bystander) {
    if (!surfaces_[j].rows.contains(row)) return zero_;
    const Expr below = value_at(code_.derivatives, row, {.is_bystander = is_bystander});
    const Expr above = value_at(code_.derivatives, row, {.above = j, .is_bystander = is_bystander});
    return above == below ? zero_ : above - below;
  }

  /// Of an argument, given that of each state.
  Expr rate(Expr argument, bool counts_time, const std::function<Expr(std::uint32_t)>& rate_of) {
    Exprs rates(result_.inputs.size(), zero_);
    for (const std::uint32_t k : variables_read(tape_of(argument), state_buffer)) {
      const Access access = result_.inputs[k];
      if (is_moving_state(system_, access)) rates[k] = rate_of(static_cast<std::uint32_t>(access.offset));
    }
    const Expr time_rate = graph_.constant(counts_time ? 1 : 0);
    return rates_of({&argument, 1}, {std::span(&time_rate, 1), rates}).front();
  }

  void solve_weights(const Exprs& arguments) {
    std::vector<Exprs> matrix(arguments.size());
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      for (std::size_t j = 0; j < arguments.size(); ++j) {
        const bool pulls = std::ranges::find_first_of(surfaces_[i].held, surfaces_[j].rows) != surfaces_[i].held.end();
        matrix[i].push_back(pulls ? rate(arguments[i], false, [&](std::uint32_t row) { return jump(row, j, false); })
                                  : zero_);
      }
      matrix[i].push_back(
          -rate(arguments[i], true, [&](std::uint32_t row) { return value_at(code_.derivatives, row, {}); }));
    }
    const Exprs weights = solve_linear(matrix);
    for (std::size_t i = 0; i < weights.size(); ++i) {
      // Where no weights hold the surfaces, each lets go the way that the mean of the equations leads, if it leads off.
      Expr mean_rate = -matrix[i].back();
      for (std::size_t j = 0; j < weights.size(); ++j) mean_rate += 0.5 * matrix[i][j];
      const Expr fallback = 0.5 + (weights.size() > 1 ? sign(mean_rate) : zero_);
      result_.weights.push_back(select(abs(weights[i]) < infinity, weights[i], fallback));
      result_.guards.insert(result_.guards.end(), {result_.weights.back(), 1 - result_.weights.back()});
    }
    if (arguments.size() > 1) return;
    // The rates on the two sides of a lone surface have no pole.
    const auto rate_above = [&](std::uint32_t row) { return value_at(code_.derivatives, row, {.above = 0}); };
    result_.guards = {-matrix[0][1], -rate(arguments[0], true, rate_above)};
  }

  /// True if an argument reads one state, and nothing else that moves.
  bool is_function_of(Expr argument, std::uint32_t state) const {
    const Tape tape = tape_of(argument);
    std::vector<std::uint32_t> read = variables_read(tape, state_buffer);
    std::erase_if(read, [&](std::uint32_t k) { return !is_moving_state(system_, result_.inputs[k]); });
    return read.size() == 1 && std::cmp_equal(result_.inputs[read[0]].offset, state) &&
           variables_read(tape, time_buffer).empty();
  }

  /// The jumps add up to the equation above all the surfaces, unless switches multiply each other.
  Expr mixture(std::uint32_t row, bool is_bystander) {
    Expr mixed = value_at(code_.derivatives, row, {.is_bystander = is_bystander});
    Expr sum = mixed;
    Expr size = abs(sum);
    for (std::size_t j = 0; j < surfaces_.size(); ++j) {
      const Expr change = jump(row, j, is_bystander);
      mixed += result_.weights[j] * change;
      sum += change;
      size += abs(change);
    }
    if (surfaces_.size() == 1) return mixed;
    const Expr all_above = value_at(code_.derivatives, row, {.is_above_all = true, .is_bystander = is_bystander});
    result_.ambiguous = either(result_.ambiguous, 1e-9 * size < abs(sum - all_above));
    return mixed;
  }

  const LoopSystem& system_;
  const CompiledRanges& code_;
  std::span<const SlidingSurface> surfaces_;
  SlidingEquations& result_;
  Graph& graph_;
  Expr zero_;
  std::map<std::uint32_t, std::pair<std::size_t, const SlidingSurface::Member*>> members_;  ///< with their surfaces
  std::set<std::uint32_t> outer_;
  std::map<std::pair<std::uint32_t, std::int64_t>, std::size_t> positions_;  ///< of the inputs
};

}  // namespace

SlidingEquations::SlidingEquations(const LoopSystem& system, const CompiledRanges& code,
                                   std::span<const SlidingSurface> surfaces) {
  SlidingComposer(system, code, surfaces, *this).compose();
}

}  // namespace simrun::ode
