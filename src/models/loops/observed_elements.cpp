#include "models/loops/observed_elements.hpp"

#include <utility>

#include "core/text.hpp"
#include "expr/graph/math.hpp"
#include "scenario/arrays/array_declaration.hpp"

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
  if (address < projected_.loops.size && projected_.loops.is_nonnegative(address)) term.expr = max(term.expr, 0);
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
      wants_states_(!scenario["output"]["columns"]) {
  if (wants_all_) return;
  const ConfigNode output = scenario["output"];
  for (const char* list : {"columns", "results"}) {
    for (const ConfigNode& item : output[list].items()) note(item, item.text());
  }
  for (const ConfigNode& map : {output["units"], scenario["expect"]}) {
    for (const ConfigNode& item : map.items()) note(item, item.key());
  }
  note_formulas(scenario["measure"]);
}

/// An error is left to the reader of the entry.
void WantedColumns::note(const ConfigNode& entry, std::string text) {
  wants_all_ = wants_all_ || text == "final";
  if (text.starts_with(final_prefix)) text.erase(0, final_prefix.size());
  const NamedArray* const array = bodies_.find(array_name_in(text));
  if (array == nullptr) {
    others_.emplace_back(entry, text);
    return;
  }
  if (text.find('[') == std::string::npos) whole_.insert(array);
  std::set<Subscripts>& named = named_[array];
  DiagnosticList().attempt([&] {
    for (const Subscripts subscripts : ArrayKey(reader_, entry, text).elements) {
      if (subscripts.rank == array->rank && array->box.contains(subscripts)) named.insert(subscripts);
    }
  });
}

void WantedColumns::note_formulas(const ConfigNode& measures) {
  for (const ConfigNode& entry : measures.items()) {
    if (!entry.has("formula")) continue;
    FormulaProbe probe(reader_, [&](const std::string& name) { note(entry, name); });
    DiagnosticList().attempt([&] {
      ArrayDeclaration formulas(reader_, {entry});
      for (std::size_t k = 0; k < formulas.size(); ++k) formulas.expression_in(k, entry["formula"], probe);
    });
  }
}

/// The two ends come too, so that a message about a missing column can say what the array runs over.
std::vector<Subscripts> WantedColumns::of(const NamedArray& array) const {
  const bool is_state = array.kind == NamedArray::Kind::state;
  if (wants_all_ || whole_.contains(&array) || (wants_states_ && is_state)) {
    return all_elements(array.box, array.rank);
  }
  const auto named = named_.find(&array);
  if (named == named_.end() && !is_state) return {};
  std::set<Subscripts> some{array.box.lowest(array.rank), array.box.highest(array.rank)};
  if (named != named_.end()) some.insert(named->second.begin(), named->second.end());
  return {some.begin(), some.end()};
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
