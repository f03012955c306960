#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <optional>
#include <utility>

#include "core/text.hpp"
#include "study/evaluators/gradients.hpp"
#include "study/search/iterative_study.hpp"
#include "study/search/minimizer.hpp"

namespace simrun::study {
namespace {

/// sense*(result - limit) is to be made small, or must not be above 0.
struct Goal {
  std::size_t result;
  double sense;
  double limit = 0;
  bool is_equality = false;
};

struct Settings {
  std::vector<Goal> goals;  ///< the objective, then the constraints
  std::size_t starts = 1;
  std::size_t max_trials = 0;
  bool may_use_gradient = true;
};

class Optimization final : public IterativeStudy {
 public:
  Optimization(std::unique_ptr<ModelCache> model_cache, std::unique_ptr<MemberEvaluator> evaluator,
               const SingleRunEvaluator* runs, std::vector<Variable> variables, Settings settings,
               const Document& whole)
      : IterativeStudy(std::move(model_cache), std::move(evaluator), std::move(variables), whole),
        settings_(std::move(settings)) {
    outline_.results.push_back(plain_result("best.member"));
    std::ranges::copy(this->evaluator().results, std::back_inserter(outline_.results));
    if (runs == nullptr || !settings_.may_use_gradient) return;
    Gradients::Request request;
    for (const Variable& variable : variables_) request.factors.push_back(variable.factor);
    for (const Goal& goal : settings_.goals) {
      if (std::ranges::count(request.results, goal.result) == 0) request.results.push_back(goal.result);
      rows_.push_back(
          static_cast<std::size_t>(std::ranges::find(request.results, goal.result) - request.results.begin()));
    }
    gradients_.emplace(*runs, this->model_cache(), std::move(request));
  }

  void run_study(StudyContext& context) const override { OptimizationRun(*this, context).run(); }

  std::string explain(const Results& results) const override {
    if (!results.error.empty()) return "\n  no best design was found";
    TextTable lines = explain_best(results);
    for (const Goal& goal : settings_.goals) {
      const std::string& name = name_of(goal);
      if (lines.back().front() != name) lines.push_back({name, shown(results, name, 8)});
    }
    return aligned(lines);
  }

  void declare_figures(plot::FigureSet& figure_set) const override {
    declare_history_figure(name_of(settings_.goals.front()), figure_set);
  }

 private:
  const std::string& name_of(const Goal& goal) const { return evaluator().results[goal.result].name; }

  /// One run of the study.
  class OptimizationRun {
   public:
    OptimizationRun(const Optimization& study, StudyContext& context)
        : study_(study), settings_(study.settings_), context_(context) {}

    void run() {
      std::vector<double> start;
      start.reserve(study_.variables_.size());
      for (const Variable& v : study_.variables_) start.push_back((v.start - v.lower) / (v.upper - v.lower));
      Problem problem{start.size(),
                      {},
                      study_.gradients_ && study_.gradients_->are_exact_at(point_of(start)),
                      settings_.max_trials,
                      [this](std::span<const double> x, bool with_gradient) { return evaluate(x, with_gradient); },
                      [this](double objective) { keep_if_best(objective); }};
      for (const Goal& goal : std::span(settings_.goals).subspan(1)) problem.is_equality.push_back(goal.is_equality);

      // A start whose own run fails does not count, within reason.
      constexpr std::size_t spare_starts = 32;
      double best_converged = infinity;
      for (std::size_t tried = 0, counted = 0; counted < settings_.starts && tried < settings_.starts + spare_starts;
           ++tried) {
        const Verdict verdict = minimize(problem, start);
        counted += verdict != Verdict::all_failed ? 1 : 0;
        if (verdict == Verdict::converged) best_converged = std::min(best_converged, own_best_);
        start = spread_point(start.size(), tried);
      }
      finalize(best_converged <= best_objective_ + 1e-7 * std::abs(best_objective_), problem.has_gradient);
    }

   private:
    std::vector<double> point_of(std::span<const double> x) const {
      std::vector<double> values;
      for (std::size_t j = 0; j < x.size(); ++j) {
        // A method can stop a rounding short of a bound.
        const double fraction = std::abs(x[j] - std::round(x[j])) < 1e-12 ? std::round(x[j]) : x[j];
        values.push_back(
            std::lerp(study_.variables_[j].lower, study_.variables_[j].upper, std::clamp(fraction, 0.0, 1.0)));
      }
      return study_.point_at(context_, values);
    }

    Trial evaluate(std::span<const double> x, bool with_gradient) {
      if (!all_finite(x.data(), x.size())) return {};
      const std::vector<double> point = point_of(x);
      Gradients::Evaluation found = with_gradient && study_.gradients_
                                        ? study_.gradients_->at(point, context_.stop_token)
                                        : Gradients::Evaluation{run_at(study_.evaluator(), point, context_.stop_token)};
      last_ = std::move(found.run);
      Trial trial;
      for (std::size_t k = 0; k < settings_.goals.size(); ++k) {
        const Goal& goal = settings_.goals[k];
        trial.values.push_back(goal.sense * (last_.results[goal.result] - goal.limit));
        if (std::isnan(trial.values.back()) && last_.failure_of(0) == nullptr)
          last_.add_message(0, MemberMessage::Kind::failure, "", study_.name_of(goal) + " has no value");
        for (std::size_t j = 0; with_gradient && j < x.size(); ++j) {
          const double derivative = found.jacobian[study_.rows_[k] * x.size() + j] *
                                    (study_.variables_[j].upper - study_.variables_[j].lower);
          trial.jacobian.push_back(std::isfinite(derivative) ? goal.sense * derivative : 0);
        }
      }
      add_trial(context_, trials_++, last_);
      const std::string* failure = last_.failure_of(0);
      if (failure != nullptr && failed_++ == 0) first_failure_ = *failure;
      if (failure == nullptr) note_nearest(trial);
      return failure == nullptr ? trial : Trial{};
    }

    void keep_if_best(double objective) {
      own_best_ = objective;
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
      nearest_ = fmt::format("in the nearest, member {}, {} is {} and must be at {} {}", trials_ - 1,
                             study_.name_of(goal), rounded_text(last_.results[goal.result]),
                             goal.sense > 0 ? "most" : "least", rounded_text(goal.limit));
    }

    void finalize(bool has_converged, bool used_gradient) {
      RunResults& report = context_.report;
      if (failed_ == trials_) {
        report.error = fmt::format("all {} trials failed; in the first, {}", trials_, first_failure_);
      } else if (!best_) {
        report.error = fmt::format(
            "no feasible point was found in {} trials; {}; widen the bounds, or try more 'starts'", trials_, nearest_);
      } else if (!has_converged) {
        report.error = fmt::format(
            "the search did not converge in {} trials, of which {} failed; member {} is the best so far; start from "
            "there, narrow the bounds, or raise 'max_trials'",
            trials_, failed_, best_member_);
      }
      if (!best_ || !report.error.empty()) return;
      for (const Variable& variable : study_.variables_) report.results.push_back(best_->points[variable.factor]);
      report.results.push_back(static_cast<double>(best_member_));
      report.results.insert(report.results.end(), best_->results.begin(), best_->results.end());
      std::erase_if(best_->messages,
                    [](const MemberMessage& message) { return message.kind == MemberMessage::Kind::note; });
      pass_on_messages(*best_, report);
      report.notes.push_back(
          fmt::format("this is a local optimum, found in {} trials {}{}", trials_,
                      used_gradient ? "by SLSQP with exact gradients" : "without derivatives",
                      failed_ > 0 ? fmt::format("; {} failed, and were stepped back from", failed_) : ""));
    }

    const Optimization& study_;
    const Settings& settings_;
    StudyContext& context_;
    std::uint64_t trials_ = 0;
    std::uint64_t failed_ = 0;
    std::string first_failure_;
    Batch last_;
    std::optional<Batch> best_;
    std::uint64_t best_member_ = 0;
    double best_objective_ = infinity;
    double own_best_ = infinity;  ///< from the present start
    double min_violation_ = infinity;
    std::string nearest_;
  };

  Settings settings_;
  std::optional<Gradients> gradients_;
  std::vector<std::size_t> rows_;  ///< of each goal, among the gradients' results
};

class OptimizePlan final : public SearchPlan {
 public:
  OptimizePlan(StudyBuildContext& build_context, const ConfigNode& entry) : entry_(entry) {
    if (entry["minimize"].given() == entry["maximize"].given()) entry.fail("needs either 'minimize' or 'maximize'");
    variables = read_variables(build_context, entry["over"]);
    settings_.starts = static_cast<std::size_t>(build_context.reader.number(entry["starts"]));
    settings_.max_trials = static_cast<std::size_t>(
        build_context.reader.number_or(entry["max_trials"], 1000 * static_cast<double>(variables.size())));
    settings_.may_use_gradient = entry["method"].text() == "auto";
  }

  std::unique_ptr<Study> make(BuildContext& reader, std::unique_ptr<ModelCache> model_cache,
                              std::unique_ptr<MemberEvaluator> evaluator, const SingleRunEvaluator* runs,
                              const Document& whole) override {
    const std::vector<OutputVariable>& results = evaluator->results;
    const ConfigNode objective = entry_[entry_["minimize"] ? "minimize" : "maximize"];
    settings_.goals = {{find_result(objective, objective.text(), results), entry_["minimize"] ? 1.0 : -1.0}};
    for (const ConfigNode& constraint : entry_["subject_to"].items()) {
      const std::size_t result = find_result(constraint, constraint.key(), results);
      const auto limit = [&](const char* key, double absent) {
        return constraint[key] ? reader.bound(constraint[key], results[result].term, constraint.key()) : absent;
      };
      const double lower = limit("min", -infinity);
      const double upper = limit("max", infinity);
      if (!constraint["min"] && !constraint["max"]) constraint.fail("needs 'min' or 'max'");
      if (lower > upper) constraint["max"].fail("is below 'min', so no value could keep to both");
      if (constraint["min"]) settings_.goals.push_back({result, -1, lower, lower == upper});
      if (constraint["max"]) settings_.goals.push_back({result, 1, upper, lower == upper});
    }
    return std::make_unique<Optimization>(std::move(model_cache), std::move(evaluator), runs, variables, settings_,
                                          whole);
  }

 private:
  ConfigNode entry_;
  Settings settings_;
};

}  // namespace

FieldSchema optimize_field() {
  const FieldSchemas limits{field::value("min", std::nullopt, "The least that it may be."),
                            field::value("max", std::nullopt, "The most that it may be.")};
  const FieldSchemas keys{
      field::text("minimize", "The result to make small."),
      field::text("maximize", "The result to make large."),
      variables_field(true),
      field::map("subject_to", field::object("", limits, ""), "Limits on other results."),
      starts_field(),
      field::whole("max_trials", "The most runs for each start; by default 1000 for each path.").between(1, 1e8),
      field::choice("method", {"auto", "derivative_free"}, "auto uses exact gradients where there are any.")
          .with_default("auto"),
  };
  return field::object("optimize", keys, "Finds the values that make a result best.");
}

std::unique_ptr<SearchPlan> read_optimize(StudyBuildContext& build_context, const ConfigNode& optimize) {
  return std::make_unique<OptimizePlan>(build_context, optimize);
}

}  // namespace simrun::study
