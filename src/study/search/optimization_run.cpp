#include "study/search/optimization_run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "core/parallel.hpp"
#include "core/text.hpp"
#include "study/search/lattice_search.hpp"
#include "study/search/minimizer.hpp"

namespace simrun::study {
namespace {

/// A start whose own run fails does not count, within reason.
constexpr std::size_t spare_starts = 32;

class OptimizationRun {
 public:
  OptimizationRun(const MemberEvaluator& evaluator, const Gradients* gradients, const std::vector<Variable>& variables,
                  const OptimizeSettings& settings, StudyContext& context)
      : evaluator_(evaluator),
        gradients_(gradients),
        variables_(variables),
        settings_(settings),
        context_(context),
        point_(context.origin) {
    for (const Variable& variable : variables) (variable.is_whole ? wholes_ : reals_).push_back(variable);
  }

  void run() {
    bool has_converged = true;
    if (wholes_.empty()) {
      search_reals();
    } else {
      has_converged = search_wholes();
    }
    const bool has_settled = best_converged_ <= best_objective_ + 1e-7 * std::abs(best_objective_);
    finalize(has_converged && (reals_.empty() || has_settled));
  }

 private:
  const std::string& name_of(const Goal& goal) const { return evaluator_.results[goal.result].name; }

  /// From each start, with the whole variables as they are in `point_`.
  Score search_reals() {
    std::vector<double> start;
    start.reserve(reals_.size());
    for (const Variable& v : reals_) start.push_back((v.start - v.lower) / (v.upper - v.lower));
    const bool has_gradient = gradients_ != nullptr && gradients_->are_exact_at(point_of(start));
    used_gradient_ = used_gradient_ || has_gradient;
    Score score;
    double own_best = infinity;  // from the present start
    Problem problem{start.size(), {}, has_gradient, settings_.max_trials, {}, {}};
    problem.evaluate = [&](std::span<const double> x, bool with_gradient) {
      Trial trial = evaluate(x, with_gradient);
      if (!trial.values.empty()) score.violation = std::min(score.violation, violation_of(trial));
      return trial;
    };
    problem.on_better = [&](double objective) {
      own_best = objective;
      score = {0, std::min(score.objective, objective)};
      keep_if_best(objective);
    };
    for (const Goal& goal : std::span(settings_.goals).subspan(1)) problem.is_equality.push_back(goal.is_equality);

    bool has_run_out = false;
    for (std::size_t tried = 0, counted = 0; counted < settings_.starts && tried < settings_.starts + spare_starts;
         ++tried) {
      const Verdict verdict = minimize(problem, start);
      counted += verdict != Verdict::all_failed ? 1 : 0;
      if (verdict == Verdict::converged) best_converged_ = std::min(best_converged_, own_best);
      has_run_out = has_run_out || verdict == Verdict::not_converged;
      start = spread_point(start.size(), tried);
    }
    unsettled_ += has_run_out ? 1 : 0;
    return score;
  }

  bool search_wholes() {
    LatticeProblem problem;
    // With real variables too, each candidate is a whole search.
    problem.max_candidates =
        reals_.empty() ? settings_.max_trials : std::max<std::size_t>(settings_.max_trials / 10, 1);
    problem.evaluate = [this](std::span<const Candidate> candidates) { return score(candidates); };
    std::vector<Candidate> starts(settings_.starts);
    for (const Variable& whole : wholes_) {
      problem.lower.push_back(std::llround(whole.lower));
      problem.upper.push_back(std::llround(whole.upper));
      starts.front().push_back(std::llround(whole.start));
    }
    for (std::size_t k = 1; k < starts.size(); ++k) {
      const std::vector<double> fractions = spread_point(wholes_.size(), k - 1);
      for (std::size_t j = 0; j < wholes_.size(); ++j)
        starts[k].push_back(std::llround(std::lerp(wholes_[j].lower, wholes_[j].upper, fractions[j])));
    }
    lattice_ = search_lattice(problem, starts);
    candidate_count_ = problem.candidate_count();
    return lattice_.has_converged;
  }

  std::vector<Score> score(std::span<const Candidate> candidates) {
    std::vector<std::vector<double>> points(candidates.size(), point_);
    for (std::size_t i = 0; i < points.size(); ++i) {
      for (std::size_t j = 0; j < wholes_.size(); ++j)
        points[i][wholes_[j].factor] = static_cast<double>(candidates[i][j]);
    }
    std::vector<Batch> runs(reals_.empty() ? points.size() : 0);
    parallel_for(runs.size(), [&](std::size_t i) { runs[i] = run_at(evaluator_, points[i], context_.stop_token); });
    std::vector<Score> scores(points.size());
    for (std::size_t i = 0; i < points.size(); ++i) {
      point_ = points[i];
      if (!reals_.empty()) {
        scores[i] = search_reals();
      } else if (const Trial trial = record(std::move(runs[i])); !trial.values.empty()) {
        scores[i] = {violation_of(trial), trial.values.front()};
        if (scores[i].violation == 0) keep_if_best(scores[i].objective);
      }
    }
    return scores;
  }

  /// The sum of the constraints' misses, each as a fraction of its limit. An equality may miss by some roundings.
  double violation_of(const Trial& trial) const {
    double sum = 0;
    for (std::size_t k = 1; k < trial.values.size(); ++k) {
      const Goal& goal = settings_.goals[k];
      const double miss = trial.values[k] / (goal.limit != 0 ? std::abs(goal.limit) : 1);
      if (miss > (goal.is_equality ? 1e-12 : 0)) sum += miss;
    }
    return sum;
  }

  std::vector<double> point_of(std::span<const double> x) const {
    std::vector<double> point = point_;
    for (std::size_t j = 0; j < x.size(); ++j) {
      // A method can stop a rounding short of a bound.
      const double fraction = std::abs(x[j] - std::round(x[j])) < 1e-12 ? std::round(x[j]) : x[j];
      point[reals_[j].factor] = std::lerp(reals_[j].lower, reals_[j].upper, std::clamp(fraction, 0.0, 1.0));
    }
    return point;
  }

  Trial evaluate(std::span<const double> x, bool with_gradient) {
    context_.stop_token.check();
    if (!all_finite(x.data(), x.size())) return {};
    if (!with_gradient) return record(run_at(evaluator_, point_of(x), context_.stop_token));
    Gradients::Evaluation found = gradients_->at(point_of(x), context_.stop_token);
    Trial trial = record(std::move(found.run));
    for (std::size_t k = 0; k < trial.values.size(); ++k) {
      const Goal& goal = settings_.goals[k];
      for (std::size_t j = 0; j < x.size(); ++j) {
        const double derivative =
            found.jacobian[goal.gradient_row * x.size() + j] * (reals_[j].upper - reals_[j].lower);
        trial.jacobian.push_back(std::isfinite(derivative) ? goal.sense * derivative : 0);
      }
    }
    return trial;
  }

  /// Adds a run to the history, and gives the values of its goals.
  Trial record(Batch run) {
    last_ = std::move(run);
    Trial trial;
    for (const Goal& goal : settings_.goals) {
      trial.values.push_back(goal.sense * (last_.results[goal.result] - goal.limit));
      if (std::isnan(trial.values.back()) && last_.failure_of(0) == nullptr)
        last_.add_message(0, MemberMessage::Kind::failure, "", name_of(goal) + " has no value");
    }
    add_trial(context_, trials_++, last_);
    const std::string* failure = last_.failure_of(0);
    if (failure != nullptr && failed_++ == 0) first_failure_ = *failure;
    if (failure == nullptr) note_nearest(trial);
    return failure == nullptr ? trial : Trial{};
  }

  void keep_if_best(double objective) {
    if (objective >= best_objective_) return;
    best_objective_ = objective;
    best_ = last_;
    best_member_ = trials_ - 1;
  }

  /// For the message, if no trial keeps to the constraints.
  void note_nearest(const Trial& trial) {
    const auto worst = std::max_element(trial.values.begin() + 1, trial.values.end());
    if (worst == trial.values.end() || *worst >= min_violation_) return;
    min_violation_ = *worst;
    const Goal& goal = settings_.goals[static_cast<std::size_t>(worst - trial.values.begin())];
    nearest_ = fmt::format("in the nearest, member {}, {} is {} and must be at {} {}", trials_ - 1, name_of(goal),
                           rounded_text(last_.results[goal.result]), goal.sense > 0 ? "most" : "least",
                           rounded_text(goal.limit));
  }

  std::string describe_search() const {
    const char* method = used_gradient_ ? "by SLSQP with exact gradients" : "without derivatives";
    if (wholes_.empty())
      return fmt::format("this is a local optimum, found in {} trials {}{}", trials_, method,
                         failed_ > 0 ? fmt::format("; {} failed, and were stepped back from", failed_) : "");
    std::string text =
        lattice_.is_exhaustive
            ? fmt::format("every candidate was tried: all {} for {}", lattice_.tried, listed(names_of(wholes_)))
            : fmt::format("not every candidate was tried, so this is a local optimum: {} of the {} for {}",
                          lattice_.tried, rounded_text(candidate_count_), listed(names_of(wholes_)));
    if (!reals_.empty()) text += fmt::format(", each with a local search over {} {}", listed(names_of(reals_)), method);
    if (unsettled_ > 0) text += fmt::format("; {} of those searches did not converge", unsettled_);
    if (failed_ > 0) text += fmt::format("; {} of the {} trials failed", failed_, trials_);
    return text;
  }

  void finalize(bool has_converged) {
    RunResults& report = context_.report;
    if (failed_ == trials_) {
      report.error = fmt::format("all {} trials failed; in the first, {}", trials_, first_failure_);
    } else if (!best_) {
      const bool is_certain = lattice_.is_exhaustive && reals_.empty();
      report.error = fmt::format("no feasible point was found in {} trials{}; {}; widen the bounds{}", trials_,
                                 is_certain ? ", and every candidate was tried" : "", nearest_,
                                 is_certain ? "" : ", or try more 'starts'");
    } else if (!has_converged) {
      report.error = fmt::format(
          "the search did not converge in {} trials, of which {} failed; member {} is the best so far; start from "
          "there, narrow the bounds, or raise 'max_trials'",
          trials_, failed_, best_member_);
    }
    if (!best_ || !report.error.empty()) return;
    for (const Variable& variable : variables_) report.results.push_back(best_->points[variable.factor]);
    report.results.push_back(static_cast<double>(best_member_));
    report.results.insert(report.results.end(), best_->results.begin(), best_->results.end());
    std::erase_if(best_->messages,
                  [](const MemberMessage& message) { return message.kind == MemberMessage::Kind::note; });
    pass_on_messages(*best_, report);
    report.notes.push_back(describe_search());
  }

  const MemberEvaluator& evaluator_;
  const Gradients* gradients_;
  const std::vector<Variable>& variables_;
  const OptimizeSettings& settings_;
  StudyContext& context_;
  std::vector<Variable> reals_;
  std::vector<Variable> wholes_;
  std::vector<double> point_;  ///< with the present candidate

  std::uint64_t trials_ = 0;
  std::uint64_t failed_ = 0;
  std::string first_failure_;
  Batch last_;
  std::optional<Batch> best_;
  std::uint64_t best_member_ = 0;
  double best_objective_ = infinity;
  double best_converged_ = infinity;
  double min_violation_ = infinity;
  std::string nearest_;
  bool used_gradient_ = false;
  std::size_t unsettled_ = 0;  ///< candidates for which a search over the real variables did not converge
  LatticeVerdict lattice_;
  double candidate_count_ = 0;
};

}  // namespace

void run_optimization(const MemberEvaluator& evaluator, const Gradients* gradients,
                      const std::vector<Variable>& variables, const OptimizeSettings& settings, StudyContext& context) {
  OptimizationRun(evaluator, gradients, variables, settings, context).run();
}

}  // namespace simrun::study
