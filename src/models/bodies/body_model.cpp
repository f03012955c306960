#include "models/bodies/body_model.hpp"

#include <algorithm>

#include "models/bodies/body_measures.hpp"
#include "models/bodies/figures.hpp"
#include "models/bodies/frames.hpp"

namespace simrun {
namespace {

constexpr std::size_t bodies_with_results = 100;

struct BodyModel final : Model {
  BodyModel(Reader& reader, const Entry& scenario, std::shared_ptr<const World> given_world, Mechanics given_mechanics)
      : world(std::move(given_world)),
        mechanics(std::move(given_mechanics)),
        columns(system_columns(*world, mechanics.columns)),
        measures(reader, scenario["measure"], *world, columns) {
    const std::vector<BodyColumn> each = columns_of_each_body(*world);
    for (std::size_t id = 0; id < std::min(world->bodies.size(), bodies_with_results); ++id) {
      for (std::size_t k = 1; k <= 2 * world->dimensions; ++k) columns.push_back(each[k].of_body(id));
    }
    reader.faults.attempt(
        [&] { frames = read_frame_plan(reader, scenario["output"], *world, columns, mechanics.has_fixed_steps); });
    for (const BodyColumn& column : columns) {
      shape.columns.push_back(column.label);
      shape.results.push_back({"final." + column.label.name, column.label.term});
    }
    shape.results.insert(shape.results.end(), mechanics.results.begin(), mechanics.results.end());
    for (const Measure& measure : measures.measures) shape.results.push_back(measure.result);
    shape.table = frames.table.headings;
    shape.event_log = mechanics.event_log;
    shape.span = world->span;
  }

  const Outline& outline() const override { return shape; }
  std::unique_ptr<Run> start(const RunSetup& setup) const override;
  void illustrate(plot::Gallery& gallery) const override { illustrate_bodies(*world, mechanics, gallery); }

  std::shared_ptr<const World> world;
  Mechanics mechanics;
  std::vector<BodyColumn> columns;  ///< those with one value at a time
  BodyMeasures measures;
  FramePlan frames;
  Outline shape;
};

/// Drives a motion, and hands what it does to the table and the measures.
class BodyRun final : public Run {
 public:
  BodyRun(const BodyModel& model, const RunSetup& setup, const std::vector<BodyState>& start)
      : model_(model),
        span_(model.world->span),
        report_(setup.report),
        motion_(model.mechanics.start(*model.world, start, setup)),
        probe_(*model.world, *motion_, start),
        meters_(model.measures, span_, setup.parameters, probe_) {
    if (setup.sinks.table != nullptr) writers_.emplace_back(model.frames, span_, probe_, *setup.sinks.table);
    if (setup.sinks.trace == nullptr) return;
    trace_ = plan_trace(*model.world);
    writers_.emplace_back(trace_, span_, probe_, *setup.sinks.trace);
  }

  bool advance(std::size_t most) override {
    while (most > 0 && !motion_->is_over()) {
      double wanted = meters_.next_time_of_interest();
      for (const FrameWriter& frames : writers_) wanted = span_.earlier(wanted, frames.next_time_of_interest());
      // An event that is a rounding early belongs to the time that is wanted.
      if (std::isfinite(wanted)) wanted -= span_.direction() * 32 * epsilon * std::abs(wanted);
      most -= std::min(most, motion_->advance(wanted, most));
      write_frames([&](FrameWriter& frames) { frames.on_stretch(motion_->stretch()); });
      meters_.on_stretch(motion_->stretch());
    }
    if (!motion_->is_over()) return true;
    write_last_frame();
    return false;
  }

  double time() override { return motion_->stretch().end; }

  std::vector<double> values() override {
    probe_.look_at(time());
    std::vector<double> now;
    now.reserve(model_.columns.size());
    for (const BodyColumn& column : model_.columns) now.push_back(probe_.read(column.reading));
    return now;
  }

  void finish(bool complete) override {
    report_.stats = motion_->stats();
    report_.results = values();
    if (complete) {
      report_.stop_reason = "stop_time";
      std::ranges::copy(motion_->results(), std::back_inserter(report_.results));
      meters_.conclude(time(), report_);
    }
    report_.results.resize(model_.shape.results.size(), not_a_number);
    try {
      write_last_frame();
    } catch (const Error& error) {
      // A run that has failed already may have no last frame to give.
      if (error.kind() != Error::Kind::failed) throw;
    }
  }

 private:
  /// After a frame that could not be finished, no more are written.
  template <class Write>
  void write_frames(const Write& write) {
    if (frames_are_closed_) return;
    frames_are_closed_ = true;
    std::ranges::for_each(writers_, write);
    frames_are_closed_ = false;
  }

  void write_last_frame() {
    write_frames([&](FrameWriter& frames) { frames.on_end(time()); });
    frames_are_closed_ = true;
  }

  const BodyModel& model_;
  TimeSpan span_;
  Report& report_;
  std::unique_ptr<Motion> motion_;
  Probe probe_;
  BodyMeters meters_;
  FramePlan trace_;
  std::vector<FrameWriter> writers_;
  bool frames_are_closed_ = false;
};

std::unique_ptr<Run> BodyModel::start(const RunSetup& setup) const {
  return std::make_unique<BodyRun>(*this, setup, world->start(setup.key));
}

}  // namespace

std::unique_ptr<Model> build_body_model(Reader& reader, const Entry& scenario, std::shared_ptr<const World> world,
                                        Mechanics mechanics) {
  return std::make_unique<BodyModel>(reader, scenario, std::move(world), std::move(mechanics));
}

}  // namespace simrun
