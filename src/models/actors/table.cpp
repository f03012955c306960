#include "models/actors/table.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace simrun::models::actors {
namespace {

// A table chooses among the time, `actor`, the columns of that actor, and then the rest of the scene's columns.
constexpr std::size_t name_column = 1;
constexpr std::size_t first_own_column = 2;
constexpr std::size_t first_shared_column = first_own_column + columns_of_actor;

bool differs_between_actors(std::size_t column) { return column >= name_column && column < first_shared_column; }

void refuse_fixed_units(const ConfigNode& units) {
  for (const ConfigNode& item : units.items()) {
    const std::string column = item.key().substr(item.key().find('.') + 1);
    if (column == "lat" || column == "lon") item.fail("latitude and longitude are always in degrees; remove this");
    if (column == "actor") item.fail("is a column of names, which has no unit; remove this");
  }
}

class ActorFrameReader final : public FrameReader {
 public:
  ActorFrameReader(const Scene& scene, const OutputSpec& spec, std::size_t actor_count, const PartialFrame* partial)
      : scene_(scene),
        partial_(partial),
        columns_(spec.columns),
        evaluator_(scene),
        is_of_actors_(std::ranges::any_of(columns_, differs_between_actors)),
        rows_(is_of_actors_ ? actor_count : 1),
        shared_(columns_.size()),
        cells_(columns_.size()) {}

  std::size_t rows_per_frame() const override { return rows_; }

  std::size_t rows_at(double time) const override { return is_partial(time) ? partial_->actors.size() : rows_; }

  std::span<double> read(const StateView& at, std::size_t row) override {
    if (row >= rows_at(at.time)) return {};
    const std::size_t actor = is_partial(at.time) ? partial_->actors[row] : row;
    cells_[0] = at.time;
    const ActorPose* pose = nullptr;
    for (std::size_t k = 1; k < columns_.size(); ++k) {
      const std::size_t column = columns_[k];
      if (column >= first_shared_column) {
        if (row == 0) shared_[k] = shared_value(column - first_shared_column + 1, at.time);
        cells_[k] = shared_[k];
      } else if (column == name_column) {
        cells_[k] = static_cast<double>(actor);
      } else {
        if (pose == nullptr) pose = &evaluator_.pose(actor, at.time);
        cells_[k] = column_of(*pose, column - first_own_column);
      }
    }
    return !is_of_actors_ || scene_.actors[actor].is_present(at.time) ? cells_ : std::span<double>();
  }

 private:
  bool is_partial(double time) const { return is_of_actors_ && partial_ != nullptr && partial_->time == time; }

  double shared_value(std::size_t column, double time) {
    const std::size_t first = scene_.first_actor_column();
    const bool is_absent = column >= first && !scene_.actors[(column - first) / columns_of_actor].is_present(time);
    return is_absent ? not_a_number : evaluator_.value(column, time);
  }

  const Scene& scene_;
  const PartialFrame* partial_;
  const std::vector<std::size_t>& columns_;
  SceneEvaluator evaluator_;
  bool is_of_actors_;
  std::size_t rows_;
  std::vector<double> shared_;  ///< the cells that are the same in all rows of the frame
  std::vector<double> cells_;
};

OutputSchema table_choices(const Scene& scene, const OutputSchema& schema) {
  OutputSchema choices;
  choices.span = {scene.start, scene.end};
  choices.columns = {schema.columns.front(), {"actor"}};
  const auto names = actor_column_names(scene.frame);
  for (std::size_t k = 0; k < columns_of_actor; ++k)
    choices.columns.push_back({names[k], schema.columns[scene.first_actor_column() + k].term});
  const std::size_t shared = scene.analyses.size() + columns_of_actor * scene.actors.size();
  std::copy_n(schema.columns.begin() + 1, shared, std::back_inserter(choices.columns));

  return choices;
}

}  // namespace

OutputSpec read_actor_table(BuildContext& reader, const ConfigNode& output, const Scene& scene,
                            const OutputSchema& schema) {
  refuse_fixed_units(output["units"]);
  OutputSpec spec = read_output_spec(reader, output, table_choices(scene, schema), first_shared_column);
  if (std::ranges::any_of(spec.columns, differs_between_actors) && std::ranges::count(spec.columns, name_column) == 0) {
    spec.columns.insert(spec.columns.begin() + 1, name_column);
    spec.units.insert(spec.units.begin() + 1, std::nullopt);
    spec.headings.insert(spec.headings.begin() + 1, ColumnInfo{"actor"});
  }
  for (std::size_t k = 0; k < spec.columns.size(); ++k) {
    if (spec.columns[k] == name_column) spec.headings[k].labels = names_of(scene.actors);
  }
  return spec;
}

OutputSpec track_spec(const Scene& scene, const OutputSchema& schema, const std::vector<std::string>& names) {
  const std::vector<OutputVariable> choices = table_choices(scene, schema).columns;
  OutputSpec spec;
  spec.columns = {0, name_column, first_own_column, first_own_column + 1, first_own_column + 2};
  for (const std::string& name : names) {
    const auto column =
        static_cast<std::size_t>(std::ranges::find(choices, name, &OutputVariable::name) - choices.begin());
    if (column < choices.size() && std::ranges::count(spec.columns, column) == 0) spec.columns.push_back(column);
  }
  for (const std::size_t column : spec.columns)
    spec.headings.push_back({.name = choices[column].name,
                             .dimension = choices[column].term.dimension.value_or(dimensions::none),
                             .is_shared = !differs_between_actors(column)});
  return spec;
}

std::unique_ptr<FrameReader> make_frame_reader(const Scene& scene, const OutputSpec& spec, std::size_t actor_count,
                                               const PartialFrame* partial) {
  return std::make_unique<ActorFrameReader>(scene, spec, actor_count, partial);
}

LegStarts::LegStarts(const Scene& scene) {
  for (std::size_t a = 0; a < scene.actors.size(); ++a) {
    for (const RouteLeg& leg : scene.actors[a].legs) starts_.emplace_back(leg.start, a);
    starts_.emplace_back(scene.actors[a].appears, a);
  }
  std::ranges::sort(starts_);
}

PartialFrame LegStarts::between(double before, double time) const {
  PartialFrame frame{time};
  auto start = std::ranges::upper_bound(starts_, before, {}, &std::pair<double, std::size_t>::first);
  for (; start != starts_.end() && start->first <= time; ++start) frame.actors.push_back(start->second);
  std::ranges::sort(frame.actors);
  frame.actors.erase(std::ranges::unique(frame.actors).begin(), frame.actors.end());
  return frame;
}

}  // namespace simrun::models::actors
