#include "models/actors/scene_model.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "core/sorted_set.hpp"
#include "models/actors/analyses/report.hpp"
#include "models/actors/figures.hpp"
#include "models/actors/table.hpp"
#include "models/actors/tick_scheduler.hpp"

namespace simrun::models::actors {
namespace {

class SceneTrajectory final : public Trajectory {
 public:
  SceneTrajectory(const SceneModel& model, const RunSetup& setup)
      : Trajectory(model.schema, setup.report),
        model_(model),
        scene_(model.scene),
        sinks_(setup.sinks),
        evaluator_(scene_),
        scheduler_(scene_),
        now_(scene_.start) {
    measures_.add(model.measures.all(), model.measures.state_count(), setup.parameters);
    // A cell is empty only while an actor is absent, which needs no warning.
    if (sinks_.table != nullptr)
      tables_.add_table(model.table, make_frame_reader(scene_, model.table, scene_.actors.size(), &partial_),
                        *sinks_.table, [](std::size_t, const StateView&) {});
    if (sinks_.table != nullptr && scene_.has_own_waypoint_rows && !model.table.every && !model.table.at)
      leg_starts_.emplace(scene_);
  }

  bool advance(std::size_t max_steps) override {
    if (!std::exchange(has_begun_, true)) begin();
    for (; max_steps > 0 && now_ < scene_.end; --max_steps) {
      const double start = std::exchange(now_, scheduler_.next());
      ++steps_;
      tables_.on_interval(start, now_, true, false);
      if (leg_starts_ && scheduler_.is_between_ticks()) partial_ = leg_starts_->between(start, now_);
      log_events();
    }
    if (now_ < scene_.end) return true;
    // The measures have segments of their own, so that they do not depend on the steps.
    if (measures_.size() > 0) model_.measures.pass(scene_, breaks(), measures_);
    return false;
  }

  double time() override { return now_; }

  std::vector<double> values() override {
    std::vector<double> all(model_.schema.columns.size());
    auto out = all.begin();
    for (std::size_t column = 0; column < scene_.first_actor_column(); ++column)
      *out++ = evaluator_.value(column, now_);
    while (out != all.end()) {
      for (std::size_t actor = 0; actor < scene_.actors.size(); ++actor) {
        const ActorPose& pose = evaluator_.pose(actor, now_);
        for (std::size_t k = 0; k < columns_of_actor; ++k) *out++ = column_of(pose, k);
      }
    }
    return all;
  }

 private:
  StateView now() override { return model_.measures.at(evaluator_, now_, state_); }

  Stats stats() const override {
    Stats stats;
    stats.steps = steps_;
    return stats;
  }

  void finalize(const StateView& /*last*/) override {
    report_.stop_reason = scene_.finish_time <= scene_.end ? "finished" : "stop_time";
    std::ranges::copy(result_values(scene_, analysis_results()), std::back_inserter(report_.results));
    std::ranges::move(presence_warnings(scene_, analysis_results()), std::back_inserter(report_.warnings));
  }

  void begin() {
    if (sinks_.trace != nullptr) {
      trace_ = model_.trace;
      trace_.at = trace_times(scene_, breaks());
      tables_.add_trace(trace_, make_frame_reader(scene_, trace_, actors_drawn(scene_)), *sinks_.trace);
    }
    if (sinks_.events != nullptr) events_ = event_rows(scene_, analysis_results());
    log_events();
  }

  void log_events() {
    for (; logged_ < events_.size() && events_[logged_][0] <= now_; ++logged_) sinks_.events->row(events_[logged_]);
  }

  const std::vector<AnalysisResult>& analysis_results() {
    while (analysis_results_.size() < scene_.analyses.size())
      analysis_results_.push_back(search_analysis(scene_, scene_.analyses[analysis_results_.size()]));
    return analysis_results_;
  }

  /// The times inside the run at which a column may jump or turn sharply, in order.
  std::vector<double> breaks() {
    std::vector<double> times = scene_.breakpoints;
    for (const AnalysisResult& found : analysis_results()) {
      times.insert(times.end(), found.changes.begin(), found.changes.end());
      times.insert(times.end(), {found.lowest.time, found.highest.time});
      for (const MetricSample& approach : found.closest) times.push_back(approach.time);
    }
    std::erase_if(times, [&](double time) { return !(time > scene_.start && time < scene_.end); });
    sort_and_drop_repeats(times);
    return times;
  }

  const SceneModel& model_;
  const Scene& scene_;
  Sinks sinks_;
  SceneEvaluator evaluator_;
  TickScheduler scheduler_;
  std::optional<LegStarts> leg_starts_;  ///< if the table has partial frames
  PartialFrame partial_;
  OutputSpec trace_;
  std::vector<double> state_;
  std::vector<AnalysisResult> analysis_results_;
  std::vector<EventRow> events_;
  std::size_t logged_ = 0;
  std::uint64_t steps_ = 0;
  double now_;
  bool has_begun_ = false;
};

OutputSchema columns_and_span(const Scene& scene) {
  OutputSchema schema;
  schema.columns = columns_of(scene);
  schema.span = {scene.start, scene.end};
  return schema;
}

}  // namespace

SceneModel::SceneModel(BuildContext& reader, const ConfigNode& scenario, Scene given)
    : scene(std::move(given)), schema(columns_and_span(scene)), measures(reader, scenario["measure"], schema) {
  reader.diagnostics.attempt([&] { table = read_actor_table(reader, scenario["output"], scene, schema); });
  schema.table = table.headings;
  reader.diagnostics.attempt([&] { trace = scene_trace_spec(scenario["plots"], scene, schema); });
  schema.event_log = event_headings(scene);
  for (const OutputVariable& column : schema.columns) schema.results.push_back({"final." + column.name, column.term});
  std::ranges::move(result_names(scene), std::back_inserter(schema.results));
  for (const Measure& measure : measures.all()) schema.results.push_back(measure.result);
}

std::unique_ptr<Run> SceneModel::start(const RunSetup& setup) const {
  return std::make_unique<SceneTrajectory>(*this, setup);
}

void SceneModel::declare_figures(plot::FigureSet& figure_set) const { declare_scene_figures(scene, trace, figure_set); }

}  // namespace simrun::models::actors
