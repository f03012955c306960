#include "api/verify/verification.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <unordered_map>

#include "api/verify/estimate.hpp"
#include "core/text.hpp"
#include "ode/methods.hpp"
#include "scenario/functions/user_functions.hpp"
#include "scenario/json/overrides.hpp"

namespace simrun::api {
namespace {

/// What a scenario asks of its integrator.
struct RefinementLevel {
  const Method* method = nullptr;
  double level = 0;
  double rtol = 0;  ///< with the level applied; 0 for a fixed step
  bool locates_events = true;
};

RefinementLevel tightness_of(const Document& document) {
  const ConfigNode scenario(document.root, *document.schema);
  const ConfigNode integrator = scenario["integrator"];
  BuildContext reader;
  read_parameters_and_functions(reader, scenario);
  const double level = reader.number_or(integrator["tighten"], 0);
  return {&*std::ranges::find(methods(), integrator.form().name, &Method::name), level,
          std::ldexp(reader.number_or(integrator["rtol"], 0), -5 * static_cast<int>(level)),
          !integrator["locate_events"] || integrator["locate_events"].boolean()};
}

void set_option(Document& document, const std::string& name, const Json& value) {
  merge(document.root, Json::object({{"integrator", Json::object({{name, value}})}}), *document.schema,
        document.warnings);
}

Document tightened(Document document, double level) {
  document.root.erase("baseline");
  set_option(document, "tighten", Json(level));
  return document;
}

/// Evenly spaced, but off the round times at which a jump in one run and not yet in another is likely.
Json rows_to_compare(const OutputSchema& schema, double end) {
  const std::size_t count = std::clamp<std::size_t>(TableSample::max_cells / schema.columns.size(), 40, 500);
  Json times = Json::array();
  for (std::size_t k = 0; k < count; ++k) {
    const double fraction = (static_cast<double>(k) + 0.6180339887) / static_cast<double>(count);
    times.append(Json(schema.span.start + fraction * (end - schema.span.start)));
  }
  return Json::object({{"at", std::move(times)}});
}

/// A rerun has its own `output`, so it may have the final values of more elements.
void keep_common_results(std::vector<Result>& rerun, const std::vector<Result>& original) {
  std::vector<Result> common;
  for (Result& result : rerun) {
    if (common.size() < original.size() && result.name == original[common.size()].name)
      common.push_back(std::move(result));
  }
  rerun = std::move(common);
}

Verification not_verified(const std::string& reason) {
  return {.method = "Not verified: " + reason + ".", .warnings = {{"not_verified", reason}}};
}

class Verifier {
 public:
  Verifier(const Document& document, const Registry& registry, Execution& done)
      : document_(document),
        registry_(registry),
        done_(done),
        schema_(done.compiled().model->output_schema()),
        tightness_(tightness_of(document)),
        end_(schema_.columns.front().name == "t" ? done.run().time() : not_a_number) {}

  Verification verify(const StopRequest& must_stop) {
    if (!takes_steps()) {
      return {.method =
                  "Nothing to verify: this run has no integrator's step or tolerance to tighten. Rounding, and "
                  "the scatter of any random numbers, are not estimated."};
    }
    if (tightness_.method->takes_noise)
      return not_verified("with noise, another step gives another path; compare replications at two steps");
    if (tightness_.rtol > 0 && tightness_.rtol < 1e-14)
      return not_verified("an rtol below 1e-14 leaves no room to tighten it; raise it, or compare another method");

    run_concurrently(reruns_.size(), [&](std::size_t i) { rerun(reruns_.size() - 1 - i, must_stop); });
    for (const Results& results : reruns_) {
      if (!results.error.empty()) return not_verified("a tighter run failed: " + results.error);
    }
    found_ = {.was_made = true, .method = method(), .table = compare_tables(tables_)};
    warn_of_table();
    estimate_results();
    heed_defect();
    find_marginal_checks();
    return std::move(found_);
  }

 private:
  /// A model that takes none refuses the option, as it does any that it would ignore.
  bool takes_steps() const {
    if (tightness_.method->kind == Method::Kind::stepless) return false;
    try {
      const CompiledScenario compiled(tightened(document_, std::max(tightness_.level, 1.0)), registry_);
      return true;
    } catch (const InputError& error) {
      return std::ranges::count(error.diagnostics(), "integrator.tighten", &Diagnostic::path) == 0;
    }
  }

  void rerun(std::size_t i, const StopRequest& must_stop) {
    Document document = tightened(document_, tightness_.level + static_cast<double>(i));
    if (i + 1 == reruns_.size()) set_option(document, "check_defect", Json::boolean(true));
    if (std::isfinite(end_)) document.root.set("output", rows_to_compare(schema_, end_));
    try {
      const CompiledScenario compiled(document, registry_);
      Execution execution(compiled, {&tables_[i], nullptr}, {.stop = must_stop});
      // The event that ended the run may have been the work of its error alone.
      const TimeSpan& span = schema_.span;
      const double too_late = std::isinf(span.stop) && end_ > span.start ? end_ + 100 * (end_ - span.start) : infinity;
      run_to_end(execution, [&] { return must_stop() || execution.run().time() > too_late; });
      reruns_[i] = execution.results();
      keep_common_results(reruns_[i].values, done_.results().values);
      steps_[i] = execution.stats().steps;
      if (execution.state() == Execution::State::interrupted)
        reruns_[i].error = must_stop() ? "it was interrupted" : "it had not ended after 100 times as long";
    } catch (const Error& error) {
      reruns_[i].error = error.what();
    }
  }

  std::string method() const {
    return fmt::format("Compared with reruns at {}.{}",
                       tightness_.rtol > 0 ? "1/32 and 1/1024 of the tolerances" : "1/2 and 1/4 of the step",
                       tightness_.locates_events ? "" : " Events are not located, so their times may agree by chance.");
  }

  void warn_of_table() {
    const TableErrors& table = found_.table;
    const std::string remedy = tightness_.rtol > 0 ? "lower rtol and atol" : "shorten the step";
    if (table.wrong_from && !table.settles) {
      found_.warnings.push_back(
          {"does_not_settle",
           fmt::format("the solution cannot be trusted from t = {} s: tighter runs part from it, and from each other. "
                       "If the system is chaotic, only its statistics mean anything after that; if not, {}",
                       rounded_text(*table.wrong_from, 3), remedy)});
    } else if (table.wrong_from) {
      found_.warnings.push_back(
          {"inaccurate", fmt::format("the solution parts from that of tighter runs from t = {} s; {}",
                                     rounded_text(*table.wrong_from, 3), remedy)});
    }
    if (const std::string& reason = reruns_[2].stop_reason; reason != done_.results().stop_reason) {
      found_.warnings.push_back({"inaccurate", fmt::format("the run ends by {}, but a tighter one by {}; {}",
                                                           done_.results().stop_reason, reason, remedy)});
    }
  }

  RefinementTriple values_of(std::size_t i) const {
    const auto value_in = [&](const Results& results) {
      return i < results.values.size() ? results.values[i].value.value_or(not_a_number) : not_a_number;
    };
    return {value_in(done_.results()), value_in(reruns_[1]), value_in(reruns_[2])};
  }

  /// Where events and not tolerances set the steps, the runs agree more closely than any of them is right.
  double min_relative_error() const {
    const bool took_more_steps = 2 * steps_[2] > 3 * steps_[0];
    return std::max(took_more_steps ? 0 : tightness_.rtol / 1024, 4 * epsilon);
  }

  /// A count or a round time on which all agree is exact.
  double error_of(const RefinementTriple& values) const {
    const double error = error_of_first(values);
    if (error == 0 && parse_number(rounded_text(values[0])) == values[0]) return 0;
    return std::max(error, std::abs(values[0]) * min_relative_error());
  }

  void estimate_results() {
    // Three ends of a chaotic run may be close by chance, but not for long.
    std::unordered_map<std::string, double> late_errors;
    for (const ColumnError& column : found_.table.columns) {
      if (!found_.table.settles) late_errors["final." + column.name] = column.late_error;
    }
    const std::vector<Result>& results = done_.results().values;
    for (std::size_t i = 0; i < results.size(); ++i) {
      const RefinementTriple values = values_of(i);
      if (std::isnan(values[0]) && std::isnan(values[2])) continue;
      ErrorEstimate& estimate = found_.estimates.emplace_back(ErrorEstimate{results[i]});
      const auto late = late_errors.find(results[i].name);
      const double error = std::max(error_of(values), late != late_errors.end() ? late->second : 0);
      if (std::isnan(error)) continue;
      estimate.error = error;
      estimate.digits = digits_that_hold(values[0], error);
    }
  }

  /// The reruns share any defect of the solver, so their agreement proves nothing if they miss the equations.
  void heed_defect() {
    const std::vector<Warning>& warnings = reruns_.back().warnings;
    const auto defect = std::ranges::find(warnings, "defect", &Warning::code);
    if (defect == warnings.end()) return;
    found_.warnings.push_back({"defect", "in the tightest run, " + defect->message});
    for (ErrorEstimate& estimate : found_.estimates) estimate = {estimate.result};
  }

  void flag(const std::string& name, const std::string& why) {
    if (std::ranges::count(found_.marginal_checks, name) > 0) return;
    found_.marginal_checks.push_back(name);
    found_.warnings.push_back({"fragile_check", "the check on " + name + " " + why});
  }

  void find_marginal_checks() {
    for (const Expectation& expectation : done_.compiled().expectations) {
      const RefinementTriple values = values_of(expectation.result);
      const std::string& name = done_.results().values[expectation.result].name;
      const auto estimate =
          std::ranges::find_if(found_.estimates, [&](const ErrorEstimate& each) { return each.result.name == name; });
      const double error = estimate != found_.estimates.end() ? estimate->error.value_or(0) : 0;
      const double margin = expectation.margin(values[0]);
      if (error_of_first(values) > 0 && margin < error) {
        flag(name, fmt::format("has a margin of {}, and the result's error is about {}; widen the check, or tighten "
                               "the integrator",
                               rounded_text(margin, 2), rounded_text(error, 2)));
      }
    }
    // This also covers the checks that a study makes of each member.
    for (const Check& check : done_.results().checks) {
      const auto again = std::ranges::find(reruns_[2].checks, check.name, &Check::name);
      if (again != reruns_[2].checks.end() && again->passed != check.passed)
        flag(check.name, (check.passed ? "fails in a tighter run: " : "passes in a tighter run: ") + again->message);
    }
  }

  const Document& document_;
  const Registry& registry_;
  const Execution& done_;
  const OutputSchema& schema_;
  RefinementLevel tightness_;
  double end_;                     ///< NaN if the run is not one in time
  std::array<Results, 3> reruns_;  ///< the first repeats the run, for its rows
  std::array<std::uint64_t, 3> steps_{};
  std::array<TableSample, 3> tables_;
  Verification found_;
};

}  // namespace

Verification verify(const Document& document, const Registry& registry, Execution& done, const StopRequest& must_stop) {
  return Verifier(document, registry, done).verify(must_stop);
}

}  // namespace simrun::api
