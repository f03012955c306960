#include "models/actors/table.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace simrun::actors {
namespace {

// A table chooses among the time, `actor`, the columns of that actor, and then the rest of the scene's columns.
constexpr std::size_t name_column = 1;
constexpr std::size_t first_own_column = 2;
constexpr std::size_t first_shared_column = first_own_column + columns_of_actor;

bool differs_between_actors(std::size_t column) { return column >= name_column && column < first_shared_column; }

void refuse_fixed_units(const Entry& units) {
  for (const Entry& item : units.items()) {
    const std::string column = item.key().substr(item.key().find('.') + 1);
    if (column == "lat" || column == "lon") item.fail("latitude and longitude are always in degrees; remove this");
    if (column == "actor") item.fail("is a column of names, which has no unit; remove this");
  }
}

}  // namespace

TablePlan read_actor_table(Reader& reader, const Entry& output, const Scene& scene, const Outline& outline) {
  Outline choices;
  choices.span = {scene.start, scene.end};
  choices.columns = {outline.columns.front(), {"actor"}};
  const auto names = actor_column_names(scene.frame);
  for (std::size_t k = 0; k < columns_of_actor; ++k)
    choices.columns.push_back({names[k], outline.columns[scene.first_actor_column() + k].term});
  const std::size_t shared = scene.analyses.size() + columns_of_actor * scene.actors.size();
  std::copy_n(outline.columns.begin() + 1, shared, std::back_inserter(choices.columns));

  refuse_fixed_units(output["units"]);
  TablePlan plan = read_table_plan(reader, output, choices, first_shared_column);
  if (std::ranges::any_of(plan.columns, differs_between_actors) && std::ranges::count(plan.columns, name_column) == 0) {
    plan.columns.insert(plan.columns.begin() + 1, name_column);
    plan.units.insert(plan.units.begin() + 1, std::nullopt);
    plan.headings.insert(plan.headings.begin() + 1, Heading{"actor"});
  }
  for (std::size_t k = 0; k < plan.columns.size(); ++k) {
    if (plan.columns[k] == name_column) plan.headings[k].labels = names_of(scene.actors);
  }
  return plan;
}

TableRows::TableRows(const Scene& scene, const TablePlan& plan, Stage& stage, Sink& sink)
    : plan_(plan),
      stage_(stage),
      sink_(sink),
      rows_at_each_time_(std::ranges::any_of(plan.columns, differs_between_actors) ? scene.actors.size() : 1),
      cells_(plan.columns.size()) {
  if (plan.every) clock_.emplace(scene.start, *plan.every);
}

double TableRows::scheduled_time() const {
  if (clock_) return clock_->at(static_cast<double>(scheduled_count_));
  return plan_.at && scheduled_count_ < plan_.at->size() ? (*plan_.at)[scheduled_count_] : infinity;
}

void TableRows::reach(double now) {
  if (!plan_.every && !plan_.at) return write(now);
  // A row at this very instant waits for the next step, since this may be the last.
  for (double time = scheduled_time(); time < now && !one_row_time(time, now); time = scheduled_time()) {
    ++scheduled_count_;
    write(time);
  }
}

void TableRows::finish(double now) {
  if (plan_.at ? one_row_time(scheduled_time(), now) : last_time_ != now) write(now);
}

void TableRows::write(double time) {
  last_time_ = time;
  const auto set = [&](std::size_t k, double value) {
    const std::optional<Unit>& unit = plan_.units[k];
    cells_[k] = unit ? unit->from_si(value) : value;
  };
  set(0, time);
  for (std::size_t k = 1; k < cells_.size(); ++k) {
    if (plan_.columns[k] >= first_shared_column) set(k, stage_.value(plan_.columns[k] - first_shared_column + 1, time));
  }
  for (std::size_t actor = 0; actor < rows_at_each_time_; ++actor) {
    for (std::size_t k = 1; k < cells_.size(); ++k) {
      const std::size_t column = plan_.columns[k];
      if (!differs_between_actors(column)) continue;
      set(k, column == name_column ? static_cast<double>(actor)
                                   : column_of(stage_.pose(actor, time), column - first_own_column));
    }
    sink_.row(cells_);
  }
}

}  // namespace simrun::actors
