#include "study/search/lattice_search.hpp"

#include <algorithm>
#include <exception>
#include <map>
#include <utility>

namespace simrun::study {
namespace {

void try_every_candidate(const LatticeProblem& problem) {
  constexpr std::size_t batch_size = 64;
  std::vector<Candidate> batch;
  Candidate next = problem.lower;
  for (bool has_more = true; has_more;) {
    batch.push_back(next);
    std::size_t j = next.size();
    for (; j > 0 && next[j - 1] == problem.upper[j - 1]; --j) next[j - 1] = problem.lower[j - 1];
    has_more = j > 0;
    if (has_more) ++next[j - 1];
    if (batch.size() == batch_size || !has_more) problem.evaluate(std::exchange(batch, {}));
  }
}

class PatternSearch {
 public:
  explicit PatternSearch(const LatticeProblem& problem) : problem_(problem) {}

  /// True if it ended at a candidate whose neighbours along the axes were all tried.
  bool from(Candidate x) {
    limit_ = known_.size() + problem_.max_candidates;
    Candidate steps(x.size());
    for (std::size_t j = 0; j < x.size(); ++j) steps[j] = (problem_.upper[j] - problem_.lower[j]) / 4;
    Candidate settled;
    try {
      do {
        descend(x, steps);
        settled = x;
        std::ranges::fill(steps, 1);
      } while (trade(x));
    } catch (const OutOfCandidates&) {
      // All that was found so far stands.
      return !settled.empty() && !(best < known_.at(settled));
    }
    return true;
  }

  std::size_t tried() const { return known_.size(); }

  Score best;  ///< from the present start

 private:
  struct OutOfCandidates : std::exception {};

  Score score_of(const Candidate& x) {
    auto found = known_.find(x);
    if (found == known_.end()) {
      if (known_.size() >= limit_) throw OutOfCandidates();
      found = known_.emplace(x, problem_.evaluate({&x, 1}).front()).first;
    }
    if (found->second < best) best = found->second;
    return found->second;
  }

  Candidate moved(Candidate x, std::size_t j, std::int64_t step) const {
    x[j] = std::clamp(x[j] + step, problem_.lower[j], problem_.upper[j]);
    return x;
  }

  /// Steps along one axis, twice as far each time, for as long as that gains.
  bool advance(Candidate& x, std::size_t j, std::int64_t step) {
    const Score first = score_of(x);
    for (const std::int64_t way : {step, -step}) {
      for (std::int64_t length = way; score_of(moved(x, j, length)) < score_of(x); length *= 2) x = moved(x, j, length);
      if (score_of(x) < first) return true;
    }
    return false;
  }

  /// A variable whose step is negative is held.
  void descend(Candidate& x, Candidate steps) {
    for (;;) {
      bool has_moved = false;
      for (std::size_t j = 0; j < x.size(); ++j)
        has_moved = (steps[j] >= 0 && advance(x, j, std::max<std::int64_t>(steps[j], 1))) || has_moved;
      if (has_moved) continue;
      if (std::ranges::max(steps) <= 1) return;
      for (std::int64_t& step : steps) step = step < 0 ? step : step / 2;
    }
  }

  /// Shifts one variable, and lets another make up for it. That follows a constraint or a valley across the axes.
  bool trade(Candidate& x) {
    const Score now = score_of(x);
    std::int64_t widest = 0;
    for (std::size_t j = 0; j < x.size(); ++j) widest = std::max(widest, problem_.upper[j] - problem_.lower[j]);
    for (std::int64_t shift = 1; shift <= widest; shift += 1 + shift / 4) {
      for (std::size_t move = 0; move < 2 * x.size() * x.size(); ++move) {
        const std::size_t shifted = move / 2 % x.size();
        const std::size_t free = move / 2 / x.size();
        if (shifted == free) continue;
        Candidate other = moved(x, shifted, move % 2 == 0 ? shift : -shift);
        Candidate steps(x.size(), -1);
        steps[free] = shift;
        descend(other, steps);
        if (!(score_of(other) < now)) continue;
        x = follow(std::move(x), std::move(other));
        return true;
      }
    }
    return false;
  }

  /// Goes on in the direction of a move that gained, twice as far each time.
  Candidate follow(Candidate from, Candidate to) {
    for (;;) {
      Candidate next = to;
      for (std::size_t j = 0; j < to.size(); ++j) next = moved(std::move(next), j, to[j] - from[j]);
      if (!(score_of(next) < score_of(to))) return to;
      to = std::move(next);
    }
  }

  const LatticeProblem& problem_;
  std::map<Candidate, Score> known_;
  std::size_t limit_ = 0;
};

}  // namespace

double LatticeProblem::candidate_count() const {
  double count = 1;
  for (std::size_t j = 0; j < lower.size(); ++j) count *= static_cast<double>(upper[j] - lower[j] + 1);
  return count;
}

LatticeVerdict search_lattice(const LatticeProblem& problem, std::span<const Candidate> starts) {
  const double count = problem.candidate_count();
  if (count <= static_cast<double>(problem.max_candidates)) {
    try_every_candidate(problem);
    return {static_cast<std::size_t>(count), true, true};
  }
  PatternSearch search(problem);
  Score best;
  Score best_converged;
  for (const Candidate& start : starts) {
    search.best = {};
    const bool has_converged = search.from(start);
    if (search.best < best) best = search.best;
    if (has_converged && search.best < best_converged) best_converged = search.best;
  }
  return {search.tried(), static_cast<double>(search.tried()) == count, best == best_converged};
}

}  // namespace simrun::study
