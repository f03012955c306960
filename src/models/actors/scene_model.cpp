#include "models/actors/scene_model.hpp"

#include <algorithm>
#include <utility>

#include "models/actors/figures.hpp"
#include "models/actors/report.hpp"
#include "models/actors/table.hpp"
#include "models/actors/timetable.hpp"

namespace simrun::actors {
namespace {

class SceneRun final : public Run {
 public:
  SceneRun(const SceneModel& model, const RunSetup& setup)
      : model_(model), scene_(model.scene), setup_(setup), stage_(scene_), timetable_(scene_), now_(scene_.start) {
    if (setup.sinks.table != nullptr) rows_.emplace(scene_, model.table, stage_, *setup.sinks.table);
  }

  bool advance(std::size_t most) override {
    if (!std::exchange(has_begun_, true)) {
      if (setup_.sinks.events != nullptr) events_ = event_rows(scene_, findings());
      record();
    }
    for (; most > 0 && now_ < scene_.end; --most) {
      now_ = timetable_.next();
      ++setup_.report.stats.steps;
      record();
    }
    return now_ < scene_.end;
  }

  double time() override { return now_; }

  std::vector<double> values() override {
    std::vector<double> all(model_.shape.columns.size());
    auto out = all.begin();
    for (std::size_t column = 0; column < scene_.first_actor_column(); ++column) *out++ = stage_.value(column, now_);
    while (out != all.end()) {
      for (std::size_t actor = 0; actor < scene_.actors.size(); ++actor) {
        const Pose& pose = stage_.pose(actor, now_);
        for (std::size_t k = 0; k < columns_of_actor; ++k) *out++ = column_of(pose, k);
      }
    }
    return all;
  }

  void finish(bool complete) override {
    Report& report = setup_.report;
    report.results = values();
    if (complete) {
      report.stop_reason = scene_.finish_time <= scene_.end ? "finished" : "stop_time";
      std::ranges::copy(result_values(scene_, findings()), std::back_inserter(report.results));
      if (!model_.measures.all().empty()) model_.measures.add_results(scene_, breaks(), setup_.parameters, report);
    }
    report.results.resize(model_.shape.results.size(), not_a_number);
    if (rows_) rows_->finish(now_);
    if (setup_.sinks.trace != nullptr) trace_scene(scene_, now_, breaks(), *setup_.sinks.trace);
  }

 private:
  void record() {
    if (rows_) rows_->reach(now_);
    for (; logged_ < events_.size() && events_[logged_][0] <= now_; ++logged_)
      setup_.sinks.events->row(events_[logged_]);
  }

  const std::vector<Findings>& findings() {
    while (findings_.size() < scene_.analyses.size())
      findings_.push_back(survey(scene_, scene_.analyses[findings_.size()]));
    return findings_;
  }

  /// The times inside the run at which a column may jump or turn sharply, in order.
  std::vector<double> breaks() {
    std::vector<double> times = scene_.joints;
    for (const Findings& found : findings()) {
      times.insert(times.end(), found.changes.begin(), found.changes.end());
      times.insert(times.end(), {found.lowest.time, found.highest.time});
      for (const Sample& approach : found.closest) times.push_back(approach.time);
    }
    std::erase_if(times, [&](double time) { return time <= scene_.start || time >= scene_.end; });
    std::ranges::sort(times);
    times.erase(std::ranges::unique(times).begin(), times.end());
    return times;
  }

  const SceneModel& model_;
  const Scene& scene_;
  RunSetup setup_;
  Stage stage_;
  Timetable timetable_;
  std::optional<TableRows> rows_;
  std::vector<Findings> findings_;
  std::vector<std::array<double, 3>> events_;
  std::size_t logged_ = 0;
  double now_;
  bool has_begun_ = false;
};

Outline columns_and_span(const Scene& scene) {
  Outline outline;
  outline.columns = columns_of(scene);
  outline.span = {scene.start, scene.end};
  return outline;
}

}  // namespace

SceneModel::SceneModel(Reader& reader, const Entry& scenario, Scene given)
    : scene(std::move(given)), shape(columns_and_span(scene)), measures(reader, scenario["measure"], shape) {
  reader.faults.attempt([&] { table = read_actor_table(reader, scenario["output"], scene, shape); });
  shape.table = table.headings;
  shape.event_log = event_headings(scene);
  for (const Named& column : shape.columns) shape.results.push_back({"final." + column.name, column.term});
  std::ranges::move(result_names(scene), std::back_inserter(shape.results));
  for (const Measure& measure : measures.all()) shape.results.push_back(measure.result);
}

std::unique_ptr<Run> SceneModel::start(const RunSetup& setup) const { return std::make_unique<SceneRun>(*this, setup); }

void SceneModel::illustrate(plot::Gallery& gallery) const { illustrate_scene(scene, gallery); }

}  // namespace simrun::actors
