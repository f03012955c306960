#pragma once

#include "models/loops/peeling.hpp"
#include "ode/loops/loop_system.hpp"

namespace simrun::models::loops {

/// Turns bodies into the loops of a `LoopSystem`.
///
/// Bodies on the same box share a loop, and so their common terms. What is fixed during a run but varies along the loop
/// is tabulated once, what depends on the time alone becomes a signal, and a long sum gets a loop of its own.
class LoopPlanner {
 public:
  /// What the loops evaluate as it comes, which an unrolled model would locate or guard.
  struct Findings {
    bool has_kinks = false;          ///< abs, min or max of what moves
    bool has_clipped_peaks = false;  ///< among those
    bool has_jumps = false;          ///< any other switch on it
    bool has_roots = false;          ///< a root or a power of it
    double terms = 0;                ///< of the long sums in one evaluation
  };

  LoopPlanner(LoopBodies& bodies, LoopSystem& system) : bodies_(bodies), system_(system) {}

  /// Asks for the elements `box` of `array`, in the result buffer, to be `body`. `entry` is for errors.
  void add(const NamedArray& array, const IndexBox& box, Expr body, const ConfigNode& entry);
  /// The loops for all that was added since the last call. `repeats` is true if they run more than once in a run.
  std::vector<Loop> take_loops(bool repeats);
  /// The same for the expressions of events, which keep their switches on the time: as signals, those would never be
  /// read on their breakpoints.
  std::vector<Loop> take_event_loops();
  /// Later loops will not read the sums from this address on, but work them out again.
  void forget_sums_from(std::size_t address);

  const Findings& findings() const { return findings_; }

 private:
  /// Its output is counted from the index 0 on each axis.
  struct Target {
    Expr body;
    Access output;
    ConfigNode entry;
  };
  struct Nest {
    IndexBox box;
    std::vector<Target> targets{};
    std::optional<std::size_t> summed_axis{};
    bool repeats = false;
  };
  class Translator;

  void lower_nest(const Nest& nest, std::vector<Loop>& loops);
  Loop make_loop(const Nest& nest, const IndexBox& box);
  Access compute_apart(Expr expr, const IndexBox& box, const ConfigNode& entry, std::size_t first_lane);
  Access gather_earlier(const BodyOperand& operand, const IndexBox& box);
  std::int64_t table_start(const NamedArray& array);
  Expr constant_for(Expr source);
  Expr signal_for(Expr source);

  LoopBodies& bodies_;
  LoopSystem& system_;
  std::map<IndexBox, std::vector<Target>> pending_;
  std::map<std::pair<NodeId, IndexBox>, Access> computed_;
  std::map<const NamedArray*, std::int64_t> table_starts_;
  std::unordered_map<NodeId, Expr> parameters_;
  std::map<std::uint32_t, std::uint32_t> lookup_tables_;
  std::size_t box_count_ = 0;
  bool keeps_switches_ = false;
  Findings findings_;
};

}  // namespace simrun::models::loops
