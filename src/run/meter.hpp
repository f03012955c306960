#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "ode/events/switchboard.hpp"
#include "ode/span.hpp"
#include "run/measure.hpp"

namespace simrun {

/// Works out one measure during one run.
class Meter {
 public:
  struct Setup {
    const Measure& measure;
    TimeSpan span;
    std::size_t state_count;
    std::span<const double> parameters;
  };

  explicit Meter(const Setup& setup);
  virtual ~Meter() = default;
  Meter(const Meter&) = delete;
  Meter& operator=(const Meter&) = delete;

  virtual double next_time_of_interest() const { return over_ ? span_.never() : from_; }
  virtual void on_span(const Span& span);
  /// The state just before an event. A window that opens at that instant starts after it.
  virtual void on_jump(const Snapshot& before) {
    if (before.time != measure_.from) on_point(before);
  }
  virtual void on_end(const Snapshot& last) { on_point(last); }

  const Measure& measure() const { return measure_; }
  /// NaN where there is none.
  virtual double result() const = 0;
  /// The first time at which the subject had no finite value, or NaN.
  double time_without_value() const { return time_without_value_; }
  bool was_cut_short() const;
  const Moment& moment() const { return moment_; }

 protected:
  /// The subject's value at an instant.
  virtual void take_point(double /*time*/, double /*value*/) {}
  /// A part of the step in which the subject keeps one formula.
  virtual void take_stretch(Curve& /*curve*/, const Interpolant& /*step*/, double /*from*/, double /*to*/) {}
  /// A value that holds for a while.
  virtual void take_level(double /*value*/, double /*duration*/) {}

  double value_at(const Snapshot& snapshot);
  /// Records the moment, if it is the one being looked at or lies in the current step.
  void keep_moment(double time);
  void note_no_value(double time);
  void declare_over() { over_ = true; }
  bool may_split(const Curve& curve, double from, double to) { return curve.can_split(from, to) && effort_.spend(); }

  const Measure& measure_;
  TimeSpan span_;
  double from_;
  double to_;
  Moment moment_;

 private:
  /// The subject as one view has it, with switches of its own.
  struct Track {
    Track(const SwitchSet& switches, const CurveCode& code, std::size_t state_count,
          std::span<const double> parameters);

    Switchboard board;
    Curve curve;
    std::vector<std::size_t> all_switches;
    std::vector<double> arguments;  ///< of the nested switches, before a change
    bool reads_time = true;
  };

  Track& track_for(const Snapshot& snapshot);
  void on_point(const Snapshot& snapshot);
  void walk(Track& track, const Interpolant& step, double start_time, double from, double to);
  void pass_joints(Track& track, double time, bool reads_joint);
  void move_switches(Track& track, double time, const std::function<void()>& move);

  std::span<const double> parameters_;
  std::map<const View*, std::unique_ptr<Track>> tracks_;
  std::vector<Crossing> crossings_;
  std::vector<double> state_;
  const Interpolant* step_ = nullptr;  ///< being walked; otherwise the point is `point_`
  const double* point_ = nullptr;
  Effort effort_;
  double time_without_value_ = not_a_number;
  bool over_ = false;
  bool has_stalled_ = false;
};

std::unique_ptr<Meter> make_meter(const Meter::Setup& setup);

}  // namespace simrun
