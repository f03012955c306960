#include "models/loops/array_reader.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "models/equation_reading.hpp"
#include "models/loops/total_planning.hpp"

namespace simrun::models::loops {
namespace {

bool is_listed(const ConfigNode& entry) { return entry.is(Json::Type::array) || entry.is(Json::Type::object); }

/// False where only an overflow could make a value infinite or NaN, which the first step would report.
bool may_have_no_value(Expr value) {
  const Tape tape = tape_of(value);
  return std::ranges::any_of(tape.nodes, [&](const Node& node) {
    const Node& second = tape.nodes[node.operands[1]];
    if (node.is_run_constant) return !std::isfinite(node.value);
    if (node.op == Op::divide) return !second.is_run_constant || second.value == 0;
    constexpr std::array harmless{Op::variable, Op::negate, Op::add,        Op::subtract, Op::multiply,
                                  Op::sin,      Op::cos,    Op::tanh,       Op::abs,      Op::min,
                                  Op::max,      Op::less,   Op::less_equal, Op::equal,    Op::select};
    return std::ranges::count(harmless, node.op) == 0;
  });
}

}  // namespace

ArrayReader::ArrayReader(BuildContext& reader, const ConfigNode& scenario, const LoopPolicy& policy,
                         GraphModelBuilder::Time time)
    : reader_(reader),
      scenario_(scenario),
      section_(scenario["model"]),
      policy_(policy),
      model_(reader, scenario, time),
      bodies_(reader, model_.scope, derived_, model_.start_time, time == GraphModelBuilder::Time::discrete) {}

void ArrayReader::read_declarations() {
  for (const ConfigNode& entry : scenario_["parameters"].items())
    bodies_.parameter_keys[array_name_in(entry.key())].push_back(entry);
  for (const std::vector<ConfigNode>& entries : grouped_by_name(section_["states"].items())) read_state(entries);
  system().initial = planner_.take_loops(false);
  for (const ConfigNode& entry : section_["inputs"].items()) {
    model_.scope.declare(entry.key(), entry);
    model_.scope.add(entry.key(), read_input(reader_, entry, model_.time()));
  }
  for (const std::vector<ConfigNode>& entries : grouped_by_name(section_["define"].items()))
    declare(entries.front(), ranged(entries, NamedArray::Kind::definition));
}

NamedArray& ArrayReader::declare(const ConfigNode& entry, NamedArray array) {
  model_.scope.declare(array.name, entry);
  NamedArray& kept = bodies_.add(std::move(array));
  observed_.offer(kept);
  return kept;
}

NamedArray ArrayReader::ranged(const std::vector<ConfigNode>& entries, NamedArray::Kind kind) {
  RangeDeclaration keys(reader_, entries);
  keys.require_full();
  return {.kind = kind, .name = keys.name, .rank = keys.rank, .box = keys.bounds, .keys = std::move(keys)};
}

NamedArray ArrayReader::listed_state(const std::vector<ConfigNode>& entries) {
  ArrayDeclaration elements(reader_, entries);
  const IndexBox box = box_of(elements.name(), elements.subscripts());
  NamedArray array{.name = elements.name(), .rank = elements.subscripts().front().rank, .box = box};
  for (std::size_t k = 0; k < elements.size(); ++k) {
    const TypedExpr value = elements.value(k);
    merge_type(array, value);
    array.listed.push_back(value.expr);
  }
  return array;
}

void ArrayReader::read_state(const std::vector<ConfigNode>& entries) {
  const bool has_list = std::ranges::any_of(entries, is_listed);
  NamedArray& array =
      declare(entries.front(), has_list ? listed_state(entries) : ranged(entries, NamedArray::Kind::state));
  array.start = static_cast<std::int64_t>(system().size);
  array.moves = false;
  state_arrays_.push_back(&array);
  system().arrays.push_back({array.name, array.box.lowest(array.rank), array.box.counts, system().size});
  system().size += static_cast<std::size_t>(array.box.size());
  undriven_.emplace(&array, Undriven{entries.front(), {array.box}});
  if (!array.keys) {
    NamedArray& values = initial_lists_.emplace_back(array);
    values.kind = NamedArray::Kind::parameter;
    return planner_.add(array, array.box, bodies_.element(values, bodies_.indices_in(array.box, array.rank)),
                        entries.front());
  }
  const RangeDeclaration& values = *array.keys;
  std::vector<TypedExpr> shared(values.keys.size());
  for (const auto& [k, box] : values.blocks) {
    const RangeKey& key = values.keys[k];
    const bool varies = key.reads_index();
    if (!varies && !shared[k].expr) shared[k] = reader_.value(key.entry);
    const TypedExpr value = varies ? bodies_.read(key, box, true) : shared[k];
    merge_type(array, value);
    has_doubtful_start_ = has_doubtful_start_ || may_have_no_value(value.expr);
    for (const IndexBox& rest : plan_varied_elements(array, key, box, shared[k]))
      planner_.add(array, rest, value.expr, key.entry);
  }
}

/// Gives a field and an initial value of its own to each element of the box that a study names, and returns the rest.
std::vector<IndexBox> ArrayReader::plan_varied_elements(const NamedArray& array, const RangeKey& key,
                                                        const IndexBox& box, const TypedExpr& shared) {
  std::vector<IndexBox> rest{box};
  for (const std::string& name : reader_.varied_elements) {
    const auto [array_name, element] = split_element_name(name);
    if (array_name != array.name || name == key.entry.key() || !box.subscripts(array.rank).contains(element)) continue;
    FieldValue value{path_before_key(key.entry) + name,
                     shared.expr ? shared : bodies_.read(key, box_around(element), true), &key.entry.form()};
    if (!value.term.expr.is_run_constant()) throw Unsupported("a long sum in an initial value that a study varies");
    if (reader_.needs_parameter_slot && reader_.needs_parameter_slot(value.path)) {
      value.handle = reader_.graph().parameter(0);
      value.term.expr = reader_.graph().make(Op::add, value.term.expr, value.handle);
    }
    planner_.add(array, box_around(element), value.term.expr, key.entry);
    reader_.values_read.push_back(std::move(value));
    rest = without(rest, box_around(element));
  }
  return rest;
}

/// One that no equation uses has not been read yet.
void ArrayReader::check_definitions() {
  for (const std::vector<ConfigNode>& entries : grouped_by_name(section_["define"].items())) {
    const std::optional<RangeDeclaration>& keys = bodies_.find(array_name_in(entries.front().key()))->keys;
    if (!keys) continue;
    for (const auto& [k, box] : keys->blocks) bodies_.read(keys->keys[k], box);
  }
}

void ArrayReader::plan_totals(bool is_recurrence) {
  if (policy_.wants_derivatives) return;
  const std::size_t shared_size = system().sum_size;
  for (const ConfigNode& entry : section_["define"].items()) {
    const NamedArray& array = *bodies_.find(array_name_in(entry.key()));
    if (array.rank > 0 || !array.keys) continue;
    const TypedExpr body = bodies_.read(array.keys->keys.front(), array.box);
    if (const auto total = plan_total(bodies_, planner_, system(), body.expr, entry, is_recurrence))
      observed_.offer_total(array, body, *total);
  }
  planner_.forget_sums_from(shared_size);
}

NamedArray& ArrayReader::state_of(const RangeDeclaration& equations) {
  NamedArray* const array = bodies_.find(equations.name);
  const ConfigNode& entry = equations.keys.front().entry;
  if (array == nullptr || array->kind != NamedArray::Kind::state) entry.fail(quote(equations.name) + " is not a state");
  if (array->rank != equations.rank) entry.fail(quote(array->name) + " has " + index_count_text(array->rank));
  for (const auto& [k, box] : equations.blocks) {
    const std::vector<IndexBox> outside = without({box}, array->box);
    if (!outside.empty())
      equations.keys[k].entry.fail(model_.scope.describe_missing(array->name, outside.front().lowest(array->rank)));
  }
  return *array;
}

void ArrayReader::check_initial_values() {
  if (!has_doubtful_start_) return;
  const std::vector<double> state = LoopRhs(system(), reader_.graph().parameters()).initial_state();
  for (const LoopSystem::Array& array : system().arrays) {
    for (std::size_t i = array.start; array.has_nonnegative() && i < array.start + array.size(); ++i) {
      if (state[i] < 0 && array.is_nonnegative_at(i))
        section_["nonnegative"].fail(array.name_of(i) + " starts at " + rounded_text(state[i]) + ", below zero");
    }
  }
  const auto bad = std::ranges::find_if_not(state, [](double value) { return std::isfinite(value); });
  if (bad == state.end()) return;
  section_["states"].fail(system().name_of(static_cast<std::size_t>(bad - state.begin())) +
                          " must be a finite number, but is " + rounded_text(*bad));
}

void ArrayReader::add_equations(const NamedArray& array, const RangeDeclaration& equations, const std::string& what,
                                const Dimension& factor) {
  for (const auto& [k, box] : equations.blocks) {
    planner_.add(array, box, read_like(array, equations.keys[k], box, what, factor), equations.keys[k].entry);
    mark_driven(array, box);
  }
}

Expr ArrayReader::read_like(const NamedArray& array, const RangeKey& key, const IndexBox& box, const std::string& what,
                            const Dimension& factor) {
  TypedExpr like = array.type;
  if (like.dimension) like.dimension = *like.dimension * factor;
  const TypedExpr body = bodies_.read(key, box);
  reader_.check_like(key.entry, body, like, what + element_name(array.name, box.lowest(array.rank)));
  return body.expr;
}

void ArrayReader::mark_driven(const NamedArray& array, const IndexBox& box) {
  std::vector<IndexBox>& boxes = undriven_.at(&array).boxes;
  boxes = without(boxes, box);
}

void ArrayReader::check_all_change(const std::set<std::int64_t>& set_elements, const std::string& advice) {
  for (const NamedArray* array : state_arrays_) {
    const Undriven& undriven = undriven_.at(array);
    for (const IndexBox& box : undriven.boxes) {
      for_each_element(box, array->rank, [&](Subscripts element) {
        if (!set_elements.contains(array->start + array->box.offset_of(element)))
          undriven.entry.fail("nothing changes " + quote(element_name(array->name, element)) + advice);
      });
    }
  }
}

void ArrayReader::require_size(double least) {
  constexpr double terms_per_element = 50;
  const double size =
      static_cast<double>(system().size) + policy_.events + planner_.findings().terms / terms_per_element;
  if (!policy_.is_required && size < least) throw Unsupported("small models");
}

void ArrayReader::add_columns_of(const NamedArray& array, const WantedColumns& wanted) {
  const bool is_whole = wanted.may_be_whole(array) && whole_.add(array, wanted, model_.columns().size());
  for (const Subscripts subscripts : is_whole ? wanted.named_in(array) : wanted.of(array)) {
    if (const auto term = observed_.element(array, subscripts))
      model_.add_column(element_name(array.name, subscripts), *term);
  }
}

WantedColumns ArrayReader::add_columns() {
  const bool shows_all =
      reader_.may_keep_arrays_whole &&
      (reader_.studied_elements || (!scenario_["output"]["columns"] && !scenario_["output"]["results"]));
  const bool are_too_many = policy_.elements > limits::array_elements && !shows_all;
  WantedColumns wanted(reader_, scenario_, bodies_, are_too_many);
  if (are_too_many && !scenario_["output"]["results"]) {
    reader_.warn("results_left_out", section_["states"],
                 "there are too many final values to keep, so only those that the scenario names are; list them in "
                 "output.results");
  }
  for (const NamedArray::Kind kind : {NamedArray::Kind::state, NamedArray::Kind::definition}) {
    // NOLINTNEXTLINE(modernize-loop-convert): planning a definition may add arrays
    for (std::size_t a = 0; a < bodies_.arrays().size(); ++a) {
      const NamedArray& array = bodies_.arrays()[a];
      if (array.kind == kind && !array.is_formula_range) add_columns_of(array, wanted);
    }
    if (kind != NamedArray::Kind::state) continue;
    model_.end_default_columns();
    column_states_ = model_.system.states.size();
  }
  for (const ConfigNode& entry : section_["inputs"].items())
    model_.add_column(entry.key(), model_.scope.meaning_of(entry.key()));
  return wanted;
}

std::unique_ptr<GraphModel> ArrayReader::build_model() {
  if (!whole_.empty() && section_.form().name != "recurrence") {
    projected_->fraction_state = static_cast<std::uint32_t>(model_.system.states.size());
    model_.system.add_state("the fraction of the step", reader_.graph().constant(0));
  }
  std::unique_ptr<GraphModel> model(&dynamic_cast<GraphModel&>(*model_.build().release()));
  if (reader_.graph().has_failures()) throw Unsupported("tables that fail outside their range, or indices that vary");
  projected_->elements.resize(model->system.states.size(), ProjectedSystem::no_element);
  model->loops = projected_;
  if (reader_.diagnostics.empty()) whole_.declare_in(*model);
  return model;
}

}  // namespace simrun::models::loops
