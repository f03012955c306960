#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "core/random/distribution.hpp"
#include "core/text.hpp"
#include "expr/graph/math.hpp"
#include "models/equation_reading.hpp"
#include "observe/figures/figure.hpp"
#include "sim/model.hpp"

namespace simrun::models {
namespace {

using Step = std::array<double, 3>;

struct Walk {
  std::size_t dimensions = 2;
  std::vector<Step> moves;  ///< none, if the steps are Gaussian
  WeightedChoice choice;
  Step drift{};
  Step sd{};
  double rounding = 0;  ///< how near the origin counts as being there
};

/// The state is the position, and then the number of returns to the origin.
class Walker final : public DiscreteProcess {
 public:
  Walker(const Walk& walk, const ProcessSetup& setup)
      : DiscreteProcess(setup), walk_(walk), stream_(setup.key, "steps") {}

 private:
  bool is_done() override { return n_ >= setup_.span.stop; }

  void find_next(std::vector<double>& next) override {
    const std::span<double> position(next.data(), walk_.dimensions);
    const Step& move = walk_.moves.empty() ? walk_.drift : walk_.moves[walk_.choice(stream_)];
    for (std::size_t i = 0; i < position.size(); ++i)
      position[i] += walk_.moves.empty() ? move[i] + walk_.sd[i] * stream_.normal() : move[i];
    if (std::ranges::all_of(position, [&](double x) { return std::abs(x) <= walk_.rounding; })) next.back() += 1;
  }

  const Walk& walk_;
  RandomStream stream_;
};

FieldSchema components(std::string name, std::string help, double lower_bound = -infinity) {
  const FieldSchema value = field::value("", std::nullopt, "").between(lower_bound);
  return field::one_of(std::move(name), {value, field::list("", value, "").between(1, 3)}, std::move(help));
}

/// Reads the vectors of a walk, which must agree in dimension.
class StepReader {
 public:
  StepReader(BuildContext& reader, std::size_t dimensions) : reader_(reader), dimensions_(dimensions) {}

  /// A single value stands for every component.
  Step read(const ConfigNode& entry) {
    const std::vector<ConfigNode> parts = entry.is(Json::Type::array) ? entry.items() : std::vector(dimensions_, entry);
    if (parts.size() != dimensions_)
      entry.fail(fmt::format("has {} components, but the walk has {} dimensions", parts.size(), dimensions_));
    Step step{};
    for (std::size_t i = 0; i < parts.size(); ++i) {
      step[i] = reader_.bound(parts[i], kind, "the other steps");
      if (const TypedExpr term = reader_.value(parts[i]); term.has_units)
        kind = {.dimension = term.dimension, .has_units = true};
    }
    return step;
  }

  TypedExpr kind;

 private:
  BuildContext& reader_;
  std::size_t dimensions_;
};

std::size_t read_dimensions(BuildContext& reader, const ConfigNode& section) {
  if (section["dimensions"]) return static_cast<std::size_t>(reader.number(section["dimensions"]));
  if (section["moves"]) {
    const ConfigNode first = section["moves"].items().front()["step"];
    return first.is(Json::Type::array) ? first.items().size() : 1;
  }
  for (const char* key : {"drift", "sd"}) {
    if (section["gaussian"][key].is(Json::Type::array)) return section["gaussian"][key].items().size();
  }
  return 2;
}

void read_moves(BuildContext& reader, const ConfigNode& list, StepReader& steps, Walk& walk) {
  std::vector<double> chances;
  for (const ConfigNode& move : list.items()) {
    if (!move["step"].is(Json::Type::array) && walk.dimensions > 1)
      move["step"].fail(fmt::format("must be a list of {}", walk.dimensions));
    walk.moves.push_back(steps.read(move["step"]));
    chances.push_back(reader.number(move["probability"]));
  }
  for (std::size_t k = 0; !list && k < 2 * walk.dimensions; ++k) {
    walk.moves.emplace_back()[k / 2] = k % 2 == 0 ? 1 : -1;
    chances.push_back(0.5 / static_cast<double>(walk.dimensions));
  }
  const double total = std::accumulate(chances.begin(), chances.end(), 0.0);
  if (std::abs(total - 1) > 1e-9)
    list.fail("the probabilities add up to " + rounded_text(total, 10) + R"(, not 1; a third can be written "1/3")");
  walk.choice = WeightedChoice(chances);
  double shortest = infinity;
  for (const Step& move : walk.moves) {
    for (const double part : move) shortest = part != 0 ? std::min(shortest, std::abs(part)) : shortest;
  }
  walk.rounding = 1e-6 * shortest;
}

void declare_walk_figures(std::size_t dimensions, plot::FigureSet& figure_set) {
  plot::Figure position = plot::lines("Position", "n", {axis_names.begin(), axis_names.begin() + dimensions});
  if (dimensions == 1) position.sprite = plot::Sprite{.x = "n", .y = "x"};
  figure_set.figures.clear();
  for (std::size_t i = 1; i < dimensions; ++i) figure_set.figures.push_back(plot::path("Path", "x", axis_names[i]));
  figure_set.figures.push_back(position);
}

std::unique_ptr<Model> read_random_walk(BuildContext& reader, const ConfigNode& scenario) {
  const ConfigNode section = scenario["model"];
  GraphModelBuilder model(reader, scenario, GraphModelBuilder::Time::discrete);
  reader.diagnostics.attempt([&] { model.span.stop = reader.number(section["steps"]); });
  auto walk = std::make_shared<Walk>();
  walk->dimensions = read_dimensions(reader, section);
  StepReader steps(reader, walk->dimensions);
  reader.diagnostics.attempt([&] {
    if (!section["gaussian"]) return read_moves(reader, section["moves"], steps, *walk);
    if (section["moves"]) section["gaussian"].fail("does not go with 'moves'; remove one of them");
    walk->drift = steps.read(section["gaussian"]["drift"]);
    walk->sd = steps.read(section["gaussian"]["sd"]);
  });

  const Expr zero = reader.graph().constant(0);
  Expr squared_distance = zero;
  for (std::size_t i = 0; i < walk->dimensions; ++i) {
    TypedExpr position = steps.kind;
    position.expr = model.system.add_state(axis_names[i], zero);
    model.add_column(axis_names[i], position);
    squared_distance += position.expr * position.expr;
  }
  model.end_default_columns();
  const auto& length = steps.kind.dimension;
  model.add_result("squared_distance", Measure::Kind::final_value, squared_distance,
                   length ? std::optional(length->to_the(2)) : std::nullopt);
  model.add_result("returns", Measure::Kind::final_value, model.system.add_state("returns", zero), dimensions::none);
  model.process = [walk](const ProcessSetup& setup) { return std::make_unique<Walker>(*walk, setup); };
  model.declare_figures = [walk](plot::FigureSet& figure_set) { declare_walk_figures(walk->dimensions, figure_set); };
  return model.build();
}

FieldSchemas random_walk_keys() {
  FieldSchemas move{
      components("step", "How far it goes along each axis.").required(),
      field::value("probability", dimensions::none, "Those of all the moves add up to 1.").between(0, 1).required()};
  FieldSchemas gaussian{
      components("drift", "The mean of a step, on each axis or on all.").with_default(0.0),
      components("sd", "The standard deviation of a step, on each axis or on all.", 0).with_default(1)};
  return {
      steps_field(),
      field::whole("dimensions", "By default, as many as a step has, or else 2.").between(1, 3),
      field::list("moves", field::object("", std::move(move), ""),
                  "The possible steps. By default, one unit either way along any axis.")
          .between(1),
      field::object("gaussian", std::move(gaussian), "Normal steps, as in Brownian motion, in place of 'moves'."),
  };
}

}  // namespace

ModelType random_walk_model() {
  return {
      field::object("random_walk", random_walk_keys, "A walk from the origin, on a lattice or with Gaussian steps."),
      read_random_walk};
}

}  // namespace simrun::models
