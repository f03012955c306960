#include "ode/sensitivity/linear_tape.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "expr/graph/math.hpp"
#include "expr/passes/differentiate.hpp"
#include "ode/sensitivity/firing_times.hpp"

namespace simrun::ode::sensitivity {
namespace {

using Kind = OutputFunctional::Kind;

/// What the slopes under one key are of.
enum Role : std::uint8_t { free_subject, held_subject, subject_rate, switch_argument, role_count };

/// Where a probe reads the run.
struct EvaluationPoint {
  enum class Part : std::uint8_t { before, after, along };  ///< of a stretch's opening, or of the stretch

  std::size_t stretch;
  Part part;
  double elapsed;
  std::size_t probe;

  auto operator<=>(const EvaluationPoint&) const = default;
};

class LinearTapeBuilder {
 public:
  LinearTapeBuilder(LinearTape& chain, CheckpointReplay& replay, const std::vector<OutputFunctional>& probes)
      : chain_(chain),
        replay_(replay),
        code_(replay.linearizer),
        stretches_(replay.recording.stretches),
        probes_(probes),
        time_(code_.slots.time()),
        scratch_(chain.size) {}

  void build() {
    for (std::size_t k = 0; k < probes_.size(); ++k) locate(k);
    std::ranges::sort(sites_);
    next_site_ = sites_.begin();
    const SparseJacobianKernel& initial = code_.slopes({&code_, 0}, [&] {
      Exprs values;
      for (const System::State& state : code_.system.states) values.push_back(state.initial);
      return values;
    });
    const std::vector<double>& values = evaluate(initial, {});
    for (std::uint32_t i = 0; i < code_.slots.state_count; ++i) chain_.add_row(i, initial, i, values);
    for (std::size_t s = 0; s < stretches_.size(); ++s) {
      if (const std::optional<RecordedInstant>& opening = stretches_[s].opening) pass_instant(s, *opening);
      pass_stretch(s);
      if (s % 256 == 0) replay_.poll();
    }
    for (std::size_t e = 0; e < code_.system.events.size(); ++e) {
      if (code_.system.events[e].times.empty()) continue;
      for (const auto& [gap, gradient] : firing_times(e).margins(stretches_.back().start.time))
        limit_time_scales(gradient, gap);
    }
  }

 private:
  const std::vector<double>& evaluate(const SparseJacobianKernel& slopes, const Checkpoint& place) {
    values_.resize(slopes.kernel.program().stores.size());
    evaluators_.try_emplace(&slopes, slopes.kernel, replay_.parameters)
        .first->second(&place.time, place.state.data(), place.pieces.data(), values_.data());
    return values_;
  }

  std::vector<double> flow_at(const Checkpoint& place) {
    std::vector<double> rates(place.state.size());
    if (rates.empty()) return rates;
    evaluators_.try_emplace(place.compiled_mode, place.compiled_mode->flow().kernel(), replay_.parameters)
        .first->second(&place.time, place.state.data(), place.pieces.data(), rates.data());
    return rates;
  }

  const SparseJacobianKernel& slopes_of(Expr subject, const CompiledMode* compiled_mode, Role role) const {
    return code_.slopes({compiled_mode, std::size_t{role_count} * subject.id() + role}, [&] {
      Exprs seen = compiled_mode != nullptr ? compiled_mode->values({&subject, 1}) : Exprs{subject};
      if (compiled_mode != nullptr && role != free_subject) seen = {held_as_in(*compiled_mode, seen.front())};
      const Expr one = literal(1, subject);
      if (role != subject_rate || compiled_mode == nullptr) return seen;
      const Exprs rate = rates_of(seen, {std::span(&one, 1), compiled_mode->flow().derivatives()});
      if (std::ranges::count(tape_of(rate.front()).nodes, Op::stop_gradient, &Node::op) > 0)
        throw NotDifferentiable("the time of an extreme needs second derivatives, which this model does not have");
      return rate;
    });
  }

  /// The last stretch that does not start after `time`, give or take a rounding.
  std::size_t stretch_at(double time) const {
    const auto after = std::ranges::partition_point(stretches_, [&](const SmoothSegment& stretch) {
      return !replay_.span.before(time, stretch.start.time) || same_output_time(time, stretch.start.time);
    });
    return static_cast<std::size_t>(std::max(after, stretches_.begin() + 1) - stretches_.begin()) - 1;
  }

  /// The stretch that opens at a time which a measure has located for itself.
  std::optional<std::size_t> instant_at(double time) const {
    const std::size_t s = stretch_at(time);
    const double slack = 1e-9 * stretches_[s].first_step;
    for (std::size_t near = s; near < std::min(s + 2, stretches_.size()); ++near) {
      const double start = stretches_[near].start.time;
      if (stretches_[near].opening && (std::abs(time - start) <= slack || same_output_time(time, start))) return near;
    }
    return std::nullopt;
  }

  void add_site(std::size_t stretch, EvaluationPoint::Part part, std::size_t k) {
    const double elapsed = replay_.span.direction() * (probes_[k].time - stretches_[stretch].start.time);
    sites_.push_back({stretch, part, part == EvaluationPoint::Part::along ? std::max(0.0, elapsed) : 0, k});
  }

  void locate(std::size_t k) {
    const OutputFunctional& probe = probes_[k];
    const std::size_t last = stretches_.size() - 1;
    if (probe.kind == Kind::first_firing || probe.kind == Kind::last_firing) return of_firings_.push_back(k);
    if (probe.kind == Kind::constant) return;
    if (probe.kind == Kind::at_end) return add_site(last, EvaluationPoint::Part::after, k);
    const std::size_t s = stretch_at(probe.time);
    const bool opens = stretches_[s].opening && same_output_time(probe.time, stretches_[s].start.time);
    if (probe.kind == Kind::before_time && opens) return add_site(s, EvaluationPoint::Part::before, k);
    const bool is_fixed = probe.kind == Kind::at_time || probe.kind == Kind::before_time;
    const std::optional<std::size_t> instant = is_fixed ? std::nullopt : instant_at(probe.time);
    if (instant)
      return add_site(*instant, probe.kind == Kind::extreme ? side_of(*instant, probe) : EvaluationPoint::Part::after,
                      k);
    if (probe.kind == Kind::instant_time) throw NotDifferentiable("a condition changes at a time that was not located");
    add_site(s, s == last ? EvaluationPoint::Part::after : EvaluationPoint::Part::along, k);
  }

  /// An extreme at an instant is the value on one side of it.
  EvaluationPoint::Part side_of(std::size_t s, const OutputFunctional& probe) {
    const auto value_at = [&](const Checkpoint& place) {
      return evaluate(slopes_of(probe.subject, place.compiled_mode, held_subject), place).front();
    };
    const double before = value_at(place_of(s, EvaluationPoint::Part::before));
    const double after = value_at(stretches_[s].start);
    const bool is_after = std::abs(after - probe.value) < std::abs(before - probe.value);
    const double miss = std::abs((is_after ? after : before) - probe.value);
    if (miss > 1e-6 * (std::abs(before) + std::abs(after)) + 1e-9)
      throw NotDifferentiable("an extreme lies between two events of one instant");
    return is_after ? EvaluationPoint::Part::after : EvaluationPoint::Part::before;
  }

  const Checkpoint& place_of(std::size_t s, EvaluationPoint::Part part) const {
    const SmoothSegment& stretch = stretches_[s];
    return part == EvaluationPoint::Part::before && stretch.opening ? stretch.opening->before : stretch.start;
  }

  bool is_next(std::size_t s, EvaluationPoint::Part part) const {
    return next_site_ != sites_.end() && next_site_->stretch == s && next_site_->part == part;
  }

  void read(std::size_t k, const Checkpoint& place, bool at_instant) {
    const OutputFunctional& probe = probes_[k];
    const bool is_time = probe.kind == Kind::instant_time || probe.kind == Kind::extreme_time;
    if (is_time && at_instant) return chain_.links.push_back({chain_.output(k), time_, 1});
    Role role = probe.kind == Kind::extreme ? held_subject : free_subject;
    if (is_time) role = subject_rate;
    const SparseJacobianKernel& slopes = slopes_of(probe.subject, place.compiled_mode, role);
    const std::vector<double> flow = is_time ? flow_at(place) : std::vector<double>{};
    const std::vector<double>& values = evaluate(slopes, place);
    // An extreme inside a stretch stays where the subject's rate is 0.
    chain_.add_row(chain_.output(k), slopes, 0, values, is_time ? -1 / rate_along(flow, slopes, values) : 1);
  }

  double rate_along(const std::vector<double>& flow, const SparseJacobianKernel& slopes,
                    const std::vector<double>& values) const {
    double rate = 0;
    for (std::size_t e = 0; e < slopes.slots.size(); ++e) {
      const std::uint32_t slot = slopes.slots[e];
      if (slot <= time_) rate += values[1 + e] * (slot == time_ ? 1 : flow[slot]);
    }
    return rate;
  }

  /// How the time of a switch's crossing moves, by slot.
  TimeGradient shift_of(const Checkpoint& place, std::size_t crossed, const std::vector<double>& flow) {
    const SparseJacobianKernel& slopes =
        code_.slopes({place.compiled_mode, role_count * crossed + switch_argument},
                     [&] { return Exprs{place.compiled_mode->switches()[crossed].argument}; });
    const std::vector<double>& values = evaluate(slopes, place);
    const double rate = rate_along(flow, slopes, values);
    TimeGradient shift;
    for (std::size_t e = 0; e < slopes.slots.size(); ++e) {
      if (slopes.slots[e] != time_ && values[1 + e] != 0) shift[slopes.slots[e]] -= values[1 + e] / rate;
    }
    return shift;
  }

  FiringTimes& firing_times(std::size_t event) {
    return firing_times_.try_emplace(event, code_.system.events[event], replay_).first->second;
  }

  /// One for each cause of the instant that is an `at` or `every` event.
  std::vector<TimeGradient> scheduled_shifts(const RecordedInstant& instant) {
    std::vector<TimeGradient> shifts;
    for (const std::size_t event : instant.fired) {
      if (!code_.system.events[event].guard) firing_times(event).add_next(shifts);
    }
    return shifts;
  }

  /// The shift of an instant, from those of its causes. Notes the parameters on which they differ.
  TimeGradient agreed_shift(const std::vector<TimeGradient>& shifts) {
    const auto check = [&](const TimeGradient& own, const TimeGradient& other) {
      for (const auto& [slot, factor] : own) {
        const auto same = other.find(slot);
        if (same != other.end() && std::abs(factor - same->second) <= 1e-9 * std::abs(factor)) continue;
        if (slot < time_ || !std::isfinite(factor))
          throw NotDifferentiable(
              "two things happen at one instant that a small change would part, or one only grazes");
        chain_.parts_instant[slot - code_.slots.parameter(0)] = true;
      }
    };
    for (const TimeGradient& shift : shifts) {
      check(shift, shifts.front());
      check(shifts.front(), shift);
    }
    return shifts.front();
  }

  /// A duration within rounding of 0 is a true kink or jump, which a longer step should find.
  void limit_time_scales(const TimeGradient& shift, double duration) {
    const bool rests_on_states = !shift.empty() && shift.begin()->first < time_;
    if (rests_on_states || !(duration > 64 * epsilon * std::abs(stretches_.back().start.time))) return;
    for (const auto& [slot, factor] : shift) {
      double& scale = chain_.time_scales[slot - code_.slots.parameter(0)];
      scale = std::min(scale, duration / std::abs(factor));
    }
  }

  void note_time_scale(std::size_t s, const TimeGradient& shift) {
    for (std::size_t near = s > 0 ? s - 1 : s; near <= s; ++near)
      limit_time_scales(shift, std::abs(stretches_[near].end_time - stretches_[near].start.time));
    limit_time_scales(shift, 100 * stretches_[s].first_step);
  }

  /// True if something that stays put coincides with the instant: the stop time, or a reading that the start of the
  /// run or the edge of a window brings about.
  bool is_pinned(std::size_t s, const RecordedInstant& instant) const {
    const Checkpoint& place = instant.before;
    if (place.time == replay_.span.stop) return true;
    // The first event of a run may be recorded without its pieces, and then the flow before it is not known.
    if (place.pieces.size() < place.compiled_mode->switches().size()) return true;
    for (auto site = next_site_; site != sites_.end() && site->stretch == s && site->elapsed == 0; ++site) {
      if (s == 0 || probes_[site->probe].is_at_edge) return true;
    }
    return false;
  }

  bool flow_jumps(const std::vector<double>& before, const std::vector<double>& after, double step) const {
    for (std::size_t i = 0; i < before.size(); ++i) {
      const double jump = std::abs(after[i] - before[i]);
      if (!(jump <= 1e-10 * std::abs(before[i])) && !(jump * step <= 1e-13 * replay_.recording.scales[i])) return true;
    }
    return false;
  }

  void move_with_instant(const std::vector<double>& flow, double sense) {
    for (std::uint32_t i = 0; i < flow.size(); ++i) {
      if (flow[i] != 0) chain_.links.push_back({i, time_, sense * flow[i]});
    }
  }

  void pass_instant(std::size_t s, const RecordedInstant& instant) {
    const bool is_last = s + 1 == stretches_.size();
    const bool is_read = is_next(s, EvaluationPoint::Part::before) || is_next(s, EvaluationPoint::Part::after);
    std::vector<TimeGradient> shifts = scheduled_shifts(instant);
    const bool is_rescheduled = !std::ranges::all_of(shifts, &TimeGradient::empty);
    const bool stays = is_rescheduled && is_pinned(s, instant);
    if (stays) {
      shifts.emplace_back();
      agreed_shift(shifts);
      shifts.assign(1, {});
    }
    bool moves = (!instant.crossed.empty() || (is_rescheduled && !stays)) && instant.before.time != replay_.span.stop;
    const std::vector<double> before = moves ? flow_at(instant.before) : std::vector<double>{};
    const std::vector<double> after = moves && !is_last ? flow_at(stretches_[s].start) : before;
    moves = moves && (is_read || !instant.fired.empty() || flow_jumps(before, after, stretches_[s].first_step));
    // A reading at a fixed time does not move with the instant.
    const auto first_before = next_site_;
    while (is_next(s, EvaluationPoint::Part::before)) ++next_site_;
    const auto read_before = [&](bool at_fixed_time) {
      for (auto site = first_before; site != next_site_; ++site) {
        if ((probes_[site->probe].kind == Kind::before_time) == at_fixed_time) read(site->probe, instant.before, true);
      }
    };
    read_before(true);
    if (moves) {
      for (const std::size_t crossed : instant.crossed) shifts.push_back(shift_of(instant.before, crossed, before));
      const TimeGradient shift = agreed_shift(shifts);
      for (const auto& [slot, factor] : shift) chain_.links.push_back({time_, slot, factor});
      note_time_scale(s, shift);
      move_with_instant(before, 1);
    }
    read_before(false);
    for (const RecordedInstant::Jump& jump : instant.jumps) pass_jump(jump);
    for (const std::size_t event : instant.fired) note_firing(event);
    for (; is_next(s, EvaluationPoint::Part::after); ++next_site_) read(next_site_->probe, stretches_[s].start, true);
    if (!moves || is_last) return;
    move_with_instant(after, -1);
    chain_.links.push_back({time_, time_, 0});
  }

  void pass_jump(const RecordedInstant::Jump& jump) {
    const Reset& reset = *jump.reset;
    const CompiledMode* compiled_mode = jump.before.compiled_mode;
    const SparseJacobianKernel& slopes = code_.slopes({&reset, reinterpret_cast<std::uintptr_t>(compiled_mode)},
                                                      [&] { return compiled_mode->new_values(reset); });
    const std::vector<double>& values = evaluate(slopes, jump.before);
    const auto count = static_cast<std::uint32_t>(reset.states.size());
    chain_.size = std::max(chain_.size, scratch_ + count);
    for (std::uint32_t k = 0; k < count; ++k) chain_.add_row(scratch_ + k, slopes, k, values);
    for (std::uint32_t k = 0; k < count; ++k) {
      const std::uint32_t state = reset.states[k];
      chain_.links.insert(chain_.links.end(),
                          {{state, state, 0}, {state, scratch_ + k, 1}, {scratch_ + k, scratch_ + k, 0}});
    }
  }

  void note_firing(std::size_t event) {
    for (const std::size_t k : of_firings_) {
      const std::uint32_t output = chain_.output(k);
      if (probes_[k].event == event) chain_.links.insert(chain_.links.end(), {{output, output, 0}, {output, time_, 1}});
    }
    std::erase_if(of_firings_,
                  [&](std::size_t k) { return probes_[k].event == event && probes_[k].kind == Kind::first_firing; });
  }

  void pass_stretch(std::size_t s) {
    double time = stretches_[s].start.time;
    const auto go_to = [&](double end) {
      if (replay_.span.before(time, end))
        chain_.legs.push_back({chain_.links.size(), s, std::exchange(time, end), end});
    };
    for (; is_next(s, EvaluationPoint::Part::along); ++next_site_) {
      go_to(probes_[next_site_->probe].time);
      read(next_site_->probe, replay_.place_at(s, time), false);
    }
    go_to(stretches_[s].end_time);
  }

  LinearTape& chain_;
  CheckpointReplay& replay_;
  const Linearizer& code_;
  const std::vector<SmoothSegment>& stretches_;
  const std::vector<OutputFunctional>& probes_;
  std::uint32_t time_;
  std::uint32_t scratch_;
  std::vector<EvaluationPoint> sites_;
  std::vector<EvaluationPoint>::const_iterator next_site_;
  std::vector<std::size_t> of_firings_;
  std::map<const void*, Evaluator> evaluators_;
  std::map<std::size_t, FiringTimes> firing_times_;
  std::vector<double> values_;
};

Expr held(const CompiledMode& compiled_mode, Expr expression, bool& is_complete) {
  const auto piece_of = [&](const SwitchUse& use) {
    const std::optional<std::size_t> known = compiled_mode.switches().find(use.identity);
    is_complete = is_complete && known.has_value();
    return known ? expression.graph().variable(mode_bank, *known) : Expr{};
  };
  return with_frozen_branches({&expression, 1}, piece_of).front();
}

}  // namespace

LinearTape::LinearTape(CheckpointReplay& replay, const std::vector<OutputFunctional>& probes, std::size_t more)
    : first_output(replay.linearizer.slots.end()),
      size(output(probes.size() + more)),
      parts_instant(replay.linearizer.slots.parameter_count),
      time_scales(parts_instant.size(), infinity) {
  LinearTapeBuilder(*this, replay, probes).build();
}

void LinearTape::add_row(std::uint32_t to, const SparseJacobianKernel& slopes, std::size_t k,
                         const std::vector<double>& values, double factor) {
  const std::size_t first_slope = slopes.row_starts.size() - 1;
  for (std::size_t e = slopes.row_starts[k]; e < slopes.row_starts[k + 1]; ++e) {
    if (values[first_slope + e] != 0) links.push_back({to, slopes.slots[e], factor * values[first_slope + e]});
  }
}

Expr held_as_in(const CompiledMode& compiled_mode, Expr expression) {
  bool unused = true;
  return held(compiled_mode, expression, unused);
}

bool is_followed_by(const CompiledMode& compiled_mode, Expr expression) {
  bool is_complete = true;
  held(compiled_mode, expression, is_complete);
  return is_complete;
}

}  // namespace simrun::ode::sensitivity
