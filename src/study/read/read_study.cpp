#include "study/read/read_study.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "core/text.hpp"
#include "ode/methods.hpp"
#include "sim/graph/graph_model.hpp"
#include "study/designs/designs.hpp"
#include "study/designs/sensitivity.hpp"
#include "study/evaluators/nested.hpp"
#include "study/evaluators/single_run_evaluator.hpp"
#include "study/execution/ensemble.hpp"
#include "study/read/scenario_split.hpp"
#include "study/search/iterative_study.hpp"

namespace simrun::study {
namespace {

FieldSchemas study_keys() {
  return FieldSchemas{sweep_field(), variants_field()} + replication_fields() +
         FieldSchemas{sobol_indices_field(),
                      convergence_field(),
                      sensitivity_field(),
                      optimize_field(),
                      fit_field(),
                      field::choice("table", {"members", "trajectories", "bands"},
                                    "A row for each member, by default; all their tables in one; or the mean and the "
                                    "percentiles at each time.")};
}

void check_combination(const ConfigNode& study) {
  const auto refuse_pair = [&](const char* key, std::initializer_list<const char*> others) {
    for (const char* other : others) {
      if (study[key] && study[other]) study[key].fail("does not go with " + quote(other) + "; remove one of them");
    }
  };
  refuse_pair("sobol_indices", {"convergence", "fit"});
  refuse_pair("optimize", {"sweep", "variants", "convergence", "sensitivity", "fit", "table", "precision"});
  refuse_pair("fit", {"sweep", "variants", "convergence", "sensitivity", "replications", "table"});
  for (const char* key : {"sample", "sampling", "precision"}) {
    const bool is_of_indices = study["sobol_indices"] && std::string_view(key) != "precision";
    if (study[key] && !study["replications"] && !is_of_indices)
      study[key].fail(R"(needs a count of runs; add "replications": 100)");
  }
  if (study.json().keys().size() == (study["table"] ? 1U : 0U))
    study.fail("needs one of sweep, variants, replications, sobol_indices, convergence, sensitivity, optimize and fit");
}

/// What a scenario may leave to its study.
std::vector<Setting> openings(const ConfigNode& study) {
  if (study["fit"]) return {{"time.stop", Json(1.0)}};
  return initial_overrides_of(study["sweep"]);
}

/// The results NAME.missing that `expect` does not check, though it checks a statistic of NAME.
std::vector<std::size_t> unchecked_gaps(const ConfigNode& expect, const std::vector<OutputVariable>& results) {
  std::vector<std::size_t> gaps;
  for (const ConfigNode& check : expect.items()) {
    const std::string name = check.key().substr(0, check.key().rfind('.')) + ".missing";
    const auto index =
        static_cast<std::size_t>(std::ranges::find(results, name, &OutputVariable::name) - results.begin());
    const bool is_statistic =
        index < results.size() && std::ranges::count(results, check.key(), &OutputVariable::name) > 0;
    if (is_statistic && !expect.has(name) && std::ranges::count(gaps, index) == 0) gaps.push_back(index);
  }
  return gaps;
}

/// Arrays stay whole where there is no more than one design, which takes the same statistics of each result, and where
/// nothing draws the table or gives an element a unit.
ArrayOutput arrays_of_members(const BuildContext& reader, const ConfigNode& scenario) {
  const ConfigNode study = scenario["study"];
  const auto is_in_study = [&](const char* key) { return study[key].given(); };
  const auto is_of_element = [](const ConfigNode& unit) {
    return unit.key().starts_with("final.") && unit.key().ends_with(']');
  };
  const bool needs_names =
      std::ranges::any_of(std::array{"variants", "convergence", "sobol_indices", "optimize", "fit"}, is_in_study) ||
      (study["sweep"] && study["replications"]) || scenario["plots"].given() ||
      std::ranges::any_of(scenario["output"]["units"].items(), is_of_element);
  return reader.may_keep_arrays_whole && !needs_names ? ArrayOutput::whole : ArrayOutput::by_element;
}

/// Reads the parts of a study, and puts each inside the one before.
class StudyReader {
 public:
  StudyReader(BuildContext& reader, const Document& document, const Registry& registry)
      : reader_(reader),
        document_(document),
        registry_(registry),
        scenario_(document.root, registry.schema),
        study_(scenario_["study"]),
        arrays_(arrays_of_members(reader, scenario_)),
        build_context_(reader, bare_run(document), registry, openings(study_), arrays_) {}

  void read(CompiledScenario& compiled) {
    read_parts();
    reader_.diagnostics.throw_if_any();
    const ScenarioSplit split(document_, scenario_, build_context_, !search_);
    name_factors_apart();
    const bool keeps_rows = study_["table"] && study_["table"].text() != "members";
    make_model_cache(split, keeps_rows);
    const CompiledScenario& sample = model_cache_->last_discovered();
    if (keeps_rows && (designs_.size() != 1 || sensitivity_))
      study_["table"].fail("needs each member to be one run; to see the runs inside a member, use --member");

    auto runs = std::make_unique<SingleRunEvaluator>(*model_cache_, sample, keeps_rows);
    runs->key_results = choose_headlines(runs->results, document_.root, sample.model->output_schema().key_results);
    std::unique_ptr<Study> model =
        search_ ? make_search(std::move(runs), split) : make_ensemble(std::move(runs), split);
    lay_out_table(*model, split, sample);
    compiled.results = model->output_schema().results;
    for (const ConfigNode& check : split.study_checks) {
      if (std::ranges::count(of_members_, check.key()) > 0) continue;
      reader_.diagnostics.attempt(
          [&] { compiled.expectations.push_back(read_expectation(reader_, check, compiled.results)); });
    }
    compiled.model = std::move(model);
    reader_.values_read.clear();
  }

 private:
  void read_parts() {
    const auto add = [&](const char* key, const ConfigNode& entry, const auto& read_design) {
      if (study_[key]) reader_.diagnostics.attempt([&] { designs_.push_back(read_design(build_context_, entry)); });
    };
    if (study_["variants"] && study_["sweep"]) {
      add("sweep", study_, read_swept_variants);
    } else {
      add("sweep", study_["sweep"], read_sweep);
      add("variants", study_["variants"], read_variants);
    }
    if (study_["optimize"])
      reader_.diagnostics.attempt([&] { search_ = read_optimize(build_context_, study_["optimize"]); });
    if (study_["fit"]) reader_.diagnostics.attempt([&] { search_ = read_fit(build_context_, study_["fit"]); });
    add("convergence", study_["convergence"], read_convergence);
    add("sobol_indices", study_, read_sobol_indices);
    add("replications", study_, read_replications);
    if (study_["sensitivity"]) reader_.diagnostics.attempt([&] { sensitivity_.emplace(build_context_, scenario_); });
  }

  /// A path such as `speed` may also be the name of a column or a result.
  void name_factors_apart() {
    const CompiledScenario& compiled = build_context_.compiled();
    for (Factor& factor : build_context_.factors) {
      // Every id of an SBML model is both a path and a column, so there only those of the table count.
      const OutputSchema& schema = compiled.model->output_schema();
      const bool is_column = factor.path.starts_with("model.values.")
                                 ? std::ranges::count(schema.table, factor.name, &ColumnInfo::name) > 0
                                 : std::ranges::count(schema.columns, factor.name, &OutputVariable::name) > 0;
      const bool clashes = std::ranges::count(compiled.results, factor.name, &OutputVariable::name) > 0 || is_column ||
                           factor.name == "reason" || factor.name == "warnings";
      if (clashes) factor.name = factor.path;
    }
  }

  void make_model_cache(const ScenarioSplit& split, bool keeps_rows) {
    model_cache_ = std::make_unique<ModelCache>(search_ ? search_->trial_scenario(split.for_runs) : split.for_runs,
                                                registry_, build_context_.factors);
    if (sensitivity_) sensitivity_->ask_for_handles(*model_cache_);
    if (!search_ && !sensitivity_ && !study_["convergence"] && !keeps_rows) model_cache_->expect_plain_runs();
    if (arrays_ == ArrayOutput::whole) model_cache_->allow_whole_arrays();
    discover_outputs();
    const auto is_array = [](const ColumnInfo& heading) { return heading.elements != nullptr; };
    if (!model_cache_->has_mixed_arrays() && !(keeps_rows && std::ranges::any_of(model_cache_->columns(), is_array)))
      return;
    arrays_ = ArrayOutput::by_element;
    make_model_cache(split, keeps_rows);
  }

  /// Each design's samples are taken at the first good point of those around it.
  void discover_outputs() {
    std::vector<double> origin = model_cache_->origin();
    if (search_) {
      for (const Variable& variable : search_->variables) origin[variable.factor] = variable.start;
      for (const auto& [factor, value] : search_->fixed) origin[factor] = value;
    }
    for (const auto& design : designs_) {
      const std::vector<ProbePoint> samples = design->samples(origin, *model_cache_);
      const bool halves_steps = study_["convergence"] && design->keys.front() != "replications";
      origin = probe_designs(samples, halves_steps);
    }
    look_at(origin);
  }

  std::vector<double> probe_designs(const std::vector<ProbePoint>& samples, bool halves_steps) {
    std::vector<double> first_good;
    std::vector<Diagnostic> first_diagnostics;
    for (const ProbePoint& sample : samples) {
      try {
        const CompiledScenario& compiled = look_at(sample.point);
        if (halves_steps) require_step(compiled);
        if (first_good.empty()) first_good = sample.point;
      } catch (const InputError& error) {
        if (sample.must_be_valid) throw;
        if (first_diagnostics.empty()) first_diagnostics = error.diagnostics();
      }
    }
    if (first_good.empty()) throw InputError(first_diagnostics);
    return first_good;
  }

  const CompiledScenario& look_at(Point point) {
    const CompiledScenario& compiled = model_cache_->discover_outputs(point);
    for (const InputWarning& warning : compiled.warnings) {
      if (warning.code == "bare_number" && !is_redundant(warning)) reader_.warnings.push_back(warning);
    }
    for (const std::string& note : compiled.notes) {
      if (std::ranges::count(reader_.notes, note) == 0) reader_.notes.push_back(note);
    }
    for (const std::string& file : compiled.input_files) {
      if (std::ranges::count(document_.files, file) + std::ranges::count(reader_.data_files, file) == 0)
        reader_.data_files.push_back(file);
    }
    return compiled;
  }

  /// True if the field has a warning already, or if the warning is about a value that the study itself put there.
  bool is_redundant(const InputWarning& warning) const {
    const bool is_varied = std::ranges::count(build_context_.factors, warning.path, &Factor::path) > 0;
    return (is_varied && warning.is_about_override) ||
           std::ranges::count(reader_.warnings, warning.path, &InputWarning::path) > 0;
  }

  void require_step(const CompiledScenario& compiled) const {
    const auto* equations = dynamic_cast<const GraphModel*>(compiled.model.get());
    const bool has_noise =
        equations != nullptr && equations->integration && equations->integration->settings.method->takes_noise;
    if (has_noise && !study_["replications"])
      study_["convergence"].fail(
          "would compare different paths, since each step draws other noise; add 'replications' to compare their "
          "means");
    if (equations != nullptr && equations->integration && equations->integration->settings.step > 0) {
      const auto& settings = equations->integration->settings;
      const TimeSpan& span = compiled.model->output_schema().span;
      const ConfigNode halvings = study_["convergence"]["halvings"];
      const double steps =
          std::ldexp(std::abs(span.stop - span.start) / settings.step, static_cast<int>(reader_.number(halvings)));
      if (std::isfinite(steps) && steps > settings.max_steps)
        halvings.fail("makes the last run take " + rounded_text(steps, 3) + " steps, and max_steps is " +
                      rounded_text(settings.max_steps) + "; halve fewer times, or raise integrator.max_steps");
    }
    if (std::ranges::count(compiled.values, "integrator.step", &FieldValue::path) > 0) return;
    study_["convergence"].fail(
        R"(halves a fixed step, and this run has none; use an integrator such as {"method": "rk4", "step": 0.1}, )"
        "or --verify for an adaptive one");
  }

  /// Puts the designs from `first` on inside each other, around the evaluator.
  std::unique_ptr<MemberEvaluator> nest(std::unique_ptr<MemberEvaluator> evaluator, std::size_t first) {
    for (; designs_.size() > first; designs_.pop_back()) {
      if (study_["variants"] && designs_.back()->keys.front() == "replications")
        evaluator = paired(std::move(evaluator), designs_.front()->factors.front());
      designs_.back()->bind(reader_, *evaluator, true);
      evaluator = nested(std::move(designs_.back()), std::move(evaluator), *model_cache_);
    }
    return evaluator;
  }

  std::unique_ptr<Study> make_search(std::unique_ptr<SingleRunEvaluator> runs, const ScenarioSplit& split) {
    Document whole = split.for_runs;
    whole.root.set("study", study_.json());
    const SingleRunEvaluator* plain = designs_.empty() ? runs.get() : nullptr;
    std::unique_ptr<MemberEvaluator> evaluator = nest(std::move(runs), 0);
    for (const ConfigNode& check : split.study_checks) {
      if (std::ranges::count(evaluator->results, check.key(), &OutputVariable::name) > 0)
        whole.root.find("expect")->set(check.key(), check.json());
    }
    return search_->make(reader_, std::move(model_cache_), std::move(evaluator), plain, whole);
  }

  std::unique_ptr<Study> make_ensemble(std::unique_ptr<SingleRunEvaluator> runs, const ScenarioSplit& split) {
    std::unique_ptr<MemberEvaluator> evaluator;
    if (sensitivity_) {
      evaluator = sensitivity_->around(std::move(runs), *model_cache_);
    } else {
      evaluator = std::move(runs);
    }
    if (designs_.empty()) designs_.push_back(lone_member());
    evaluator = nest(std::move(evaluator), 1);
    designs_.front()->bind(reader_, *evaluator, false);
    auto ensemble =
        std::make_unique<Ensemble>(std::move(model_cache_), std::move(evaluator), std::move(designs_.front()));
    read_member_checks(*ensemble, split);
    ensemble->keep_arrays(scenario_["output"]["results"]);
    ensemble->gaps_of_study = unchecked_gaps(scenario_["expect"], ensemble->output_schema().results);
    ensemble->gaps_of_members = unchecked_gaps(scenario_["expect"], ensemble->evaluator().results);
    return ensemble;
  }

  void read_member_checks(Ensemble& ensemble, const ScenarioSplit& split) {
    ensemble.for_members = split.for_runs;
    Json& root = ensemble.for_members.root;
    root.set("study", study_.json());
    for (const ConfigNode& check : split.run_checks) ensemble.checked.push_back(check.key());
    const std::vector<OutputVariable>& results = ensemble.evaluator().results;
    for (const ConfigNode& check : split.study_checks) {
      const bool is_of_whole =
          std::ranges::count(ensemble.output_schema().results, check.key(), &OutputVariable::name) > 0;
      if (is_of_whole || std::ranges::count(results, check.key(), &OutputVariable::name) == 0) continue;
      of_members_.push_back(check.key());
      ensemble.checked.push_back(check.key());
      reader_.diagnostics.attempt([&] { ensemble.expectations.push_back(read_expectation(reader_, check, results)); });
      const bool is_only_in_study = check.key() == "replications" || check.key().find(".change.") != std::string::npos;
      if (!is_only_in_study) root.find("expect")->set(check.key(), check.json());
    }
  }

  void lay_out_table(Study& model, const ScenarioSplit& split, const CompiledScenario& sample) {
    TableLayout layout = model.table();
    for (const char* name : {"variant", "warnings", "reason"}) {
      if (std::ranges::count(layout.all, name, &ColumnInfo::name) > 1)
        scenario_["measure"][name].fail(quote(name) + " is a column of the study's table; choose another name");
    }
    const std::string kind = study_["table"] ? study_["table"].text() : "members";
    if (kind != "members" && !split.study_columns.empty())
      split.study_columns.front().fail("is a column of the table of members, and study.table asks for " + kind);
    // A unit for a result that the table does not show is only for people.
    std::vector<ConfigNode> units;
    layout.choose(split.study_columns, {});
    std::ranges::copy_if(split.study_units, std::back_inserter(units), [&](const ConfigNode& unit) {
      return std::ranges::count(layout.headings, unit.key(), &ColumnInfo::name) > 0 ||
             !names_a_result(unit.key(), model.output_schema().results);
    });
    layout.choose(split.study_columns, units);
    if (kind == "members" && split.study_columns.empty()) layout.join_elements(model.evaluator().whole_arrays);
    if (kind == "trajectories") layout.use_trajectories(model.model_cache().columns());
    if (kind == "bands") layout.use_bands(model.model_cache().columns(), band_grid(sample));
    model.set_table(std::move(layout));
  }

  BandGrid band_grid(const CompiledScenario& sample) const {
    const OutputSchema& schema = sample.model->output_schema();
    const ConfigNode output = scenario_["output"];
    if (!output["every"] && !output["at"] && schema.columns.front().name != "n")
      study_["table"].fail(R"(needs rows at the same times in every member; add "output": {"every": ...})");
    if (std::ranges::any_of(schema.table, [](const ColumnInfo& heading) { return !heading.labels.empty(); }))
      study_["table"].fail("cannot average a column of text; choose trajectories");
    const ConfigNode unit = output["units"][schema.columns.front().name];
    const auto in_table = [&](double time) { return unit ? read_unit(unit).from_si(time) : time; };
    BandGrid grid{{in_table(schema.span.start), in_table(schema.span.stop)}};
    if (output["every"]) grid.every.emplace(grid.span.start, in_table(reader_.number(output["every"])));
    return grid;
  }

  BuildContext& reader_;
  const Document& document_;
  const Registry& registry_;
  ConfigNode scenario_;
  ConfigNode study_;
  ArrayOutput arrays_;
  StudyBuildContext build_context_;
  std::vector<std::unique_ptr<Design>> designs_;  ///< the outermost first
  std::optional<SensitivitySpec> sensitivity_;
  std::unique_ptr<SearchSpec> search_;
  std::unique_ptr<ModelCache> model_cache_;
  std::vector<std::string> of_members_;  ///< the keys of `expect` that are checked on each member's row
};

void read_study(BuildContext& reader, const Document& document, const Registry& registry, CompiledScenario& compiled) {
  // The members' scenarios would repeat any input error that has been found so far.
  if (!reader.diagnostics.empty()) return;
  check_combination(ConfigNode(document.root, registry.schema)["study"]);
  try {
    StudyReader(reader, document, registry).read(compiled);
  } catch (const InputError&) {
    if (reader.diagnostics.empty()) throw;
  }
}

}  // namespace

StudyType study_type() { return {field::object("study", study_keys, "Many runs in place of one."), read_study}; }

}  // namespace simrun::study
