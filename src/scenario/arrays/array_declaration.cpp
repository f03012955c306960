#include "scenario/arrays/array_declaration.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <utility>

#include "core/text.hpp"
#include "expr/parse/subscript_box.hpp"
#include "scenario/arrays/data_array.hpp"
#include "scenario/unit_checks.hpp"

namespace simrun::scenario {
namespace {

using Type = Json::Type;

bool is_equation(const ConfigNode& entry) { return entry.declaration().kind == FieldSchema::Kind::expression; }

std::string shape_of(const ConfigNode& row) {
  if (!row.is(Type::array)) return "is a single value";
  const std::size_t count = row.json().items().size();
  return fmt::format("has {} value{}", count, count == 1 ? "" : "s");
}

}  // namespace

std::vector<std::vector<ConfigNode>> grouped_by_name(const std::vector<ConfigNode>& entries) {
  std::vector<std::vector<ConfigNode>> groups;
  groups.reserve(entries.size());
  // A map's keys all differ, so only a name that some key has with brackets can come twice.
  std::unordered_map<std::string, std::optional<std::size_t>> positions;
  for (const ConfigNode& entry : entries) {
    if (entry.key().find('[') != std::string::npos) positions.try_emplace(array_name_in(entry.key()));
  }
  for (const ConfigNode& entry : entries) {
    std::size_t position = groups.size();
    if (const auto array = positions.find(array_name_in(entry.key())); array != positions.end())
      array->second = position = array->second.value_or(position);
    if (position == groups.size()) groups.emplace_back();
    groups[position].push_back(entry);
  }
  return groups;
}

/// What `--set` and studies add has no line.
bool single_key_overrides(const ConfigNode& single, const ConfigNode& other, bool other_is_many, bool is_later) {
  const bool is_added = is_later && (single.location().line == 0 || single.location().file != other.location().file);
  return is_added || (!is_equation(single) && other_is_many);
}

FieldSchema values_field() {
  static const FieldSchema shared = [] {
    const FieldSchema value = field::value("", std::nullopt, "");
    const FieldSchema item = field::one_of("", {value, field::list("", value, "").between(1)}, "");
    return field::one_of("", {value, field::list("", item, "").between(1), data_array_field()}, "");
  }();
  return shared;
}

ArrayDeclaration::ArrayDeclaration(BuildContext& reader, const std::vector<ConfigNode>& entries) : reader_(&reader) {
  for (const ConfigNode& entry : entries) add_source(entry);
  check_ranks();
  order_elements();
}

void ArrayDeclaration::add_source(const ConfigNode& entry) {
  ArrayKey key(*reader_, entry, entry.key());
  const bool is_list = entry.is(Type::array) && entry.form().kind == FieldSchema::Kind::list;
  const bool is_file = entry.is(Type::object) && entry.form().marker == "file";
  if (!is_list && !is_file) return sources_.push_back({entry, std::move(key)});
  if (key.rank > 0) {
    entry.fail(fmt::format("a {} gives a whole array, counted from 0, so its key is {} alone",
                           is_list ? "list" : "file", quote(key.name)));
  }
  is_list ? add_list(entry, std::move(key)) : add_file(entry, std::move(key));
}

void ArrayDeclaration::add_list(const ConfigNode& list, ArrayKey key) {
  const auto add = [&](const ConfigNode& item, Subscripts subscripts) {
    key.rank = subscripts.rank;
    key.elements.assign(1, subscripts);
    sources_.push_back({item, key, true});
  };
  const std::vector<ConfigNode> rows = list.items();
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const Subscripts row = Subscripts{}.then(static_cast<std::int32_t>(i));
    if (rows[i].json().items().size() != rows.front().json().items().size()) {
      rows[i].fail(fmt::format("{} {}, but {}[0] {}; the rows of a matrix must all be as long",
                               element_name(key.name, row), shape_of(rows[i]), key.name, shape_of(rows.front())));
    }
    if (!rows[i].is(Type::array)) add(rows[i], row);
    std::int32_t column = 0;
    for (const ConfigNode& item : rows[i].items()) add(item, row.then(column++));
  }
}

void ArrayDeclaration::add_file(const ConfigNode& entry, ArrayKey key) {
  DataArray data = read_data_array(*reader_, entry);
  const auto length = static_cast<std::int32_t>(data.row_length);
  key.rank = length == 0 ? 1 : 2;
  key.elements.clear();
  key.elements.reserve(data.values.size());
  std::vector<FieldValue>& values_read = reader_->values_read;
  if (reader_->needs_parameter_slot && data.values.size() > values_read.size())
    values_read.reserve(2 * (values_read.size() + data.values.size()));
  for (std::int32_t k = 0; k < std::ssize(data.values); ++k)
    key.elements.push_back(length == 0 ? Subscripts{1, {k, 0}} : Subscripts{2, {k / length, k % length}});
  sources_.push_back({entry, std::move(key), true, std::nullopt, std::move(data.values)});
}

void ArrayDeclaration::check_ranks() const {
  const Source& first = sources_.front();
  for (const Source& source : sources_) {
    if (source.key.rank == first.key.rank) continue;
    source.entry.fail(fmt::format("{} has {} here, but {} at {}", quote(name()), index_count_text(source.key.rank),
                                  index_count_text(first.key.rank), first.entry.path()));
  }
}

bool ArrayDeclaration::overrides(const Source& single, const Source& other) {
  return !single.key.has_range && !single.is_whole_array &&
         single_key_overrides(single.entry, other.entry, other.key.has_range || other.is_whole_array, &other < &single);
}

void ArrayDeclaration::order_elements() {
  if (sources_.size() == 1) {
    subscripts_ = sources_.front().key.elements;
    origins_.resize(subscripts_.size());
    for (std::uint32_t k = 0; k < origins_.size(); ++k) origins_[k].index = k;
    return;
  }
  std::vector<std::pair<Subscripts, Origin>> all;
  for (std::uint32_t s = 0; s < sources_.size(); ++s) {
    std::uint32_t index = 0;
    for (const Subscripts subscripts : sources_[s].key.elements) all.emplace_back(subscripts, Origin{s, index++});
  }
  const auto by_subscripts = [](const auto& a, const auto& b) { return a.first < b.first; };
  if (!std::ranges::is_sorted(all, by_subscripts)) std::ranges::stable_sort(all, by_subscripts);
  for (const auto& [subscripts, origin] : all) {
    if (subscripts_.empty() || subscripts_.back() != subscripts) {
      subscripts_.push_back(subscripts);
      origins_.push_back(origin);
      continue;
    }
    const Source& earlier = sources_[origins_.back().source];
    const Source& later = sources_[origin.source];
    if (overrides(later, earlier)) {
      origins_.back() = origin;
    } else if (!overrides(earlier, later)) {
      later.entry.fail(fmt::format("{} has two {}, this and that of {}; narrow a range, or remove one of them",
                                   element_name(name(), subscripts), is_equation(later.entry) ? "equations" : "values",
                                   earlier.entry.path()));
    }
  }
}

void ArrayDeclaration::require_some() const {
  if (size() > 0) return;
  sources_.front().entry.fail(quote(name()) +
                              " has no elements, because the range is empty; a range is written "
                              "first..last, with both ends included");
}

bool ArrayDeclaration::declare_file_in_bulk(Scope& scope) {
  if (reader_->needs_parameter_slot || sources_.size() > 1 || sources_.front().values.size() < min_unlisted_elements)
    return false;
  const SubscriptBox box{subscripts_.front(), subscripts_.back()};
  scope.declare_on_demand(name(), box.lowest, box.highest,
                          [box, values = std::move(sources_.front().values)](Subscripts at) {
                            return box.contains(at) ? std::optional(values[box.offset_of(at)]) : std::nullopt;
                          });
  return true;
}

bool ArrayDeclaration::reads_indices(Source& source) {
  const auto is_index = [&](const std::string& word) { return std::ranges::count(source.key.variables, word) > 0; };
  if (source.syntax) return true;
  if (std::ranges::all_of(source.key.variables, &std::string::empty)) return false;
  if (std::ranges::none_of(names_in(source.entry), is_index)) return false;
  source.syntax = parse_expression(source.entry.json().text());
  return true;
}

TypedExpr ArrayDeclaration::build(std::size_t k, Scope& scope) {
  Source& source = sources_[origins_[k].source];
  const std::string& text = source.entry.json().text();
  const auto indices = source.key.indices_at(subscripts_[k]);
  std::string context;
  try {
    if (!source.syntax && !scope.on_random) scope.reading = source.entry.path();
    if (!source.syntax) source.syntax = parse_expression(text);
    return build_term(*source.syntax, reader_->graph(), scope, indices, source.key.elements.size());
  } catch (const TextError& error) {
    if (source.syntax && source.key.has_range) context = "for " + name_of(k) + ", ";
    throw InputError(Diagnostic{source.entry.location(), source.entry.path(), context + error.what(),
                                plain_symbols(text), error.offset()});
  }
}

bool ArrayDeclaration::uses_indices(std::size_t k, const ConfigNode& part) const {
  const auto& variables = sources_[origins_[k].source].key.variables;
  return std::ranges::any_of(names_in(part), [&](const auto& word) { return std::ranges::count(variables, word) > 0; });
}

TypedExpr ArrayDeclaration::expression_in(std::size_t k, const ConfigNode& part, Scope& scope) {
  if (!uses_indices(k, part)) return reader_->expression(part, scope);
  const ArrayKey& key = sources_[origins_[k].source].key;
  const std::string& text = part.json().text();
  try {
    return build_term(parse_expression(text), reader_->graph(), scope, key.indices_at(subscripts_[k]),
                      key.elements.size());
  } catch (const TextError& error) {
    throw InputError(Diagnostic{part.location(), part.path(), "for " + name_of(k) + ", " + error.what(),
                                plain_symbols(text), error.offset()});
  }
}

std::string ArrayDeclaration::path_of(std::size_t k) const {
  const ConfigNode& written = entry(k);
  if (written.key().empty()) return written.path();  // an item of a list
  return written.path().substr(0, written.path().size() - written.key().size()) + name_of(k);
}

/// Studies find an element by its own path, though a range or a file declares it.
TypedExpr ArrayDeclaration::value(std::size_t k) {
  static const FieldSchema any_value;
  TypedExpr term = written_value(k);
  std::string path = path_of(k);
  if (subscripts_[k].rank == 0 || path == entry(k).path()) return term;
  const bool is_in_file = entry(k).is(Type::object);
  Expr handle = is_in_file ? term.expr : Expr{};
  if (!handle && reader_->needs_parameter_slot && reader_->needs_parameter_slot(path)) {
    handle = reader_->graph().parameter(0);
    term.expr = reader_->graph().make(Op::add, term.expr, handle);
  }
  reader_->values_read.push_back({std::move(path), term, is_in_file ? &any_value : &entry(k).form(), handle});
  return term;
}

TypedExpr ArrayDeclaration::written_value(std::size_t k) {
  Source& source = sources_[origins_[k].source];
  if (!source.values.empty()) return source.values[source.is_whole_array ? origins_[k].index : 0];
  if (!reads_indices(source)) {
    const TypedExpr term = reader_->value(source.entry);
    if (source.key.has_range) source.values.push_back(term);
    return term;
  }
  const TypedExpr term = build(k, reader_->parameters);
  const FieldSchema& field = source.entry.form();
  const double number = term.expr.declared_value();
  const auto refuse = [&](const std::string& wish) {
    source.entry.fail(fmt::format("{} must be {}, but is {}", name_of(k), wish, rounded_text(number)));
  };
  if (!std::isfinite(number)) refuse("a finite number");
  if (field.kind == FieldSchema::Kind::whole && number != std::floor(number)) refuse("a whole number");
  if (number < field.min || number > field.max) refuse(field.range_text());
  return term;
}

TypedExpr ArrayDeclaration::expression(std::size_t k, Scope& scope) {
  const ConfigNode& written = entry(k);
  if (subscripts_[k].rank == 0 || written.is(Type::number)) return reader_->expression(written, scope);
  // Each element draws from streams of its own, however the ranges are split.
  if (scope.on_random) scope.reading = path_of(k);
  return build(k, scope);
}

TypedExpr ArrayDeclaration::expression_like(std::size_t k, Scope& scope, const TypedExpr& like, const char* what) {
  const TypedExpr term = expression(k, scope);
  if (term.dimension && term.dimension != like.dimension) reader_->check_like(entry(k), term, like, what + name_of(k));
  if (like.has_units) check_suits(*reader_, entry(k), term, like);
  return term;
}

}  // namespace simrun::scenario
