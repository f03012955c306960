#include "ode/events/mode.hpp"

#include <algorithm>
#include <utility>

#include "core/fault.hpp"
#include "core/limits.hpp"
#include "core/text.hpp"

namespace simrun {
namespace {

bool same(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }
double sign_of(double x) { return std::isnan(x) ? 0 : apply(Op::sign, x, 0, 0); }

}  // namespace

Mode::Workspace::Workspace(const Regime& of, std::size_t state_count, std::span<const double> parameters)
    : regime(of),
      board(of.switches(), state_count, parameters),
      signals(of.signals(), parameters),
      signal_values(of.signals().program().stores.size()),
      arguments(board.size()),
      rates(board.size()) {}

Mode::Mode(const Dynamics& dynamics, std::span<const double> parameters, RandomKey key, double direction,
           const double& time, std::vector<double>& state)
    : dynamics_(dynamics), parameters_(parameters), key_(key), direction_(direction), time_(time), state_(state) {
  enter({});
}

std::span<const double> Mode::signals() {
  now_->signals(&time_, state_.data(), board().path().pieces.data(), now_->signal_values.data());
  return now_->signal_values;
}

double Mode::rate(std::size_t i) {
  std::optional<Curve>& curve = now_->rates[i];
  if (!curve) curve.emplace(regime().rate(i), parameters_, board().path());
  return direction_ * curve->at(time_, state_.data());
}

void Mode::drop_contact(std::size_t i) {
  std::erase_if(contacts_, [&](const Contact& contact) { return contact.index == i; });
}

void Mode::reread(std::size_t i, double value) {
  const Switch& identity = regime().switches()[i].identity;
  const double before = board().piece(i);
  board().place_by_value(i, value);
  needs_restart_ = needs_restart_ || (regime().steers_flow(i) && !same(before, board().piece(i)));
  if (std::isfinite(value) && identity.extent(board().piece(i)).low == value)
    contacts_.push_back({{identity, value}, i});
}

void Mode::read_all() {
  contacts_.clear();
  for (std::size_t i = 0; i < board().size(); ++i) reread(i, argument(i));
  needs_restart_ = true;
}

void Mode::note_nested_arguments() {
  for (const std::size_t i : regime().nested()) now_->arguments[i] = argument(i);
}

void Mode::reread_nested() {
  for (const std::size_t i : regime().nested()) {
    const double value = argument(i);
    const double before = now_->arguments[i];
    if (same(value, before) || board().fits(i, value)) continue;
    drop_contact(i);
    reread(i, value);
  }
}

void Mode::move(std::size_t i, double piece) {
  if (board().piece(i) == piece) return board().place(i, piece, argument(i));
  note_nested_arguments();
  board().place(i, piece, argument(i));
  needs_restart_ = needs_restart_ || regime().steers_flow(i);
  reread_nested();
}

/// Tries a piece, with the switches around it following, and puts everything back.
double Mode::rate_on_piece(std::size_t i, double piece) {
  note_nested_arguments();
  tried_pieces_.assign(1, {i, std::exchange(board().piece(i), piece)});
  for (const std::size_t j : regime().nested()) {
    const double value = argument(j);
    if (same(value, now_->arguments[j]) || board().fits(j, value)) continue;
    tried_pieces_.emplace_back(j, std::exchange(board().piece(j), regime().switches()[j].identity.piece_at(value)));
  }
  const double result = rate(i);
  for (const auto& [j, own_piece] : tried_pieces_) board().piece(j) = own_piece;
  return result;
}

void Mode::snap(std::size_t i, double joint) {
  const auto variable = regime().shifted(i);
  if (!variable || variable->bank != state_bank) return;
  state_[variable->index] = 0;
  state_[variable->index] = joint - argument(i);
}

void Mode::arrive(std::span<const Crossing> crossings) {
  contacts_.clear();
  needs_restart_ = false;
  last_instant_ = time_;
  for (const Crossing& crossing : crossings) {
    if (crossing.exit.heading == 0) continue;
    const Switch& identity = regime().switches()[crossing.index].identity;
    const bool departs = identity.kind == Switch::Kind::sign && board().piece(crossing.index) == 0;
    contacts_.push_back(
        {{identity, board().joint_of(crossing)}, crossing.index, crossing.exit.heading, !crossing.exit.touch, departs});
    snap(crossing.index, contacts_.back().surface.joint);
  }
  note_nested_arguments();
  for (const Contact& contact : contacts_) {
    const double on_joint = contact.surface.identity.piece_at(contact.surface.joint);
    needs_restart_ =
        needs_restart_ || (regime().steers_flow(contact.index) && on_joint != board().piece(contact.index));
    board().place(contact.index, on_joint, argument(contact.index));
  }
  for (const Crossing& crossing : crossings) {
    if (crossing.exit.heading == 0) reread(crossing.index, argument(crossing.index));
  }
  reread_nested();
}

/// 1 or -1 for a side, 0 to rest on the joint, or nothing to slide along it.
std::optional<double> Mode::side_in_flow(const Contact& contact) {
  const auto& [identity, joint] = contact.surface;
  const double above = rate_on_piece(contact.index, identity.piece_beside(joint, 1));
  const double below = rate_on_piece(contact.index, identity.piece_beside(joint, -1));
  const bool has_own_formula = identity.kind == Switch::Kind::sign;
  const double on = has_own_formula ? rate_on_piece(contact.index, 0) : above;
  const bool pushed_in = above < 0 && below > 0;
  const bool carries_on = contact.heading * (contact.heading > 0 ? above : below) > 0;

  // The user's own formula for the joint, as in if(v == 0, ...), comes first.
  if (has_own_formula && on == 0 && !contact.departs) {
    if (regime().switches()[contact.index].tested_for_equality || (!pushed_in && !carries_on)) return 0;
  }
  if (pushed_in) return std::nullopt;
  if (contact.seen_through || carries_on) return contact.heading;
  if (above > 0 && below < 0) return sign_of(on);
  if (above > 0 || below < 0) return above > 0 ? 1 : -1;
  return sign_of(on);
}

void Mode::decide(Contact& contact) {
  contact.decided = true;
  const Contact copy = contact;
  std::optional<double> side = copy.heading;
  if (regime().steers_flow(copy.index) && !regime().switches()[copy.index].code.states.empty()) {
    side = side_in_flow(copy);
  } else if (!copy.seen_through) {
    side = sign_of(rate(copy.index));
  }
  const auto& [identity, joint] = copy.surface;
  if (side) return move(copy.index, *side == 0 ? identity.piece_at(joint) : identity.piece_beside(joint, *side));

  std::vector<Surface> surfaces = regime().sliding().surfaces();
  surfaces.push_back(copy.surface);
  enter(surfaces);
  if (surface_values().back() != 0) {
    fail_run("at t = " + rounded_text(time_) +
             " the solution is held on several switches that multiply each other, so "
             "its motion is not defined; smooth one of them, as tanh(v/0.001) does for sign(v)");
  }
}

bool Mode::release_a_surface() {
  std::vector<Surface> surfaces = regime().sliding().surfaces();
  if (surfaces.empty()) return false;
  const std::span<const double> verdicts = signals().last(surfaces.size());
  const auto verdict = std::ranges::find_if(verdicts, [](double value) { return value != 0; });
  if (verdict == verdicts.end()) return false;
  const double heading = *verdict;
  const auto position = surfaces.begin() + (verdict - verdicts.begin());
  const Surface released = std::move(*position);
  surfaces.erase(position);
  enter(surfaces);
  if (const auto i = regime().switches().find(released.identity)) {
    drop_contact(*i);
    contacts_.push_back({released, *i, heading, true, true, true});
    move(*i, released.identity.piece_beside(released.joint, heading));
  }
  return true;
}

void Mode::choose_sides() {
  const std::size_t most_rounds = limits::firings_at_one_instant + 10 * board().size();
  for (std::size_t round = 0; round < most_rounds; ++round) {
    const auto open = std::ranges::find(contacts_, false, &Contact::decided);
    if (open != contacts_.end()) {
      decide(*open);
    } else if (!release_a_surface()) {
      return;
    }
  }
  fail_run("at t = " + rounded_text(time_) +
           " no choice of sides suits all the switches at once; smooth one of them, as "
           "tanh(v/0.001) does for sign(v)");
}

std::vector<double> Mode::surface_values() {
  if (regime().sliding().surfaces().empty()) return {};
  std::vector<double> values(regime().sliding().surfaces().size() + 1);
  Evaluator(regime().surface_values(), parameters_)(&time_, state_.data(), nullptr, values.data());
  return values;
}

/// A switch whose argument an event left alone is still on its joint, but may now be leaving it another way.
void Mode::reconsider(Contact& contact, double rate_before, const Reset& reset, std::size_t event) {
  const double new_rate = rate(contact.index);
  const auto& read = regime().rate(contact.index).states;
  const bool holds_still = new_rate == 0 && std::ranges::find_first_of(read, reset.states) != read.end();
  if (same(new_rate, rate_before) && !holds_still) return;
  const double heading = contact.heading;
  // In a flight too short for the method, a ball can land while its velocity still points up. Reversing that must not
  // send it through the floor.
  const bool misled = heading * rate_before < 0 && heading * new_rate > 0;
  const bool turned = heading != 0 && (heading * new_rate <= 0 || misled);
  if (turned && same(argument(contact.index), now_->arguments[contact.index]))
    turns_.push_back({contact.surface.identity, heading, event, time_});
  contact = {contact.surface, contact.index, misled ? -heading : 0, misled};
}

std::vector<double> Mode::note_arguments() {
  for (std::size_t i = 0; i < board().size(); ++i) now_->arguments[i] = argument(i);
  return surface_values();
}

void Mode::follow(const std::function<void()>& jump) {
  const std::vector<double> surfaces_before = note_arguments();
  jump();
  reread_changed(surfaces_before);
}

void Mode::apply(const Reset& reset, std::size_t event) {
  const std::vector<double> surfaces_before = note_arguments();
  contact_rates_.clear();
  for (const Contact& contact : contacts_) contact_rates_.push_back(rate(contact.index));

  auto evaluator = now_->resets.find(&reset);
  if (evaluator == now_->resets.end())
    evaluator = now_->resets.try_emplace(&reset, regime().reset(reset), parameters_).first;
  board().path().state = state_;
  DrawStreams& draws = draws_.try_emplace(&reset, reset.draws, key_).first->second;
  evaluator->second(&time_, board().path().state.data(), draws.next().data(), state_.data());
  needs_restart_ = true;

  for (std::size_t k = 0; k < contacts_.size(); ++k) reconsider(contacts_[k], contact_rates_[k], reset, event);
  reread_changed(surfaces_before);
}

void Mode::reread_changed(const std::vector<double>& surfaces_before) {
  for (std::size_t i = 0; i < board().size(); ++i) {
    const double value = argument(i);
    if (same(value, now_->arguments[i])) continue;
    drop_contact(i);
    reread(i, value);
  }

  std::vector<Surface> kept;
  const std::vector<double> surfaces_after = surface_values();
  const std::vector<Surface>& surfaces = regime().sliding().surfaces();
  for (std::size_t j = 0; j < surfaces.size(); ++j) {
    if (surfaces_after[j] == surfaces_before[j]) kept.push_back(surfaces[j]);
  }
  if (kept.size() < surfaces.size()) enter(kept);
}

/// Switches that both regimes have keep their pieces.
void Mode::enter(std::vector<Surface> surfaces) {
  const Regime& next = dynamics_.regime(std::move(surfaces));
  std::unique_ptr<Workspace>& workspace = workspaces_[&next];
  if (!workspace) workspace = std::make_unique<Workspace>(next, state_.size(), parameters_);
  Workspace* const before = std::exchange(now_, workspace.get());
  needs_restart_ = true;
  if (before == nullptr) return;
  std::erase_if(contacts_, [&](const Contact& contact) { return !next.switches().find(contact.surface.identity); });
  for (Contact& contact : contacts_) contact.index = next.switches().find(contact.surface.identity).value_or(0);
  for (std::size_t i = 0; i < board().size(); ++i) {
    const double value = argument(i);
    const auto old = before->regime.switches().find(next.switches()[i].identity);
    if (old) {
      board().place(i, before->board.piece(*old), value);
    } else {
      reread(i, value);
    }
  }
}

double Mode::next_joint_time(std::size_t i, double never) {
  const Interval band = regime().switches()[i].identity.extent(board().piece(i));
  const double joint = direction_ > 0 ? band.high : band.low;
  return std::isfinite(joint) ? joint - board().value(i, 0, state_.data()) : never;
}

std::optional<std::size_t> Mode::failed_to_turn_back(std::span<const Crossing> crossings, double step_start) {
  std::erase_if(turns_, [&](const Turn& turn) {
    // Forward Euler takes a whole step to move a body off the joint where it was stopped.
    const auto i = regime().switches().find(turn.identity);
    const bool still_rests =
        turn.time == last_instant_ && i && turn.identity.kind == Switch::Kind::sign && board().piece(*i) == 0;
    return !same_instant(turn.time, step_start) && !still_rests;
  });
  for (const Turn& turn : turns_) {
    for (const Crossing& crossing : crossings) {
      const bool same_again =
          turn.identity == regime().switches()[crossing.index].identity && turn.heading == crossing.exit.heading;
      if (same_again && board().hugs_joint(crossing)) return turn.event;
    }
  }
  return std::nullopt;
}

}  // namespace simrun
