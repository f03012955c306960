#include "scenario/functions/user_table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/text.hpp"
#include "expr/graph/domain_check.hpp"
#include "expr/graph/math.hpp"
#include "scenario/functions/table_file.hpp"
#include "scenario/tables/data_file.hpp"
#include "scenario/tables/text_file.hpp"

namespace simrun::scenario {
namespace {

const std::vector<std::string> interpolation_names{"linear", "hold", "cubic", "monotone"};
const std::vector<std::string> outside_names{"hold", "extend", "error"};

template <class Choice>
Choice choice_at(const ConfigNode& entry, const std::vector<std::string>& names) {
  return static_cast<Choice>(std::ranges::find(names, entry.text()) - names.begin());
}

std::optional<Unit> unit_at(const ConfigNode& entry) {
  return entry && !trimmed(entry.text()).empty() ? std::optional(read_unit(entry)) : std::nullopt;
}

TypedExpr kind_in(const std::optional<Unit>& unit) { return unit ? term_in(*unit, {}, unit->to_si(1)) : TypedExpr{}; }

/// Fills in a grid, and the dimensions of its axes and values.
class GridReader {
 public:
  GridReader(BuildContext& reader, const ConfigNode& entry) : reader_(reader), entry_(entry) {
    grid.interpolation = choice_at<Grid::Interpolation>(entry["interpolate"], interpolation_names);
    grid.outside = choice_at<Grid::Outside>(entry["outside"], outside_names);
    for (const ConfigNode& item : entry["axis_units"].items()) units_.of_axes.push_back(unit_at(item));
    units_.of_values = unit_at(entry["unit"]);
    entry["file"] ? read_file() : read_listed();
  }

  Grid grid;
  std::vector<TypedExpr> kinds;

 private:
  /// An entry of an axis or of the values.
  struct Cell {
    ConfigNode entry;
    std::string name;
    TypedExpr term;
    bool is_literal = false;
  };

  void read_file() {
    const ConfigNode file = entry_["file"];
    const std::string path = path_relative_to(file.location(), file.text());
    std::vector<PointColumn> columns;
    for (const ConfigNode& item : entry_["columns"].items()) columns.push_back(column_named_by(item));
    if (columns.empty() && entry_["where"])
      entry_["where"].fail("needs 'columns', to say which are the axes and the values");
    TableFile table = columns.empty() ? parse_table_file(read_data_file(reader_, file), path, units_)
                                      : table_from_columns(read_data_columns(reader_, entry_, columns), path, units_);
    for (const std::vector<double>& axis : table.axes) require_two_points(axis, file);
    for (const std::optional<Unit>& unit : table.units) kinds.push_back(kind_in(unit));
    grid.axes = std::move(table.axes);
    grid.numbers = std::move(table.values);
  }

  static void require_two_points(const std::vector<double>& axis, const ConfigNode& entry) {
    if (axis.size() < 2) entry.fail(fmt::format("an axis needs two points or more, but this has {}", axis.size()));
  }

  void read_listed() {
    const std::vector<ConfigNode> axes = entry_["axes"].items();
    if (axes.empty() || !entry_["values"]) throw InputError();
    if (entry_["axis_units"] && units_.of_axes.size() != axes.size())
      entry_["axis_units"].fail(
          fmt::format("needs a unit for each axis, but there are {} and {}", units_.of_axes.size(), axes.size()));
    units_.of_axes.resize(axes.size());
    for (std::size_t k = 0; k < axes.size(); ++k) read_axis(axes[k], units_.of_axes[k]);
    read_values(entry_["values"]);
  }

  Cell written_cell(const ConfigNode& entry) {
    if (entry.is(Json::Type::array))
      entry.fail("expected a value, found a list; the lists nest as deep as there are axes");
    const TypedExpr term = reader_.value(entry);
    const std::vector<std::string> names = names_in(entry);
    for (const std::string& name : names) reader_.parameters.mark_used(name);
    return {entry, "this", term, names.empty()};
  }

  /// The elements of the array parameter that the entry names, with how many values each index takes.
  std::vector<Cell> named_cells(const ConfigNode& entry, std::vector<std::size_t>& shape) {
    const std::string name = plain_symbols(trimmed(entry.json().text()));
    Scope& parameters = reader_.parameters;
    if (!parameters.owns(name))
      entry.fail("expected a list, or the name of a list parameter, found " + describe(entry.json()));
    // This waits for a parameter that is yet to be read.
    if (parameters.rank_of(name) == 0 && parameters.find(name))
      entry.fail(quote(name) + " is a single value, and not a list");
    parameters.mark_used(name);
    const std::vector<Subscripts> all = parameters.elements_of(name);
    std::vector<Cell> cells;
    for (const Subscripts subscripts : all) {
      std::vector<TypedExpr> indices(subscripts.rank);
      for (std::size_t k = 0; k < indices.size(); ++k) indices[k].expr = reader_.graph().constant(subscripts.at[k]);
      cells.push_back({entry, element_name(name, subscripts), parameters.element(name, indices)});
    }
    for (std::size_t k = 0; k < all.front().rank; ++k)
      shape.push_back(static_cast<std::size_t>(1 + all.back().at[k] - all.front().at[k]));
    return cells;
  }

  /// Notes the dimension that the cells share.
  void add_kind(const std::vector<Cell>& cells, const std::optional<Unit>& unit) {
    TypedExpr kind = kind_in(unit);
    for (const Cell& cell : cells) {
      if (!cell.term.has_units || !cell.term.dimension) continue;
      if (kind.dimension && kind.dimension != cell.term.dimension)
        cell.entry.fail(fmt::format("{} is {}, but must be {}, like the others", cell.name,
                                    describe(*cell.term.dimension), describe(*kind.dimension)));
      if (!kind.dimension) kind = cell.term;
    }
    kinds.push_back(kind);
  }

  /// A unit is for bare numbers. An expression in quantities is in SI already, even if its dimension is unknown.
  bool takes_unit(const Cell& cell) {
    const auto has_units = [&](const std::string& name) {
      return reader_.parameters.rank_of(name) == 0 && reader_.parameters.find(name).value_or(TypedExpr{}).has_units;
    };
    return !cell.term.has_units && (cell.is_literal || std::ranges::none_of(names_in(cell.entry), has_units));
  }

  void read_axis(const ConfigNode& entry, const std::optional<Unit>& unit) {
    std::vector<std::size_t> shape;
    std::vector<Cell> cells = entry.is(Json::Type::array) ? std::vector<Cell>{} : named_cells(entry, shape);
    if (shape.size() > 1) entry.fail("an axis is a list, but this is a matrix");
    for (const ConfigNode& item : entry.items()) cells.push_back(written_cell(item));
    add_kind(cells, unit);
    std::vector<double>& axis = grid.axes.emplace_back();
    for (const Cell& cell : cells) {
      const double number = cell.term.expr.specialize();
      const double x = unit && takes_unit(cell) ? unit->to_si(number) : number;
      if (!axis.empty() && !(x > axis.back()))
        cell.entry.fail(fmt::format("an axis must increase, but {} is {}, which is not above the one before", cell.name,
                                    rounded_text(number)));
      axis.push_back(x);
    }
    require_two_points(axis, entry);
  }

  void gather(const ConfigNode& entry, std::size_t k, std::vector<Cell>& cells) {
    if (k == grid.axes.size()) return cells.push_back(written_cell(entry));
    const std::size_t count = entry.json().items().size();
    if (count != grid.axes[k].size()) {
      entry.fail(
          fmt::format("expected a list of {}, one for each point of axes[{}], found {}", grid.axes[k].size(), k,
                      entry.is(Json::Type::array) ? fmt::format("a list of {}", count) : describe(entry.json())));
    }
    for (const ConfigNode& item : entry.items()) gather(item, k + 1, cells);
  }

  std::vector<Cell> value_cells(const ConfigNode& entry) {
    std::vector<Cell> cells;
    if (entry.is(Json::Type::array)) {
      gather(entry, 0, cells);
      return cells;
    }
    std::vector<std::size_t> shape;
    cells = named_cells(entry, shape);
    std::vector<std::size_t> wanted;
    std::size_t count = 1;
    std::string sizes;
    for (const std::vector<double>& axis : grid.axes) {
      wanted.push_back(axis.size());
      count *= axis.size();
      sizes += fmt::format("[{}]", axis.size());
    }
    if (shape != wanted || cells.size() != count)
      entry.fail("must have a value for each point of the grid, so its size must be " + sizes);
    return cells;
  }

  /// A few values that a study may vary stay parameters, which gives exact derivatives and spares compiling again.
  void read_values(const ConfigNode& entry) {
    const std::vector<Cell> cells = value_cells(entry);
    add_kind(cells, units_.of_values);
    const bool is_small = cells.size() <= IndexedValues::max_parameters;
    const auto& needs_slot = reader_.needs_parameter_slot;
    const auto may_vary = [&](const Cell& cell) {
      return needs_slot && (is_small || !cell.is_literal || needs_slot(cell.entry.path()));
    };
    const auto count = static_cast<std::size_t>(std::ranges::count_if(cells, may_vary));
    // Every slope of a spline depends on every value.
    const bool keeps_parameters = count > 0 && count <= IndexedValues::max_parameters &&
                                  (is_small || grid.interpolation != Grid::Interpolation::cubic);
    for (const Cell& cell : cells) {
      const Unit unit = units_.of_values && takes_unit(cell) ? *units_.of_values : Unit{};
      const Expr value = cell.term.expr * static_cast<double>(unit.factor) + unit.to_si(0);
      if (!keeps_parameters) grid.numbers.push_back(value.specialize());
      if (keeps_parameters) grid.terms.push_back(may_vary(cell) ? value : literal(value.specialize(), value));
    }
  }

  BuildContext& reader_;
  ConfigNode entry_;
  TableUnits units_;
};

FieldSchemas table_forms() {
  const FieldSchema value = field::value("", std::nullopt, "");
  const FieldSchema name = field::expression("", "");
  const FieldSchema line = field::list("", value, "");
  const FieldSchema plane = field::list("", field::one_of("", {value, line}, ""), "");
  const FieldSchemas shared{
      field::choice("interpolate", interpolation_names, "How the points are joined.").with_default("linear"),
      field::choice("outside", outside_names, "What happens beyond the ends of an axis.").with_default("hold"),
      field::list("axis_units", field::text("", ""), "The unit of each axis's bare numbers.").between(1, 3),
      field::text("unit", "The unit of the values that are bare numbers."),
  };
  const FieldSchemas listed{
      field::list("axes", field::one_of("", {line, name}, ""),
                  "Each axis: a list that increases, or the name of a list parameter.")
          .between(1, 3)
          .required(),
      field::one_of("values", {field::list("", field::one_of("", {value, plane}, ""), ""), name},
                    "Lists that nest as the axes do, with the first axis outermost; or the name of such a parameter.")
          .required(),
  };
  const FieldSchemas in_file{
      field::file("file", "A CSV file that holds a grid, or a column for each axis and one for the values.").required(),
      field::list("columns", column_field("", ""),
                  "The headers or positions of the axes, and then of the values, in a file that has other columns too.")
          .between(2, 4),
      where_field(),
  };
  return {field::object("", listed + shared, "").marked_by("axes"),
          field::object("", in_file + shared, "").marked_by("file")};
}

}  // namespace

FieldSchema tables_field() {
  return field::map("tables", field::one_of("", table_forms, ""),
                    "Lookup tables of one to three axes, which any expression can call.");
}

UserTable UserTable::read(BuildContext& reader, const ConfigNode& entry) {
  GridReader table(reader, entry);
  return {reader.graph(), entry.key(), table.grid, std::move(table.kinds)};
}

UserTable::UserTable(Graph& graph, std::string name, const Grid& grid, std::vector<TypedExpr> kinds)
    : name_(std::move(name)), function_(graph, grid), kinds_(std::move(kinds)) {
  for (std::size_t k = 0; grid.outside == Grid::Outside::error && k < grid.axes.size(); ++k) {
    const Dimension dimension = kinds_[k].dimension.value_or(dimensions::none);
    rules_.push_back(fmt::format("{} of the table {} must be from {} to {}{}",
                                 grid.axes.size() == 1 ? "the argument" : fmt::format("argument {}", k + 1),
                                 quote(name_), rounded_text(grid.axes[k].front()), rounded_text(grid.axes[k].back()),
                                 dimension == dimensions::none ? "" : " " + si_unit(dimension)));
  }
}

TypedExpr UserTable::operator()(std::span<const TypedExpr> x) const {
  const std::size_t count = kinds_.size() - 1;
  if (x.size() != count)
    throw TextError(fmt::format("the table {} takes {} argument{}, one for each axis, not {}", quote(name_), count,
                                count == 1 ? "" : "s", x.size()),
                    0);
  Exprs arguments;
  for (std::size_t k = 0; k < count; ++k) {
    const std::optional<Dimension>& wanted = kinds_[k].dimension;
    const std::optional<Dimension>& given = x[k].dimension;
    if (wanted && given && wanted != given)
      throw TextError(fmt::format("argument {} of the table {} must be {}, but is {}", k + 1, quote(name_),
                                  describe(*wanted), describe(*given)),
                      0);
    arguments.push_back(x[k].expr);
  }
  TypedExpr result = kinds_.back();
  result.expr = function_(arguments);
  for (std::size_t k = 0; k < rules_.size(); ++k) {
    const Expr is_covered = function_.covers(k, arguments[k]);
    if (!is_covered.is_run_constant()) {
      result.expr = with_domain_check(result.expr, is_covered, arguments[k], rules_[k]);
    } else if (!holds(0 < is_covered)) {
      throw MissingElement(rules_[k] + ", but is " + rounded_text(arguments[k].declared_value(), 12));
    }
  }
  return result;
}

}  // namespace simrun::scenario
