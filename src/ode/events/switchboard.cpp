#include "ode/events/switchboard.hpp"

#include <algorithm>

#include "ode/system.hpp"

namespace simrun {

Exprs SwitchSet::freeze(std::span<const Expr> roots) {
  return with_fixed_pieces(roots, [&](const SwitchUse& use) {
    const auto [position, is_new] = positions_.try_emplace(key_of(use.identity), members_.size());
    if (is_new) members_.push_back({use.identity, use.argument, CurveCode(use.argument)});
    if (use.op == Op::equal || use.op == Op::not_equal) members_[position->second].tested_for_equality = true;
    return use.argument.graph().variable(piece_bank, position->second);
  });
}

std::optional<std::size_t> SwitchSet::find(const Switch& identity) const {
  const auto found = positions_.find(key_of(identity));
  return found == positions_.end() ? std::nullopt : std::optional(found->second);
}

Switchboard::Switchboard(const SwitchSet& set, std::size_t state_count, std::span<const double> parameters)
    : set_(set), path_(state_count, set.size()), slack_(set.size()) {
  curves_.reserve(set.size());
  for (std::size_t i = 0; i < set.size(); ++i) curves_.emplace_back(set[i].code, parameters, path_);
}

void Switchboard::place_by_value(std::size_t i, double value) {
  piece(i) = set_[i].identity.piece_at(value);
  slack_[i] = 0;
}

void Switchboard::place_all_by_value(double t, const double* state) {
  for (std::size_t i = 0; i < size(); ++i) place_by_value(i, value(i, t, state));
}

void Switchboard::place(std::size_t i, double new_piece, double value) {
  piece(i) = new_piece;
  const Interval band = set_[i].identity.extent(new_piece);
  const double miss = std::max(band.low - value, value - band.high);
  slack_[i] = miss > 0 && std::isfinite(miss) ? miss : 0;
}

bool Switchboard::fits(std::size_t i, double value) const {
  const Interval band = set_[i].identity.extent(path_.pieces[i]);
  return value > band.low - slack_[i] && value < band.high + slack_[i];
}

double Switchboard::joint_of(const Crossing& crossing) const {
  const Interval band = set_[crossing.index].identity.extent(path_.pieces[crossing.index]);
  return crossing.exit.heading > 0 ? band.high : band.low;
}

bool Switchboard::is_far_from_joints(std::span<const std::size_t> watched, const Stepper& stepper) {
  return std::ranges::all_of(watched, [&](std::size_t i) {
    const Interval range = curves_[i].enclose_roughly(stepper);
    const Interval band = set_[i].identity.extent(piece(i));
    return range.low > band.low && range.high < band.high;
  });
}

bool Switchboard::hugs_joint(const Crossing& crossing) {
  const double middle = crossing.exit.place / 2;
  Curve& curve = curves_[crossing.index];
  return crossing.exit.heading * (joint_of(crossing) - curve.at(middle)) <=
         16 * curve.noise(middle) + slack_[crossing.index];
}

std::optional<double> Switchboard::search(std::span<const std::size_t> watched, double from, double to,
                                          std::vector<Crossing>& crossings) {
  const Interpolant& step = *path_.step;
  const auto just_after = [&](double u) {
    return std::min(to, u + 8 * epsilon * (u + std::abs(step.start_time / step.length())));
  };
  crossings.clear();
  double reach = to;
  for (const std::size_t i : watched) {
    const auto exit = first_exit(curves_[i], set_[i].identity.extent(piece(i)), slack_[i], from, to, effort_);
    if (!exit || exit->place > reach) continue;
    crossings.push_back({i, *exit});
    reach = std::min(reach, just_after(exit->place));
  }
  if (crossings.empty()) return std::nullopt;
  std::erase_if(crossings, [&](const Crossing& crossing) { return crossing.exit.place > reach; });
  return std::ranges::max(crossings, {}, [](const Crossing& crossing) { return crossing.exit.place; }).exit.place;
}

}  // namespace simrun
