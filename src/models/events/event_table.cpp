#include "models/events/event_table.hpp"

#include <algorithm>

#include "ode/system.hpp"

namespace simrun::models {

FieldSchema event_table_field() {
  return field::object(
             "",
             {field::file("file", "A table with a row for each firing, whose cells are row.HEADER.").required(),
              column_field("time", "The column of the times; by default t or time."), where_field(),
              sample_interval_field(), units_field(), origin_field()},
             "")
      .marked_by("file");
}

EventTable::EventTable(BuildContext& reader, const ConfigNode& at, const std::vector<std::string>& names,
                       const std::function<bool(const ConfigNode&)>& is_indexed)
    : graph_(reader.graph()) {
  const std::string prefix = "row.";
  std::vector<PointColumn> columns{{"time", {"t", "time"}, dimensions::time}};
  for (const std::string& name : names) {
    if (!name.starts_with(prefix) || std::ranges::count(names_, name) > 0) continue;
    names_.push_back(name);
    columns.push_back({name, {name.substr(prefix.size())}});
  }
  Json shared = at.json();
  for (const ConfigNode& entry : at["where"].items()) {
    if (!is_indexed(entry)) continue;
    indexed_.push_back(entry);
    columns.push_back({prefix + entry.key(), {entry.key()}});
    shared.find("where")->erase(entry.key());
  }
  // A patient who is picked by a parameter may have no doses. A word or a number that matches nothing is a slip.
  const auto is_parameter = [&](const std::string& name) { return reader.parameters.has(name); };
  const bool may_be_empty = std::ranges::any_of(at["where"].items(), [&](const ConfigNode& entry) {
    return !is_indexed(entry) && std::ranges::any_of(names_in(entry), is_parameter);
  });
  table_ = read_data_columns(reader, indexed_.empty() ? at : ConfigNode(shared, at.form()), columns,
                             {.may_match_nothing = may_be_empty});
  if (table_.lines.empty()) reader.warn("no_rows", at["where"], "no row of the file matches, so the event never fires");
  std::vector<double> key(indexed_.size());
  for (std::size_t row = 0; row < table_.lines.size(); ++row) {
    for (std::size_t k = 0; k < key.size(); ++k) key[k] = table_.columns[1 + names_.size() + k].values[row];
    rows_[key].push_back(row);
  }
}

Exprs EventTable::select(const std::function<double(const ConfigNode&)>& value_of) {
  std::vector<double> key(indexed_.size());
  std::ranges::transform(indexed_, key.begin(), value_of);
  const std::vector<std::size_t>& rows = rows_[key];
  for (std::size_t k = 0; k < names_.size(); ++k) {
    const DataColumn& column = table_.columns[1 + k];
    LookupTable values;
    for (const std::size_t row : rows) values.push_back(column.values[row]);
    TypedExpr term{graph_.constant(0)};
    if (!rows.empty())
      term.expr = graph_.make(Op::lookup, graph_.variable(mode_buffer, 0), {}, {}, graph_.add_table(std::move(values)));
    if (column.unit) term = {term.expr, column.unit->dimension, true, false, !column.unit->is_si()};
    cells_[names_[k]] = term;
  }
  Exprs times;
  for (const std::size_t row : rows) times.push_back(graph_.constant(table_.columns.front().values[row]));
  return times;
}

std::optional<TypedExpr> EventTable::cell(const std::string& name) const {
  const auto found = cells_.find(name);
  return found != cells_.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace simrun::models
