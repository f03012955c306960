#include "ode/sensitivity/linear_tape.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "expr/graph/math.hpp"
#include "expr/passes/differentiate.hpp"
#include "ode/sensitivity/firing_times.hpp"
#include "ode/sensitivity/steady_start_links.hpp"

namespace simrun::ode::sensitivity {
namespace {

using Kind = OutputFunctional::Kind;

/// Which expression a cached Jacobian differentiates.
enum Role : std::uint8_t { free_subject, frozen_subject, subject_rate, switch_argument, role_count };

/// Where an output functional is evaluated.
struct EvaluationPoint {
  enum class Part : std::uint8_t { before, after, along };  ///< of a segment's opening, or of the segment

  std::size_t segment;
  Part part;
  double elapsed;
  std::size_t functional;

  auto operator<=>(const EvaluationPoint&) const = default;
};

class LinearTapeBuilder {
 public:
  LinearTapeBuilder(LinearTape& tape, CheckpointReplay& replay, const std::vector<OutputFunctional>& functionals)
      : tape_(tape),
        replay_(replay),
        code_(replay.linearizer),
        segments_(replay.recording.segments),
        functionals_(functionals),
        time_(code_.slots.time()),
        scratch_(tape.size) {}

  void build() {
    for (std::size_t k = 0; k < functionals_.size(); ++k) locate(k);
    std::ranges::sort(points_);
    next_point_ = points_.begin();
    const SparseJacobianKernel& initial = code_.jacobian_kernel({&code_, 0}, [&] {
      Exprs values;
      for (const System::State& state : code_.system.states) values.push_back(state.initial);
      return values;
    });
    const std::vector<double>& values = evaluate(initial, {});
    for (std::uint32_t i = 0; i < code_.slots.state_count; ++i) tape_.add_row(i, initial, i, values);
    link_steady_start(replay_, tape_);
    for (std::size_t s = 0; s < segments_.size(); ++s) {
      if (const std::optional<RecordedInstant>& opening = segments_[s].opening) pass_instant(s, *opening);
      pass_segment(s);
      if (s % 256 == 0) replay_.poll();
    }
    for (std::size_t e = 0; e < code_.system.events.size(); ++e) {
      if (code_.system.events[e].times.empty()) continue;
      for (const auto& [gap, gradient] : firing_times(e).margins(segments_.back().start.time))
        limit_time_scales(gradient, gap);
    }
  }

 private:
  const std::vector<double>& evaluate(const SparseJacobianKernel& jacobian, const Checkpoint& checkpoint) {
    values_.resize(jacobian.kernel.program().stores.size());
    evaluators_.try_emplace(&jacobian, jacobian.kernel, replay_.parameters)
        .first->second(&checkpoint.time, checkpoint.state.data(), checkpoint.branches.data(), values_.data());
    return values_;
  }

  std::vector<double> rhs_at(const Checkpoint& checkpoint) {
    std::vector<double> rates(checkpoint.state.size());
    if (rates.empty()) return rates;
    evaluators_.try_emplace(checkpoint.compiled_mode, checkpoint.compiled_mode->rhs().kernel(), replay_.parameters)
        .first->second(&checkpoint.time, checkpoint.state.data(), checkpoint.branches.data(), rates.data());
    return rates;
  }

  const SparseJacobianKernel& jacobian_of(Expr subject, const CompiledMode* compiled_mode, Role role) const {
    return code_.jacobian_kernel({compiled_mode, std::size_t{role_count} * subject.id() + role}, [&] {
      Exprs seen = compiled_mode != nullptr ? compiled_mode->values({&subject, 1}) : Exprs{subject};
      if (compiled_mode != nullptr && role != free_subject) seen = {frozen_as_in(*compiled_mode, seen.front())};
      const Expr one = literal(1, subject);
      if (role != subject_rate || compiled_mode == nullptr) return seen;
      const Exprs rate = rates_of(seen, {std::span(&one, 1), compiled_mode->rhs().derivatives()});
      if (std::ranges::count(tape_of(rate.front()).nodes, Op::stop_gradient, &Node::op) > 0)
        throw NotDifferentiable("the time of an extreme needs second derivatives, which this model does not have");
      return rate;
    });
  }

  /// The last segment that does not start after `time`, give or take a rounding.
  std::size_t segment_at(double time) const {
    const auto after = std::ranges::partition_point(segments_, [&](const SmoothSegment& segment) {
      return !replay_.span.before(time, segment.start.time) || same_output_time(time, segment.start.time);
    });
    return static_cast<std::size_t>(std::max(after, segments_.begin() + 1) - segments_.begin()) - 1;
  }

  /// The segment that opens at a time which a measure has located for itself.
  std::optional<std::size_t> instant_at(double time) const {
    const std::size_t s = segment_at(time);
    const double slack = 1e-9 * segments_[s].first_step;
    for (std::size_t near = s; near < std::min(s + 2, segments_.size()); ++near) {
      const double start = segments_[near].start.time;
      if (segments_[near].opening && (std::abs(time - start) <= slack || same_output_time(time, start))) return near;
    }
    return std::nullopt;
  }

  void add_point(std::size_t segment, EvaluationPoint::Part part, std::size_t k) {
    const double elapsed = replay_.span.direction() * (functionals_[k].time - segments_[segment].start.time);
    points_.push_back({segment, part, part == EvaluationPoint::Part::along ? std::max(0.0, elapsed) : 0, k});
  }

  void locate(std::size_t k) {
    const OutputFunctional& functional = functionals_[k];
    const std::size_t last = segments_.size() - 1;
    if (functional.kind == Kind::first_firing || functional.kind == Kind::last_firing) return of_firings_.push_back(k);
    if (functional.kind == Kind::constant) return;
    if (functional.kind == Kind::at_end) return add_point(last, EvaluationPoint::Part::after, k);
    const std::size_t s = segment_at(functional.time);
    const bool opens = segments_[s].opening && same_output_time(functional.time, segments_[s].start.time);
    if (functional.kind == Kind::before_time && opens) return add_point(s, EvaluationPoint::Part::before, k);
    const bool is_fixed = functional.kind == Kind::at_time || functional.kind == Kind::before_time;
    const std::optional<std::size_t> instant = is_fixed ? std::nullopt : instant_at(functional.time);
    if (instant)
      return add_point(
          *instant, functional.kind == Kind::extreme ? side_of(*instant, functional) : EvaluationPoint::Part::after, k);
    if (functional.kind == Kind::instant_time)
      throw NotDifferentiable("a condition changes at a time that was not located");
    add_point(s, s == last ? EvaluationPoint::Part::after : EvaluationPoint::Part::along, k);
  }

  /// An extreme at an instant is the value on one side of it.
  EvaluationPoint::Part side_of(std::size_t s, const OutputFunctional& functional) {
    const auto value_at = [&](const Checkpoint& checkpoint) {
      return evaluate(jacobian_of(functional.subject, checkpoint.compiled_mode, frozen_subject), checkpoint).front();
    };
    const double before = value_at(checkpoint_of(s, EvaluationPoint::Part::before));
    const double after = value_at(segments_[s].start);
    const bool is_after = std::abs(after - functional.value) < std::abs(before - functional.value);
    const double miss = std::abs((is_after ? after : before) - functional.value);
    if (miss > 1e-6 * (std::abs(before) + std::abs(after)) + 1e-9)
      throw NotDifferentiable("an extreme lies between two events of one instant");
    return is_after ? EvaluationPoint::Part::after : EvaluationPoint::Part::before;
  }

  const Checkpoint& checkpoint_of(std::size_t s, EvaluationPoint::Part part) const {
    const SmoothSegment& segment = segments_[s];
    return part == EvaluationPoint::Part::before && segment.opening ? segment.opening->before : segment.start;
  }

  bool is_next(std::size_t s, EvaluationPoint::Part part) const {
    return next_point_ != points_.end() && next_point_->segment == s && next_point_->part == part;
  }

  void read(std::size_t k, const Checkpoint& checkpoint, bool at_instant) {
    const OutputFunctional& functional = functionals_[k];
    const bool is_time = functional.kind == Kind::instant_time || functional.kind == Kind::extreme_time;
    if (is_time && at_instant) return tape_.updates.push_back({tape_.output(k), time_, 1});
    Role role = functional.kind == Kind::extreme ? frozen_subject : free_subject;
    if (is_time) role = subject_rate;
    const SparseJacobianKernel& jacobian = jacobian_of(functional.subject, checkpoint.compiled_mode, role);
    const std::vector<double> rhs = is_time ? rhs_at(checkpoint) : std::vector<double>{};
    const std::vector<double>& values = evaluate(jacobian, checkpoint);
    // An extreme inside a segment stays where the subject's rate is 0.
    tape_.add_row(tape_.output(k), jacobian, 0, values, is_time ? -1 / rate_along(rhs, jacobian, values) : 1);
  }

  double rate_along(const std::vector<double>& rhs, const SparseJacobianKernel& jacobian,
                    const std::vector<double>& values) const {
    double rate = 0;
    for (std::size_t e = 0; e < jacobian.slots.size(); ++e) {
      const std::uint32_t slot = jacobian.slots[e];
      if (slot <= time_) rate += values[1 + e] * (slot == time_ ? 1 : rhs[slot]);
    }
    return rate;
  }

  /// The gradient of the time of a zero crossing: -(g_x, g_p) / (g_t + g_x f).
  TimeGradient shift_of(const Checkpoint& checkpoint, std::size_t crossed, const std::vector<double>& rhs) {
    const SparseJacobianKernel& jacobian =
        code_.jacobian_kernel({checkpoint.compiled_mode, role_count * crossed + switch_argument},
                              [&] { return Exprs{checkpoint.compiled_mode->switches()[crossed].argument}; });
    const std::vector<double>& values = evaluate(jacobian, checkpoint);
    const double rate = rate_along(rhs, jacobian, values);
    TimeGradient shift;
    for (std::size_t e = 0; e < jacobian.slots.size(); ++e) {
      if (jacobian.slots[e] != time_ && values[1 + e] != 0) shift[jacobian.slots[e]] -= values[1 + e] / rate;
    }
    return shift;
  }

  FiringTimes& firing_times(std::size_t event) {
    return firing_times_.try_emplace(event, code_.system.events[event], replay_).first->second;
  }

  /// One for each cause of the instant that is an `at` or `every` event, or the end of a delay.
  std::vector<TimeGradient> scheduled_shifts(const RecordedInstant& instant) {
    std::vector<TimeGradient> shifts;
    for (const std::size_t event : instant.fired) {
      if (!code_.system.events[event].guard && !code_.system.events[event].after) firing_times(event).add_next(shifts);
    }
    for (const RecordedInstant::Trigger& trigger : instant.triggers) {
      if (!code_.system.events[trigger.event].guard) firing_times(trigger.event).add_next(shifts);
    }
    for (const std::uint64_t serial : instant.delayed_actions)
      shifts.push_back(action_shifts_.extract(serial).mapped());
    return shifts;
  }

  bool is_parameter(std::uint32_t slot) const { return slot > time_ && slot < code_.slots.end(); }

  bool rests_on_states(const TimeGradient& shift) const {
    return !shift.empty() && !(is_parameter(shift.begin()->first) && is_parameter(shift.rbegin()->first));
  }

  /// An action moves as its trigger does, and by the change in its delay. Where that rests on states, which move on,
  /// a slot of its own keeps it.
  void pass_trigger(const RecordedInstant::Trigger& trigger, TimeGradient shift) {
    const SparseJacobianKernel& jacobian =
        jacobian_of(code_.system.events[trigger.event].after, trigger.at.compiled_mode, free_subject);
    const std::vector<double>& values = evaluate(jacobian, trigger.at);
    if (rests_on_states(shift)) shift = {{time_, 1}};
    for (std::size_t e = 0; e < jacobian.slots.size(); ++e) {
      if (values[1 + e] != 0) shift[jacobian.slots[e]] += replay_.span.direction() * values[1 + e];
    }
    if (rests_on_states(shift)) {
      const std::uint32_t kept = scratch_++;
      tape_.size = std::max(tape_.size, scratch_);
      for (const auto& [slot, factor] : shift) tape_.updates.push_back({kept, slot, factor});
      shift = {{kept, 1}};
    }
    action_shifts_[trigger.serial] = std::move(shift);
  }

  void pass_jumps_and_triggers(const RecordedInstant& instant, const TimeGradient& shift) {
    auto trigger = instant.triggers.begin();
    for (std::size_t k = 0; k <= instant.jumps.size(); ++k) {
      for (; trigger != instant.triggers.end() && trigger->jumps_before == k; ++trigger) pass_trigger(*trigger, shift);
      if (k < instant.jumps.size()) pass_jump(instant.jumps[k]);
    }
  }

  /// The shift of an instant, from those of its causes. Notes the parameters on which they differ.
  TimeGradient agreed_shift(const std::vector<TimeGradient>& shifts) {
    const auto check = [&](const TimeGradient& own, const TimeGradient& other) {
      for (const auto& [slot, factor] : own) {
        const auto same = other.find(slot);
        if (same != other.end() && std::abs(factor - same->second) <= 1e-9 * std::abs(factor)) continue;
        if (!is_parameter(slot) || !std::isfinite(factor))
          throw NotDifferentiable(
              "two things happen at one instant that a small change would part, or one only grazes");
        tape_.parts_instant[slot - code_.slots.parameter(0)] = true;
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
    if (rests_on_states(shift) || !(duration > 64 * epsilon * std::abs(segments_.back().start.time))) return;
    for (const auto& [slot, factor] : shift) {
      double& scale = tape_.time_scales[slot - code_.slots.parameter(0)];
      scale = std::min(scale, duration / std::abs(factor));
    }
  }

  void note_time_scale(std::size_t s, const TimeGradient& shift) {
    for (std::size_t near = s > 0 ? s - 1 : s; near <= s; ++near)
      limit_time_scales(shift, std::abs(segments_[near].end_time - segments_[near].start.time));
    limit_time_scales(shift, 100 * segments_[s].first_step);
  }

  /// True if something that stays put coincides with the instant: the stop time, or a reading that the start of the
  /// run or the edge of a window brings about.
  bool has_fixed_time(std::size_t s, const RecordedInstant& instant) const {
    const Checkpoint& checkpoint = instant.before;
    if (checkpoint.time == replay_.span.stop) return true;
    // The first event of a run may be recorded without its mode vector, and then the right-hand side before it is not
    // known.
    if (checkpoint.branches.size() < checkpoint.compiled_mode->switches().size()) return true;
    for (auto point = next_point_; point != points_.end() && point->segment == s && point->elapsed == 0; ++point) {
      if (s == 0 || functionals_[point->functional].is_at_edge) return true;
    }
    return false;
  }

  bool rhs_jumps(const std::vector<double>& before, const std::vector<double>& after, double step) const {
    for (std::size_t i = 0; i < before.size(); ++i) {
      const double jump = std::abs(after[i] - before[i]);
      if (!(jump <= 1e-10 * std::abs(before[i])) && !(jump * step <= 1e-13 * replay_.recording.scales[i])) return true;
    }
    return false;
  }

  void move_with_instant(const std::vector<double>& rhs, double sense) {
    for (std::uint32_t i = 0; i < rhs.size(); ++i) {
      if (rhs[i] != 0) tape_.updates.push_back({i, time_, sense * rhs[i]});
    }
  }

  void pass_instant(std::size_t s, const RecordedInstant& instant) {
    const bool is_last = s + 1 == segments_.size();
    const bool is_read = is_next(s, EvaluationPoint::Part::before) || is_next(s, EvaluationPoint::Part::after);
    std::vector<TimeGradient> shifts = scheduled_shifts(instant);
    const bool is_rescheduled = !std::ranges::all_of(shifts, &TimeGradient::empty);
    const bool stays = is_rescheduled && has_fixed_time(s, instant);
    if (stays) {
      shifts.emplace_back();
      agreed_shift(shifts);
      shifts.assign(1, {});
    }
    bool moves = (!instant.crossed.empty() || (is_rescheduled && !stays)) && instant.before.time != replay_.span.stop;
    const std::vector<double> before = moves ? rhs_at(instant.before) : std::vector<double>{};
    const std::vector<double> after = moves && !is_last ? rhs_at(segments_[s].start) : before;
    moves = moves && (is_read || !instant.fired.empty() || !instant.triggers.empty() ||
                      rhs_jumps(before, after, segments_[s].first_step));
    // A reading at a fixed time does not move with the instant.
    const auto first_before = next_point_;
    while (is_next(s, EvaluationPoint::Part::before)) ++next_point_;
    const auto read_before = [&](bool at_fixed_time) {
      for (auto point = first_before; point != next_point_; ++point) {
        if ((functionals_[point->functional].kind == Kind::before_time) == at_fixed_time)
          read(point->functional, instant.before, true);
      }
    };
    read_before(true);
    TimeGradient shift;
    if (moves) {
      for (const std::size_t crossed : instant.crossed) shifts.push_back(shift_of(instant.before, crossed, before));
      shift = agreed_shift(shifts);
      for (const auto& [slot, factor] : shift) tape_.updates.push_back({time_, slot, factor});
      note_time_scale(s, shift);
      move_with_instant(before, 1);
    }
    read_before(false);
    pass_jumps_and_triggers(instant, shift);
    for (const std::size_t event : instant.fired) note_firing(event);
    for (; is_next(s, EvaluationPoint::Part::after); ++next_point_)
      read(next_point_->functional, segments_[s].start, true);
    if (!moves || is_last) return;
    move_with_instant(after, -1);
    tape_.updates.push_back({time_, time_, 0});
  }

  void pass_jump(const RecordedInstant::Jump& jump) {
    const Reset& reset = *jump.reset;
    const CompiledMode* compiled_mode = jump.before.compiled_mode;
    const SparseJacobianKernel& jacobian = code_.jacobian_kernel(
        {&reset, reinterpret_cast<std::uintptr_t>(compiled_mode)}, [&] { return compiled_mode->new_values(reset); });
    const std::vector<double>& values = evaluate(jacobian, jump.before);
    const auto count = static_cast<std::uint32_t>(reset.states.size());
    tape_.size = std::max(tape_.size, scratch_ + count);
    for (std::uint32_t k = 0; k < count; ++k) tape_.add_row(scratch_ + k, jacobian, k, values);
    for (std::uint32_t k = 0; k < count; ++k) {
      const std::uint32_t state = reset.states[k];
      tape_.updates.insert(tape_.updates.end(),
                           {{state, state, 0}, {state, scratch_ + k, 1}, {scratch_ + k, scratch_ + k, 0}});
    }
  }

  void note_firing(std::size_t event) {
    for (const std::size_t k : of_firings_) {
      const std::uint32_t output = tape_.output(k);
      if (functionals_[k].event == event)
        tape_.updates.insert(tape_.updates.end(), {{output, output, 0}, {output, time_, 1}});
    }
    std::erase_if(of_firings_, [&](std::size_t k) {
      return functionals_[k].event == event && functionals_[k].kind == Kind::first_firing;
    });
  }

  void pass_segment(std::size_t s) {
    double time = segments_[s].start.time;
    const auto go_to = [&](double end) {
      if (replay_.span.before(time, end))
        tape_.intervals.push_back({tape_.updates.size(), s, std::exchange(time, end), end});
    };
    for (; is_next(s, EvaluationPoint::Part::along); ++next_point_) {
      go_to(functionals_[next_point_->functional].time);
      read(next_point_->functional, replay_.checkpoint_at(s, time), false);
    }
    go_to(segments_[s].end_time);
  }

  LinearTape& tape_;
  CheckpointReplay& replay_;
  const Linearizer& code_;
  const std::vector<SmoothSegment>& segments_;
  const std::vector<OutputFunctional>& functionals_;
  std::uint32_t time_;
  std::uint32_t scratch_;
  std::vector<EvaluationPoint> points_;
  std::vector<EvaluationPoint>::const_iterator next_point_;
  std::vector<std::size_t> of_firings_;
  std::map<const void*, Evaluator> evaluators_;
  std::map<std::size_t, FiringTimes> firing_times_;
  std::map<std::uint64_t, TimeGradient> action_shifts_;  ///< of pending actions, by the serial number of their trigger
  std::vector<double> values_;
};

Expr freeze(const CompiledMode& compiled_mode, Expr expression, bool& is_complete) {
  const auto branch_of = [&](const SwitchUse& use) {
    const std::optional<std::size_t> known = compiled_mode.switches().find(use.identity);
    is_complete = is_complete && known.has_value();
    return known ? expression.graph().variable(mode_buffer, *known) : Expr{};
  };
  return with_frozen_branches({&expression, 1}, branch_of).front();
}

}  // namespace

LinearTape::LinearTape(CheckpointReplay& replay, const std::vector<OutputFunctional>& functionals, std::size_t more)
    : first_output(replay.linearizer.slots.end()),
      size(output(functionals.size() + more)),
      parts_instant(replay.linearizer.slots.parameter_count),
      time_scales(parts_instant.size(), infinity) {
  LinearTapeBuilder(*this, replay, functionals).build();
}

void LinearTape::add_row(std::uint32_t to, const SparseJacobianKernel& jacobian, std::size_t k,
                         const std::vector<double>& values, double factor) {
  const std::size_t first_partial = jacobian.row_starts.size() - 1;
  for (std::size_t e = jacobian.row_starts[k]; e < jacobian.row_starts[k + 1]; ++e) {
    if (values[first_partial + e] != 0) updates.push_back({to, jacobian.slots[e], factor * values[first_partial + e]});
  }
}

Expr frozen_as_in(const CompiledMode& compiled_mode, Expr expression) {
  bool unused = true;
  return freeze(compiled_mode, expression, unused);
}

bool is_followed_by(const CompiledMode& compiled_mode, Expr expression) {
  bool is_complete = true;
  freeze(compiled_mode, expression, is_complete);
  return is_complete;
}

}  // namespace simrun::ode::sensitivity
