#include "observe/baseline/baseline.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "core/text.hpp"
#include "observe/element_range.hpp"
#include "observe/expectation.hpp"
#include "scenario/tables/data_table.hpp"
#include "scenario/tables/text_file.hpp"

namespace simrun::observe {
namespace {

constexpr double default_rel = 1e-6;
constexpr const char* how_to_write = "; 'simrun test --update-baselines' writes it from a run";

std::string name_in(const ColumnInfo& heading) { return heading.name.substr(0, heading.name.find(" [")); }

/// SI, unless the heading is like "x [ft]".
Unit unit_in(const ColumnInfo& heading) {
  const std::size_t open = heading.name.find(" [");
  return open == std::string::npos ? Unit{} : parse_unit(heading.name.substr(open + 2, heading.name.size() - open - 3));
}

class BaselineReader {
 public:
  BaselineReader(BuildContext& reader, const ConfigNode& entry, const OutputSchema& schema)
      : reader_(reader), entry_(entry), schema_(schema) {}

  Baseline read() {
    choose_columns();
    for (const ConfigNode& item :
         entry_["abs"].is(Json::Type::object) ? entry_["abs"].items() : std::vector<ConfigNode>{}) {
      const std::vector<std::string> names = names_of(baseline_.columns);
      if (std::ranges::count(names, item.key()) == 0)
        item.fail(quote(item.key()) + " is not among the columns that are compared" + suggestion(item.key(), names));
      if (is_key_column(static_cast<std::size_t>(std::ranges::find(names, item.key()) - names.begin())))
        item.fail("this column says where a row belongs, and takes no 'abs'; for a shift in time, give baseline.time");
    }
    read_file();
    if (entry_["rel"]) rel_ = reader_.number(entry_["rel"]);
    for (std::size_t k = 0; k < baseline_.columns.size(); ++k) {
      Baseline::Column& column = baseline_.columns[k];
      if (!is_key_column(k) && column.heading->labels.empty()) column.tolerance = tolerance_of(column);
    }
    read_time_slack();
    return std::move(baseline_);
  }

 private:
  bool is_key_column(std::size_t k) const { return k == 0 || k == baseline_.series; }

  void choose_columns() {
    std::vector<Baseline::Column>& all = baseline_.columns;
    for (std::size_t h = 0; h < schema_.table.size(); ++h) {
      const ColumnInfo& heading = schema_.table[h];
      for (std::size_t e = 0; e < cell_count(heading); ++e)
        all.push_back({all.size(), h, &heading, heading.elements ? heading.elements->name_of(e) : name_in(heading)});
    }
    const std::vector<std::string> names = names_of(all);
    std::vector<bool> is_chosen(names.size(), !entry_["columns"]);
    for (const ConfigNode& item : entry_["columns"].items()) {
      const auto found = std::ranges::find(names, item.text());
      if (found == names.end())
        item.fail("the table has no column " + quote(item.text()) + suggestion(item.text(), names));
      is_chosen[static_cast<std::size_t>(found - names.begin())] = true;
    }
    baseline_.is_in_time = names.front() == "t";
    baseline_.direction = schema_.span.direction();
    // Only a model of many bodies or actors has such a column and no result for it; a state may be called 'id'.
    if (baseline_.is_in_time && names.size() > 1 && (names[1] == "id" || names[1] == "actor") &&
        std::ranges::count(schema_.results, "final." + names[1], &OutputVariable::name) == 0)
      baseline_.series = 1;
    std::erase_if(all, [&](const Baseline::Column& column) {
      return !is_key_column(column.position) && !is_chosen[column.position];
    });
  }

  std::optional<double> unusual_cell(std::size_t k, const std::string& cell) {
    // A table's writer puts an apostrophe before text that a spreadsheet would take for a formula.
    const bool is_guarded = cell.starts_with('\'') && cell.find_first_of("=+-@") == 1;
    if (!baseline_.columns[k].heading->labels.empty())
      return baseline_.texts.number_of(cell.substr(is_guarded ? 1 : 0));
    return cell.empty() && !is_key_column(k) ? std::optional(not_a_number) : std::nullopt;
  }

  DataTable load() {
    const ConfigNode file = entry_["file"];
    baseline_.file = path_relative_to(file.location(), file.text());
    reader_.data_files.push_back(baseline_.file);
    std::vector<std::vector<std::string>> wanted;
    wanted.reserve(baseline_.columns.size());
    for (const Baseline::Column& column : baseline_.columns) wanted.push_back({column.title()});
    // A study's table has a column for every result, and a later version may have more results.
    const bool may_lack_columns = schema_.table.front().name == "member" && !entry_["columns"];
    const TableOptions options{.required = may_lack_columns ? 1 : SIZE_MAX,
                               .special = [&](std::size_t k, const std::string& cell) { return unusual_cell(k, cell); },
                               .whole_headers = true};
    try {
      return parse_data_table(read_text_file(baseline_.file), baseline_.file, wanted, options);
    } catch (const TextError& error) {
      file.fail(error.what() + std::string(how_to_write));
    } catch (const InputError& error) {
      file.fail(error.what() + std::string(how_to_write));
    }
  }

  void drop_absent_columns() {
    const auto is_absent = [](const Baseline::Column& column) { return column.values.empty(); };
    std::vector<std::string> names;
    for (const Baseline::Column& column : baseline_.columns) {
      if (is_absent(column)) names.push_back(column.name);
    }
    if (!names.empty())
      reader_.notes.push_back("these columns are not in the baseline, and go unchecked: " + listed(names));
    std::erase_if(baseline_.columns, is_absent);
  }

  void read_file() {
    DataTable table = load();
    for (std::size_t k = 0; k < baseline_.columns.size(); ++k) {
      Baseline::Column& column = baseline_.columns[k];
      column.values = std::move(table.columns[k].values);
      if (column.values.empty()) continue;
      if (table.columns[k].name != column.title() || table.columns[k].unit) convert(column, table.columns[k].unit);
    }
    drop_absent_columns();
    if (!baseline_.is_in_time) return;
    std::unordered_map<double, double> latest;
    for (std::size_t row = 0; row < table.lines.size(); ++row) {
      const double time = baseline_.direction * baseline_.columns[0].values[row];
      const double series = baseline_.series ? baseline_.columns[*baseline_.series].values[row] : 0;
      if (time < std::exchange(latest.try_emplace(series, time).first->second, time)) {
        throw InputError(Diagnostic{{std::make_shared<const std::string>(baseline_.file), table.lines[row]},
                                    "",
                                    "this row's time is out of order; sort the rows as the run goes"});
      }
    }
  }

  void convert(Baseline::Column& column, const std::optional<Unit>& stored) const {
    const auto dimension = subject(column).term.dimension;
    if (stored && dimension && stored->dimension != *dimension) {
      entry_["file"].fail(column.name + " is " + describe(*dimension) + ", but in the file it is " +
                          describe(stored->dimension));
    }
    const Unit from = stored.value_or(Unit{});
    const Unit to = unit_in(*column.heading);
    if (from.factor == to.factor && from.offset == to.offset) return;
    for (double& value : column.values) value = to.from_si(from.to_si(value));
  }

  OutputVariable subject(const Baseline::Column& column) const {
    const ElementRange* const range = column.heading->elements.get();
    const auto found =
        std::ranges::find(schema_.columns, range != nullptr ? range->name_of(0) : column.name, &OutputVariable::name);
    return {column.name,
            found != schema_.columns.end() ? found->term : TypedExpr{.dimension = column.heading->dimension}};
  }

  double difference(const ConfigNode& entry, const Baseline::Column& column) {
    return read_difference(reader_, entry, subject(column)) / static_cast<double>(unit_in(*column.heading).factor);
  }

  double tolerance_of(const Baseline::Column& column) {
    const ConfigNode abs = entry_["abs"];
    const bool has_abs = abs.is(Json::Type::object) ? abs.has(column.name) : static_cast<bool>(abs);
    double largest = 0;
    for (const double value : column.values) largest = std::fmax(largest, std::abs(value));
    const double relative = largest * rel_.value_or(has_abs ? 0 : default_rel);
    if (!has_abs || abs.is(Json::Type::object)) return relative + (has_abs ? difference(abs[column.name], column) : 0);
    const auto [margin, is_new] = margins_.try_emplace(column.heading);
    if (is_new) margin->second = difference(abs, column);
    return relative + margin->second;
  }

  void read_time_slack() {
    const ConfigNode slack = entry_["time"];
    Baseline::Column& time = baseline_.columns.front();
    if (!baseline_.is_in_time) {
      if (slack) slack.fail("this table's rows are not times, so they are compared one by one; remove this");
      return;
    }
    const auto [first, last] = std::ranges::minmax(time.values);
    // Enough for an event that moves by a rounding error.
    baseline_.time_slack = slack ? difference(slack, time) : 1e-9 * (last - first) + 4 * epsilon * std::abs(last);
    time.tolerance = baseline_.time_slack + (last - first) * rel_.value_or(default_rel);
  }

  BuildContext& reader_;
  const ConfigNode& entry_;
  const OutputSchema& schema_;
  Baseline baseline_;
  std::optional<double> rel_;
  std::unordered_map<const ColumnInfo*, double> margins_;  ///< the one `abs`, in the unit of each heading
};

FieldSchemas baseline_keys() {
  const FieldSchema margin = field::value("", std::nullopt, "").between(0);
  return {
      field::file("file", "The stored table. 'simrun test --update-baselines' writes it.").required(),
      field::one_of("abs", {margin, field::map("", margin, "")},
                    "How far a value may be from the baseline: one margin, or column to margin."),
      field::value("rel", dimensions::none,
                   "The same, as a share of the column's largest magnitude. The two add up; with neither, it is 1e-6.")
          .between(0),
      field::value("time", dimensions::time,
                   "How much earlier or later a value may come; by default 1e-9 of the baseline's duration.")
          .between(0),
      field::list("columns", field::text("", ""), "The columns to compare; by default all those of the table.")
          .between(1),
  };
}

}  // namespace

double StringInterner::number_of(std::string_view text) {
  const auto [found, is_new] = numbers_.try_emplace(std::string(trimmed(plain_symbols(text))), texts_.size());
  if (is_new) texts_.push_back(found->first);
  return static_cast<double>(found->second);
}

FieldSchema baseline_field() {
  return field::object("baseline", baseline_keys,
                       "A stored table that the run's must stay close to, or the exit code is 1.")
      .with_shorthand("file");
}

std::shared_ptr<const Baseline> read_baseline(BuildContext& reader, const ConfigNode& entry,
                                              const OutputSchema& schema) {
  // After an input error, the table's columns may be incomplete.
  if (!entry || !reader.diagnostics.empty()) return nullptr;
  return std::make_shared<const Baseline>(BaselineReader(reader, entry, schema).read());
}

}  // namespace simrun::observe
