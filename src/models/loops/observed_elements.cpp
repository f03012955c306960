#include "models/loops/observed_elements.hpp"

#include <algorithm>
#include <utility>

#include "core/text.hpp"
#include "expr/graph/math.hpp"
#include "scenario/arrays/array_declaration.hpp"
#include "sim/graph/event_output.hpp"

namespace simrun::models::loops {
namespace {

constexpr std::string_view final_prefix = "final.";

[[noreturn]] void refuse_so_many() {
  throw Unsupported("columns, results, measures and events that name more than " +
                    rounded_text(limits::array_elements) +
                    " elements; list the wanted ones in output.columns and output.results");
}

std::vector<Subscripts> all_elements(const IndexBox& box, std::size_t rank) {
  if (box.size() > limits::array_elements) refuse_so_many();
  std::vector<Subscripts> all;
  for_each_element(box, rank, [&](Subscripts element) { all.push_back(element); });
  return all;
}

/// `ElementReader` follows a pile-up only if that ends the run.
bool goes_past_pile_ups(const ConfigNode& section) {
  return section.has("events") &&
         std::ranges::any_of(section["events"].items(), [](const ConfigNode& event) { return event.has("on_zeno"); });
}

/// Gives every name a value, and reports the elements that a formula reads.
class FormulaProbe final : public Scope {
 public:
  FormulaProbe(BuildContext& reader, std::function<void(const std::string&)> on_element)
      : Scope(&reader.parameters), any_{reader.graph().variable(0, 0)} {
    on_index = [this, note = std::move(on_element)](const std::string& name, std::span<const TypedExpr> indices) {
      Subscripts subscripts;
      for (const TypedExpr& index : indices.first(std::min(indices.size(), Subscripts::max)))
        subscripts = subscripts.then(index_from(index));
      note(element_name(name, subscripts));
      return any_;
    };
  }

  std::optional<TypedExpr> find(const std::string& name) override {
    if (has(name) || name == "pi") return Scope::find(name);
    return on_index(name, {});
  }

 private:
  TypedExpr any_;
};

}  // namespace

/// The solver never asks for the rate of an element that no event watches, but it must not pass for a constant.
ObservedElements::ObservedElements(BuildContext& reader, GraphModelBuilder& model, ProjectedSystem& projected,
                                   DerivedArrays& derived)
    : reader_(reader),
      model_(model),
      projected_(projected),
      derived_(derived),
      unknown_rate_(reader.graph().parameter(0) * model.system.time()) {}

void ObservedElements::offer(const NamedArray& array) {
  model_.scope.declare_on_demand(array.name, array.box.lowest(array.rank), array.box.highest(array.rank),
                                 [this, &array](Subscripts subscripts) { return element(array, subscripts); });
}

std::optional<TypedExpr> ObservedElements::element(const NamedArray& array, Subscripts subscripts) {
  if (!array.box.contains(subscripts)) return std::nullopt;
  const std::int64_t flat_index = array.box.offset_of(subscripts);
  std::unordered_map<std::int64_t, TypedExpr>& made = made_[&array];
  if (const auto found = made.find(flat_index); found != made.end()) return found->second;
  if (const auto total = totals_.find(&array); total != totals_.end()) {
    TypedExpr term = total->second.first;
    term.expr = model_.system.add_state(array.name, reader_.graph().constant(0));
    model_.system.set_derivative(term.expr, unknown_rate_);
    projected_.total_states.emplace_back(model_.system.states.size() - 1, total->second.second);
    origins_.resize(model_.system.states.size());
    origins_.back() = {&array, subscripts};
    return made[flat_index] = term;
  }
  if (array.kind == NamedArray::Kind::definition) {
    const RangeKey* const key = array.keys ? array.keys->key_of(subscripts) : nullptr;
    if (key == nullptr) return std::nullopt;
    const TypedExpr term = unrolled(*key, subscripts);
    return made[flat_index] = term;
  }
  System& system = model_.system;
  if (static_cast<double>(system.states.size()) > limits::array_elements) refuse_so_many();
  TypedExpr term = array.type;
  term.expr = system.add_state(element_name(array.name, subscripts), reader_.graph().constant(0));
  if (array.moves) system.states.back().derivative = unknown_rate_;
  projected_.elements.resize(system.states.size(), ProjectedSystem::no_element);
  projected_.elements.back() = static_cast<std::uint32_t>(array.start + flat_index);
  origins_.resize(system.states.size());
  origins_.back() = {&array, subscripts};
  const auto address = static_cast<std::size_t>(array.start + flat_index);
  if (address < projected_.loops.size && projected_.loops.is_nonnegative(address)) term.expr = max(0, term.expr);
  return made[flat_index] = term;
}

TypedExpr ObservedElements::unrolled(const RangeKey& key, Subscripts subscripts) {
  if (key.entry.is(Json::Type::number)) return {reader_.graph().constant(key.entry.json().number())};
  std::array<IndexValue, Subscripts::max> indices;
  for (std::size_t k = 0; k < indices.size(); ++k)
    indices[k] = {key.variables[k], static_cast<double>(subscripts.at[k])};
  const std::string& text = key.entry.json().text();
  const auto draw = [&, count = std::size_t{0}](RandomVariateKind kind) mutable {
    return element(derived_.draws(key, count++, kind), subscripts).value_or(TypedExpr{}).expr;
  };
  auto outer = std::exchange(model_.scope.on_random, draw);
  try {
    const auto [syntax, is_new] = parsed_.try_emplace(&key);
    if (is_new) syntax->second = parse_expression(text);
    const TypedExpr term = build_term(syntax->second, reader_.graph(), model_.scope, indices);
    model_.scope.on_random = std::move(outer);
    return term;
  } catch (const TextError& error) {
    model_.scope.on_random = std::move(outer);
    fail_in_text(key.entry, text, error);
  }
}

Expr ObservedElements::earlier(Expr state, double lag) {
  const auto [array, subscripts] = origin_of(state.node().address().index);
  if (array->kind == NamedArray::Kind::definition)
    throw Unsupported("an earlier value of a long sum in a column or a measure");
  return element(derived_.earlier(*array, lag), subscripts).value_or(TypedExpr{}).expr;
}

WantedColumns::WantedColumns(BuildContext& reader, const ConfigNode& scenario, LoopBodies& bodies,
                             bool all_are_too_many)
    : reader_(reader),
      bodies_(bodies),
      wants_all_(!all_are_too_many && (!scenario["output"]["results"] || scenario["plots"].given())),
      wants_states_(!scenario["output"]["columns"]),
      allows_whole_(reader.may_keep_arrays_whole && !goes_past_pile_ups(scenario["model"])) {
  if (wants_all_ && !allows_whole_) return;
  note_output(scenario["output"]);
  for (const ConfigNode& check : scenario["expect"].items()) note(check, check.key());
  note_formulas(scenario["measure"]);
  for (const std::string& name : reader.studied_elements.value_or(std::vector<std::string>{})) note(scenario, name);
  allows_whole_ = allows_whole_ && (wants_all_ || !scenario["plots"].given());
  if (!allows_whole_) return;
  for (const ConfigNode& plot : scenario["plots"].items()) note_plot(plot);
  if (!asks_for_changes(scenario["output"]) || !scenario["model"].has("events")) return;
  for (const ConfigNode& event : scenario["model"]["events"].items()) note_targets(event);
}

/// An error is left to the reader of the entry.
std::pair<const NamedArray*, bool> WantedColumns::note(const ConfigNode& entry, std::string text) {
  wants_all_ = wants_all_ || text == "final";
  if (text.starts_with(final_prefix)) text.erase(0, final_prefix.size());
  const bool has_subscripts = text.find('[') != std::string::npos;
  const NamedArray* const array = bodies_.find(array_name_in(text));
  if (array == nullptr) {
    others_.emplace_back(entry, text);
    return {nullptr, has_subscripts};
  }
  if (!has_subscripts) whole_.insert(array);
  std::set<Subscripts>& named = named_[array];
  DiagnosticList().attempt([&] {
    for (const Subscripts subscripts : ArrayKey(reader_, entry, text).elements) {
      if (subscripts.rank == array->rank && array->box.contains(subscripts)) named.insert(subscripts);
      if (subscripts.rank > 0 && subscripts.rank < array->rank) taken_apart_.insert(array);  // the results of a row
    }
  });
  return {array, has_subscripts};
}

void WantedColumns::note_output(const ConfigNode& output) {
  for (const ConfigNode& item : output["columns"].items()) {
    if (const auto [array, is_part] = note(item, item.text()); !is_part) shown_.insert(array);
  }
  for (const ConfigNode& item : output["results"].items()) {
    if (const auto [array, is_part] = note(item, item.text()); !is_part) kept_.insert(array);
    keeps_finals_ = keeps_finals_ || item.text() == "final";
  }
  for (const ConfigNode& item : output["units"].items()) {
    const auto [array, is_part] = note(item, item.key());
    if (array != nullptr && is_part && shows_whole(*array)) taken_apart_.insert(array);
  }
}

void WantedColumns::note_formulas(const ConfigNode& measures) {
  for (const ConfigNode& entry : measures.items()) {
    if (!entry.has("formula")) continue;
    FormulaProbe probe(reader_, [&](const std::string& name) { note(entry, name); });
    const bool is_read = DiagnosticList().attempt([&] {
      ArrayDeclaration formulas(reader_, {entry});
      for (std::size_t k = 0; k < formulas.size(); ++k) formulas.expression_in(k, entry["formula"], probe);
    });
    allows_whole_ = allows_whole_ && is_read;
  }
}

/// Only the strips of a heat map take an array as one column.
void WantedColumns::note_plot(const ConfigNode& plot) {
  allows_whole_ = allows_whole_ && plot["rows"].text() == "run";
  const bool has_strips = plot["style"].text() == "heat" && !plot["value"];
  for (const std::string key : {"x", "y", "value", "by"}) {
    if (!plot[key]) continue;
    const std::vector<ConfigNode> items = plot[key].is(Json::Type::array) ? plot[key].items() : std::vector{plot[key]};
    for (const ConfigNode& item : items) {
      const auto [array, is_part] = note(item, item.text());
      if (!is_part && !(has_strips && key == "y" && items.size() == 1)) taken_apart_.insert(array);
    }
  }
  for (const ConfigNode& item : plot["units"].items()) {
    if (const auto [array, is_part] = note(item, item.key()); is_part && has_strips) taken_apart_.insert(array);
  }
}

/// A log of changes lists what a single event sets in the order of the columns.
void WantedColumns::note_targets(const ConfigNode& event) {
  if (event["name"].text().find('[') != std::string::npos) return;
  const ConfigNode resets = event["set"];
  for (const ConfigNode& map : resets.is(Json::Type::array) ? resets.items() : std::vector{resets}) {
    for (const ConfigNode& entry : map.items()) {
      const NamedArray* const array = bodies_.find(array_name_in(entry.key()));
      if (array != nullptr && may_be_whole(*array)) note(entry, entry.key());
    }
  }
}

bool WantedColumns::shows_whole(const NamedArray& array) const {
  return wants_states_ ? array.kind == NamedArray::Kind::state : shown_.contains(&array);
}

bool WantedColumns::wants_whole(const NamedArray& array) const {
  return wants_all_ || whole_.contains(&array) || shows_whole(array);
}

/// A figure may draw each of a few elements apart.
bool WantedColumns::may_be_whole(const NamedArray& array) const {
  constexpr double most_drawn_apart = 32;
  return allows_whole_ && wants_whole(array) && array.box.size() > most_drawn_apart && !taken_apart_.contains(&array);
}

std::vector<Subscripts> WantedColumns::named_in(const NamedArray& array) const {
  std::set<Subscripts> some{array.box.lowest(array.rank), array.box.highest(array.rank)};
  constexpr std::size_t headlines_of_study = 12;
  for (std::size_t k = 0; reader_.studied_elements && may_be_whole(array) && k < headlines_of_study; ++k)
    some.insert(array.box.subscripts(array.rank).at(k));
  if (const auto named = named_.find(&array); named != named_.end())
    some.insert(named->second.begin(), named->second.end());
  return {some.begin(), some.end()};
}

std::vector<Subscripts> WantedColumns::of(const NamedArray& array) const {
  if (wants_whole(array)) return all_elements(array.box, array.rank);
  return named_.contains(&array) || array.kind == NamedArray::Kind::state ? named_in(array) : std::vector<Subscripts>{};
}

std::vector<Subscripts> WantedColumns::of_events(const RangeKey& range, const std::string& name) const {
  std::set<Subscripts> named;
  bool is_whole = wants_all_ || range.rank == 0;
  for (const auto& other : others_) {
    const std::string& text = other.second;
    is_whole = is_whole || text == name;
    if (array_name_in(text) != name) continue;
    DiagnosticList().attempt([&] {
      for (const Subscripts subscripts : ArrayKey(reader_, other.first, text.substr(0, text.rfind(']') + 1)).elements) {
        if (subscripts.rank == range.rank && range.box.contains(subscripts)) named.insert(subscripts);
      }
    });
  }
  return is_whole ? all_elements(range.box, range.rank) : std::vector(named.begin(), named.end());
}

}  // namespace simrun::models::loops
