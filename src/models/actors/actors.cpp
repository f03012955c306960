#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"
#include "models/actors/routes/route_builder.hpp"
#include "models/actors/scene_model.hpp"
#include "ode/methods.hpp"
#include "sim/integrator_options.hpp"
#include "sim/model.hpp"

namespace simrun::models {
namespace actors {
namespace {

FieldSchemas model_keys() {
  return {actors_field(), analyses_field(),
          field::choice("frame", {"globe", "local"},
                        "Whether places are latitude, longitude and altitude, or x (east), y (north) and z (up).")
              .with_default("globe"),
          field::choice("waypoint_rows", {"all", "own"},
                        "Which actors have a row when one is at a waypoint between steps: all, or only that one.")
              .with_default("all")};
}

TimeSpan read_span(BuildContext& reader, const ConfigNode& time) {
  const TimeSpan span{reader.number_or(time["start"], 0), reader.number_or(time["stop"], infinity)};
  if (span.stop < span.start) time["stop"].fail("is before time.start, and this model runs only forward");
  return span;
}

/// Actors and analyses share one set of names, because both head results.
class TakenNames {
 public:
  void claim(const ConfigNode& owner) {
    const ConfigNode entry = owner["name"];
    check_user_name(entry.text(), entry);
    const auto [taken, is_new] = owners_.try_emplace(entry.text(), owner.path());
    if (is_new) return;
    entry.fail(
        fmt::format("the name {} is repeated: {} has it too; choose another", quote(entry.text()), taken->second));
  }

 private:
  std::unordered_map<std::string, std::string> owners_;
};

void check_column_name(const BuildContext& reader, const ConfigNode& entry, ReferenceFrame frame) {
  const std::string& name = entry.text();
  if (name == "actor" || std::ranges::count(actor_column_names(frame), name) > 0)
    entry.fail(quote(name) + " is already a column; choose another name");
  if (name == "finish_time" || reader.parameters.has(name))
    entry.fail(fmt::format("{} is already a {}; choose another name", quote(name),
                           name == "finish_time" ? "result" : "parameter"));
}

bool keeps_to_the_ground(const Actor& actor) {
  return std::ranges::all_of(actor.legs, [](const RouteLeg& leg) { return leg.from[2] <= 0; });
}

void read_analyses(BuildContext& reader, const ConfigNode& list, TakenNames& names, Scene& scene) {
  std::unordered_map<std::string, std::size_t> positions;
  for (std::size_t i = 0; i < scene.actors.size(); ++i) positions.try_emplace(scene.actors[i].name, i);
  for (const ConfigNode& entry : list.items()) {
    reader.diagnostics.attempt([&] {
      PairAnalysis& analysis = scene.analyses.emplace_back(PairAnalysis{entry["name"].text()});
      read_analysis(reader, entry, scene.frame, positions, analysis);
      names.claim(entry);
      check_column_name(reader, entry["name"], scene.frame);
      if (analysis.metric == sight_margin && keeps_to_the_ground(scene.actors[analysis.first]) &&
          keeps_to_the_ground(scene.actors[analysis.second]))
        reader.warn("no_height", entry,
                    "neither actor is ever above the ellipsoid, so it hides them however near they are; give the "
                    "height of an eye or an antenna as the altitude");
    });
  }
}

void set_times(Scene& scene, const TimeSpan& span) {
  scene.start = span.start;
  scene.finish_time = -infinity;
  for (const Actor& actor : scene.actors) {
    if (!actor.legs.empty()) scene.finish_time = std::max(scene.finish_time, actor.finish_time());
  }
  const bool finishes = scene.finish_time <= span.stop || same_instant(scene.finish_time, span.stop);
  scene.end = finishes ? std::max(scene.finish_time, span.start) : span.stop;
  for (const Actor& actor : scene.actors) {
    for (const RouteLeg& leg : actor.legs) {
      if (leg.start > scene.start && leg.start < scene.end) scene.breakpoints.push_back(leg.start);
    }
    if (actor.appears > scene.start && actor.appears < scene.end) scene.breakpoints.push_back(actor.appears);
  }
  std::ranges::sort(scene.breakpoints);
  scene.breakpoints.erase(std::ranges::unique(scene.breakpoints).begin(), scene.breakpoints.end());
}

std::unique_ptr<Model> read(BuildContext& reader, const ConfigNode& scenario) {
  const ConfigNode model = scenario["model"];
  TimeSpan span;
  reader.diagnostics.attempt([&] { span = read_span(reader, scenario["time"]); });
  reader.diagnostics.attempt([&] {
    if (scenario["integrator"].form().name != "auto")
      scenario["integrator"].fail("actors move in closed form, each with its own 'step'; remove the integrator");
    refuse_integrator(scenario["integrator"], "actors");
  });

  Scene scene;
  scene.frame = model["frame"].text() == "local" ? ReferenceFrame::local : ReferenceFrame::globe;
  scene.actors = read_actors(reader, model["actors"], scene.frame, span);
  scene.has_own_waypoint_rows = model["waypoint_rows"].text() == "own";
  TakenNames names;
  for (const ConfigNode& entry : model["actors"].items()) reader.diagnostics.attempt([&] { names.claim(entry); });
  // Without a name, all that refers to an actor would be faulted too.
  if (scene.actors.empty() || std::ranges::count(scene.actors, "", &Actor::name) > 0) throw InputError();
  read_analyses(reader, model["analyses"], names, scene);
  if (scene.analyses.size() < model["analyses"].items().size()) throw InputError();
  set_times(scene, span);
  return std::make_unique<SceneModel>(reader, scenario, std::move(scene));
}

}  // namespace
}  // namespace actors

ModelType actors_model() {
  return {field::object("actors", actors::model_keys,
                        "Cars, ships and aircraft that follow waypoints on the globe, while analyses watch them."),
          actors::read};
}

}  // namespace simrun::models
