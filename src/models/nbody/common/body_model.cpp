#include "models/nbody/common/body_model.hpp"

#include <algorithm>

#include "models/nbody/common/body_measures.hpp"
#include "models/nbody/common/figures.hpp"
#include "models/nbody/common/frames.hpp"

namespace simrun::models {
namespace {

constexpr std::size_t bodies_with_results = 100;

struct BodyModel final : Model {
  BodyModel(BuildContext& reader, const ConfigNode& scenario, std::shared_ptr<const World> given_world,
            BodyModelSpec given_spec)
      : world(std::move(given_world)),
        spec(std::move(given_spec)),
        columns(system_columns(*world, spec.columns)),
        measures(reader, scenario["measure"], *world, columns) {
    const std::vector<BodyColumn> each = columns_of_each_body(*world);
    for (std::size_t id = 0; id < std::min(world->bodies.size(), bodies_with_results); ++id) {
      for (std::size_t k = 1; k <= 2 * world->dimensions; ++k) columns.push_back(each[k].of_body(id));
    }
    reader.diagnostics.attempt(
        [&] { frames = read_frame_spec(reader, scenario["output"], *world, columns, spec.has_fixed_steps); });
    reader.diagnostics.attempt([&] { plotted = read_plotted_columns(scenario["plots"], *world, columns); });
    for (const BodyColumn& column : columns) {
      schema.columns.push_back(column.label);
      schema.results.push_back({"final." + column.label.name, column.label.term});
    }
    schema.results.insert(schema.results.end(), spec.results.begin(), spec.results.end());
    for (const Measure& measure : measures.measures) schema.results.push_back(measure.result);
    schema.table = frames.table.headings;
    schema.event_log = spec.event_log;
    schema.span = world->span;
  }

  const OutputSchema& output_schema() const override { return schema; }
  std::unique_ptr<Run> start(const RunSetup& setup) const override;
  void declare_figures(plot::FigureSet& figure_set) const override {
    declare_body_figures(*world, spec, plotted, figure_set);
  }

  std::shared_ptr<const World> world;
  BodyModelSpec spec;
  std::vector<BodyColumn> columns;  ///< those with one value at a time
  BodyMeasures measures;
  std::vector<BodyColumn> plotted;  ///< by the scenario's own plots
  FrameSpec frames;
  OutputSchema schema;
};

class BodyTrajectory final : public Trajectory {
 public:
  BodyTrajectory(const BodyModel& model, const RunSetup& setup, std::shared_ptr<const World> world,
                 const std::vector<BodyState>& start)
      : Trajectory(model.schema, setup.report),
        model_(model),
        world_(std::move(world)),
        motion_(model.spec.start(*world_, start, setup)),
        observables_(*world_, *motion_, start),
        readings_(model.measures, observables_) {
    measures_.add(model.measures.measures, model.measures.readings.size(), setup.parameters);
    const auto reader = [&](const FrameSpec& spec) {
      return std::make_unique<BodyFrameReader>(spec, *motion_, observables_);
    };
    if (setup.sinks.table != nullptr) tables_.add_table(model.frames.table, reader(model.frames), *setup.sinks.table);
    if (setup.sinks.trace == nullptr) return;
    trace_ = trace_spec(*world_, model.plotted, setup.sinks.is_played);
    tables_.add_trace(trace_.table, reader(trace_), *setup.sinks.trace);
  }

  bool advance(std::size_t max_steps) override {
    while (max_steps > 0 && !motion_->is_over()) {
      double wanted = next_output_time();
      // An event that is a rounding early belongs to the time that is wanted.
      if (std::isfinite(wanted)) wanted -= span_.direction() * 32 * epsilon * std::abs(wanted);
      max_steps -= std::min(max_steps, motion_->advance(wanted, max_steps));
      const BodySegment& segment = motion_->segment();
      pass_to_tables(segment);
      const double measured = measures_.next_time_of_interest();
      if (!span_.before(segment.end, measured) || same_output_time(measured, segment.end))
        readings_.pass(segment, measures_);
    }
    return !motion_->is_over();
  }

  double time() override { return motion_->segment().end; }

  std::vector<double> values() override {
    observables_.look_at(time());
    std::vector<double> now;
    now.reserve(model_.columns.size());
    for (const BodyColumn& column : model_.columns) now.push_back(observables_.read(column.reading));
    return now;
  }

 private:
  StateView now() override {
    // A run that ends early shows its bodies there.
    if (trace_.bodies_only_at) trace_.bodies_only_at = time();
    return readings_.at(time());
  }

  Stats stats() const override { return motion_->stats(); }

  void finalize(const StateView& /*last*/) override {
    report_.stop_reason = "stop_time";
    std::ranges::copy(motion_->results(), std::back_inserter(report_.results));
  }

  void pass_to_tables(const BodySegment& segment) {
    if (model_.spec.has_fixed_steps) return tables_.on_interval(segment.start, segment.end, true, false);
    // Minor jumps get frames at most a thousand times in a run.
    const bool is_shown =
        !segment.is_minor || segment.start == last_jump_ || tables_.table() == nullptr ||
        !(std::abs(segment.end - tables_.table()->last_time()) < 1e-3 * std::abs(span_.stop - span_.start));
    tables_.on_interval(segment.start, segment.end, is_shown, is_shown);
    if (!segment.ends_in_jump || segment.is_minor) return;
    last_jump_ = segment.end;
    tables_.on_jump({nullptr, segment.end});
  }

  const BodyModel& model_;
  std::shared_ptr<const World> world_;
  std::unique_ptr<BodyIntegrator> motion_;
  BodyObservables observables_;
  ReadingInterpolator readings_;
  FrameSpec trace_;
  double last_jump_ = not_a_number;
};

std::unique_ptr<Run> BodyModel::start(const RunSetup& setup) const {
  std::shared_ptr<const World> own = world;
  if (world->draws_masses()) {
    const auto copy = std::make_shared<World>(*world);
    copy->draw_masses(setup.key);
    own = copy;
  }
  return std::make_unique<BodyTrajectory>(*this, setup, own, own->start(setup.key));
}

}  // namespace

std::unique_ptr<Model> build_body_model(BuildContext& reader, const ConfigNode& scenario,
                                        std::shared_ptr<const World> world, BodyModelSpec spec) {
  return std::make_unique<BodyModel>(reader, scenario, std::move(world), std::move(spec));
}

}  // namespace simrun::models
