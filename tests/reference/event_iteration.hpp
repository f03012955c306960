#pragma once

#include <functional>
#include <vector>

#include "results.hpp"
#include "system.hpp"

namespace reference {

// The events of a run, by the rules of docs/events.md. Throws Unsettled where those leave the outcome open.
class EventIteration {
 public:
  EventIteration(const Scenario& scenario, System& system, Perturbation perturbation);

  // Makes due each event whose trigger has turned since the last reading. The first reading makes none due.
  void read_guards(const Evaluation& values);
  void read_clock(double t);
  bool any_due() const;
  // Fires events until none is due, and calls `between` between each two.
  void fire(Sample& sample, const std::function<void()>& between);

  bool fired_at(std::size_t event, double t) const { return records_[event].last == t; }
  bool has_stopped() const { return has_stopped_; }
  void add_results(Results& results) const;

 private:
  struct Record {
    std::optional<double> guard;
    bool is_due = false;
    int count = 0;
    std::optional<double> first;
    std::optional<double> last;
  };

  void check_separation(const Sample& sample) const;
  void check_departures(const Sample& sample) const;
  void check_set(std::size_t event, const Sample& before, const Sample& after) const;
  void apply(std::size_t event, Sample& sample);

  const Scenario& scenario_;
  System& system_;
  Perturbation perturbation_;
  std::vector<Record> records_;
  std::optional<double> last_instant_;
  int last_firings_ = 0;
  bool has_stopped_ = false;
};

}  // namespace reference
