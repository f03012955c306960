#pragma once

#include <functional>
#include <string>

#include "expr/parse/subscripts.hpp"
#include "expr/passes/switches.hpp"
#include "ode/code_cache.hpp"
#include "ode/loops/loop.hpp"
#include "ode/system.hpp"

namespace simrun::ode {

/// Differential equations on large arrays, as loops over one body for each range.
///
/// The loops have a graph of their own. Its parameters stand for the run-constant expressions of the model's graph,
/// for its signals, which are the expressions that depend on the time alone, and for the length of a step.
struct LoopSystem {
  /// The states of one name, row by row.
  struct Array {
    std::size_t size() const { return static_cast<std::size_t>(point_count(counts)); }
    /// Of the element at `address`, which counts as `start` does.
    std::string name_of(std::size_t address) const;
    bool is_nonnegative_at(std::size_t address) const {
      return is_nonnegative || (!nonnegative_part.empty() && nonnegative_part[address - start]);
    }
    bool has_nonnegative() const { return is_nonnegative || !nonnegative_part.empty(); }

    std::string name;
    Subscripts lowest;
    AxisNumbers counts{};
    std::size_t start = 0;
    bool moves = true;  ///< false if only events change it
    bool is_nonnegative = false;
    std::vector<bool> nonnegative_part{};  ///< empty unless only some elements are
    std::size_t part_start = 0;            ///< of the same in the table buffer, as 1 or 0
  };
  /// Run-constant expressions of the model's graph.
  struct List {
    std::size_t start = 0;
    Exprs values;
  };
  struct Signal {
    Expr source;  ///< in the model's graph
    Expr value;
    Expr rate;
  };

  /// A copy of an array as it was a time, or some steps, ago; or of chosen elements of it, each with a lag of its own.
  struct EarlierValues {
    std::size_t count() const { return lags.empty() ? size : lags.size(); }
    std::size_t element(std::size_t k) const { return lags.empty() ? k : elements[k]; }
    double lag_of(std::size_t k) const { return lags.empty() ? lag : lags[k]; }

    std::size_t source = 0;  ///< the array's first address
    std::size_t size = 0;    ///< of the array
    double lag = 0;          ///< the longest
    std::size_t start = 0;
    std::vector<std::uint32_t> elements{};  ///< counted from `source`
    std::vector<double> lags{};             ///< a copy with a lag of 0 is never read
  };
  /// A fresh random number for each element, at each step of a recurrence or each firing.
  struct Draws {
    RandomVariateKind kind = RandomVariateKind::uniform;
    Array elements;  ///< an element's name and `suffix` are the purpose of its stream
    std::string suffix;
  };
  /// The loops write blocks of `size` numbers: the terms of `Term`, then the coefficient of each shared process.
  struct Noise {
    enum Term : std::uint8_t { diffusion, milstein_correction, diffusion_at_zero, term_count };

    std::vector<Loop> loops;
    std::vector<std::uint32_t> states;  ///< those with a Wiener process of their own
    std::vector<std::string> processes;
  };
  /// A switch at each point of a box. The one value of the loop is its argument, and the output is its number.
  struct Switches {
    Loop argument;
    Switch identity;
    bool steers = false;         ///< a derivative reads it
    bool is_zero_bound = false;  ///< of a nonnegative state: 1 while that is free, and -1 while it is held at 0
    bool may_slide = false;      ///< a derivative jumps at it, and it reads a state that moves
    bool is_tested_for_equality = false;
    bool is_read_as_sign = false;
    /// Its sum takes the branch `sliding_branch + a` to mean the weight a above a sliding surface, and 1 - a below.
    bool takes_weight = false;
    static constexpr double sliding_branch = 8;
  };
  /// Events that are written once, and numbered from `members.start`.
  struct EventRange {
    /// One key of a `set`, which gives each member `width` states. Result `k` of the loops is a new value, and result
    /// `k + members.size()*width` reads the state that it is for.
    struct Assignments {
      std::vector<Loop> loops;
      std::size_t width = 1;
      /// Single numbers, which are drawn for each value. A stream's purpose is the event's name, `path`, the state's
      /// name and the suffix.
      std::vector<Draws> draws{};
      std::string path{};
    };

    using Resets = std::vector<std::vector<Assignments>>;

    /// Of `resets` and `on_zeno`.
    void for_each_key(const std::function<void(Assignments&)>& visit);

    Array members;
    Event shared;  ///< the trigger, and the options and times that all have
    /// In place of `shared.times`, where each member has its own. They write `time_count` for each member in turn.
    std::vector<Loop> times{};
    std::size_t time_count = 0;
    std::vector<double> max_firings{};  ///< of each member, in place of the shared one; such a range has `times`
    std::vector<Loop> delays{};         ///< of `after`
    std::vector<Loop> priorities{};
    Resets resets{};
    Resets on_zeno{};
  };

  const Array& array_of(std::size_t state) const;
  std::string name_of(std::size_t state) const { return array_of(state).name_of(state); }
  std::size_t event_count() const {
    return events.empty() ? 0 : events.back().members.start + events.back().members.size();
  }
  const EventRange& range_of(std::size_t event) const;
  bool is_nonnegative(std::size_t state) const { return array_of(state).is_nonnegative_at(state); }
  /// Of the delays. Infinite if there are none.
  double min_lag() const;
  /// Calls `visit` for each loop that runs more than once, and says whether it is among the sums or the derivatives.
  void for_each_repeated_loop(const std::function<void(Loop&, bool)>& visit);

  std::size_t size = 0;
  std::vector<Array> arrays;

  std::unique_ptr<Graph> graph = std::make_unique<Graph>();
  CodeCache cache{*graph};
  Expr step = graph->parameter(0);
  Exprs constants;         ///< parameters of `graph`
  Exprs constant_sources;  ///< what they stand for
  std::vector<Signal> signals;

  std::vector<List> lists;  ///< these and `tables` fill the table buffer
  std::size_t table_size = 0;
  std::size_t sum_size = 0;
  std::vector<Loop> tables;       ///< in order
  std::vector<Loop> initial;      ///< these and the derivatives write the result buffer
  std::vector<Loop> sums;         ///< in order, before the derivatives
  std::vector<Loop> derivatives;  ///< of a recurrence, the next values
  /// In order: the sums that only events read, which cost the equations nothing. They end the sum buffer.
  std::vector<Loop> event_sums;
  std::size_t event_sum_size = 0;
  /// A state is held as soon as it reaches 0, and not some tolerances below. A trigger would see it come back.
  bool has_sharp_zero_bounds = false;

  /// A recurrence keeps these after its states. Differential equations keep them in the table buffer, and
  /// after them the branch of each switch.
  std::vector<EarlierValues> earlier;
  std::vector<Draws> draws;
  std::size_t extra_size = 0;  ///< of them all
  std::size_t branch_start = 0;
  /// While this entry of the table buffer is not 0, a root or a power of a negative number is that of 0.
  std::optional<std::size_t> clamp_flag;

  /// Definitions that sum over arrays, for columns and measures. The loops run in order, and write the result buffer.
  std::vector<Loop> totals;
  std::size_t total_count = 0;
  std::size_t total_degree = 1;  ///< the highest, in the states

  Noise noise;
  std::vector<Switches> switches;  ///< one that is inside another's argument comes first
  std::size_t switch_count = 0;
  std::vector<EventRange> events;
  std::vector<Loop> conditions;  ///< by event: the condition of `when`, or the sign of `crosses`
};

}  // namespace simrun::ode
