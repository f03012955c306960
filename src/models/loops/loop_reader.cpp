#include "models/loops/loop_reader.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "models/equation_reading.hpp"
#include "models/event_reading.hpp"
#include "models/loops/loop_planner.hpp"
#include "models/loops/observed_elements.hpp"
#include "ode/solver.hpp"
#include "sim/graph/graph_model.hpp"

namespace simrun::models::loops {
namespace {

constexpr double terms_per_element = 50;

class LoopProcess final : public Process {
 public:
  LoopProcess(const ProjectedSystem& system, const Integration& small, const ProcessSetup& setup)
      : integrator_(system, small.settings, setup.parameters),
        solver_(small.dynamics, small.settings, setup.span, setup.parameters, setup.key, setup.observer,
                {integrator_.initial_state(),
                 [this](const StepperSetup& stepper) { return integrator_.make_stepper(stepper); }}) {}

  bool advance(std::size_t max_steps) override { return solver_.advance(max_steps); }
  StateView now() override { return solver_.now(); }
  std::string stop_reason() const override { return solver_.stop_reason(); }
  Stats stats() const override { return solver_.stats(); }
  std::vector<EventRecord> records() const override { return solver_.records(); }

 private:
  LoopIntegrator integrator_;
  Solver solver_;
};

bool is_listed(const ConfigNode& entry) { return entry.is(Json::Type::array) || entry.is(Json::Type::object); }

bool is_zero(const RangeKey& key) {
  const Json& json = key.entry.json();
  return json.is(Json::Type::number) ? json.number() == 0 : parse_number(trimmed(json.text())) == 0;
}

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

class LoopReader {
 public:
  LoopReader(BuildContext& reader, const ConfigNode& scenario, const LoopPolicy& policy)
      : reader_(reader),
        scenario_(scenario),
        section_(scenario["model"]),
        policy_(policy),
        model_(reader, scenario, GraphModelBuilder::Time::needs_stop) {}

  std::unique_ptr<Model> read() {
    for (const std::vector<ConfigNode>& entries : grouped_by_name(section_["states"].items())) read_state(entries);
    system().initial = planner_.take_loops(false);
    for (const ConfigNode& entry : section_["inputs"].items()) {
      model_.scope.declare(entry.key(), entry);
      model_.scope.add(entry.key(), read_input(reader_, entry, model_.time()));
    }
    for (const std::vector<ConfigNode>& entries : grouped_by_name(section_["define"].items()))
      declare_definition(entries);
    read_derivatives();
    check_definitions();
    check_findings();
    if (has_doubtful_start_) check_initial_values();
    add_columns();
    read_all_events();
    check_all_change();
    return build();
  }

 private:
  LoopSystem& system() { return projected_->loops; }

  NamedArray& declare(const ConfigNode& entry, NamedArray array) {
    model_.scope.declare(array.name, entry);
    NamedArray& kept = bodies_.add(std::move(array));
    observed_.offer(kept);
    return kept;
  }

  NamedArray ranged(const std::vector<ConfigNode>& entries, NamedArray::Kind kind) {
    RangeDeclaration keys(reader_, entries);
    keys.require_full();
    return {.kind = kind, .name = keys.name, .rank = keys.rank, .box = keys.bounds, .keys = std::move(keys)};
  }

  NamedArray listed_state(const std::vector<ConfigNode>& entries) {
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

  void read_state(const std::vector<ConfigNode>& entries) {
    const bool has_list = std::ranges::any_of(entries, is_listed);
    NamedArray& array =
        declare(entries.front(), has_list ? listed_state(entries) : ranged(entries, NamedArray::Kind::state));
    array.start = static_cast<std::int64_t>(system().size);
    array.moves = false;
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
      const auto is_index = [&](const std::string& name) { return std::ranges::count(key.variables, name) > 0; };
      const bool varies = std::ranges::any_of(names_in(key.entry), is_index);
      if (!varies && !shared[k].expr) shared[k] = reader_.value(key.entry);
      const TypedExpr value = varies ? bodies_.read(key, box, true) : shared[k];
      merge_type(array, value);
      has_doubtful_start_ = has_doubtful_start_ || may_have_no_value(value.expr);
      planner_.add(array, box, value.expr, key.entry);
    }
  }

  void declare_definition(const std::vector<ConfigNode>& entries) {
    declare(entries.front(), ranged(entries, NamedArray::Kind::definition));
  }

  /// One that no derivative uses has not been read yet.
  void check_definitions() {
    for (const std::vector<ConfigNode>& entries : grouped_by_name(section_["define"].items())) {
      const std::optional<RangeDeclaration>& keys = bodies_.find(array_name_in(entries.front().key()))->keys;
      if (!keys) continue;
      for (const auto& [k, box] : keys->blocks) bodies_.read(keys->keys[k], box);
    }
  }

  NamedArray& state_of(const RangeDeclaration& equations) {
    NamedArray* const array = bodies_.find(equations.name);
    const ConfigNode& entry = equations.keys.front().entry;
    if (array == nullptr || array->kind != NamedArray::Kind::state)
      entry.fail(quote(equations.name) + " is not a state");
    if (array->rank != equations.rank) entry.fail(quote(array->name) + " has " + index_count_text(array->rank));
    for (const auto& [k, box] : equations.blocks) {
      const std::vector<IndexBox> outside = without({box}, array->box);
      if (!outside.empty())
        equations.keys[k].entry.fail(model_.scope.describe_missing(array->name, outside.front().lowest(array->rank)));
    }
    return *array;
  }

  void read_derivatives() {
    for (const std::vector<ConfigNode>& entries : grouped_by_name(section_["derivatives"].items())) {
      RangeDeclaration equations(reader_, entries);
      NamedArray& array = state_of(equations);
      array.moves = !std::ranges::all_of(equations.keys, is_zero);
      derivatives_.emplace(&array, std::move(equations));
    }
    for (const LoopSystem::Array& state : system().arrays) {
      const NamedArray& array = *bodies_.find(state.name);
      auto& [entry, boxes] = undriven_.at(&array);
      if (const auto found = derivatives_.find(&array); found != derivatives_.end())
        add_equations(array, found->second, boxes);
      for (const IndexBox& box : boxes) planner_.add(array, box, reader_.graph().constant(0), entry);
    }
    system().derivatives = planner_.take_loops(true);
  }

  void add_equations(const NamedArray& array, const RangeDeclaration& equations, std::vector<IndexBox>& undriven) {
    TypedExpr like = array.type;
    if (like.dimension) like.dimension = *like.dimension * dimensions::frequency;
    for (const auto& [k, box] : equations.blocks) {
      const RangeKey& key = equations.keys[k];
      const TypedExpr body = bodies_.read(key, box);
      reader_.check_like(key.entry, body, like,
                         "the derivative of " + element_name(array.name, box.lowest(array.rank)));
      planner_.add(array, box, body.expr, key.entry);
      undriven = without(undriven, box);
    }
  }

  void check_findings() {
    const LoopPlanner::Findings& found = planner_.findings();
    const ConfigNode integrator = scenario_["integrator"];
    const bool locates = integrator["locate_events"].boolean();
    if (found.has_jumps && locates) {
      throw Unsupported(
          "conditions on the states, whose crossings they cannot locate; write a limiter with min, max and abs, or set "
          "integrator.locate_events to false");
    }
    const std::string& method = integrator.form().name;
    if (!system().sums.empty() && (method == "rodas5p" || method == "radau5" || method == "backward_euler"))
      throw Unsupported("long sums with " + method + "; choose auto or bdf");
    const bool is_rough = (found.has_kinks && locates) || found.has_roots;
    const double size = static_cast<double>(system().size) + found.terms / terms_per_element;
    if (!policy_.is_required && size < (is_rough ? min_rough_elements : min_elements))
      throw Unsupported("small models");
    if (!found.has_kinks || !locates) return;
    model_.finalize = [](FinalizeContext& ending) {
      ending.report.notes.emplace_back("the ranges ran as loops, so the corners of abs, min and max were not located");
    };
  }

  void check_initial_values() {
    const std::vector<double> state = LoopRhs(system(), reader_.graph().parameters()).initial_state();
    const auto bad = std::ranges::find_if_not(state, [](double value) { return std::isfinite(value); });
    if (bad == state.end()) return;
    section_["states"].fail(system().name_of(static_cast<std::size_t>(bad - state.begin())) +
                            " must be a finite number, but is " + rounded_text(*bad));
  }

  void add_columns() {
    const bool are_too_many = policy_.elements > limits::array_elements;
    const WantedColumns wanted(reader_, scenario_, bodies_, are_too_many);
    if (are_too_many && !scenario_["output"]["results"]) {
      reader_.warn("results_left_out", section_["states"],
                   "there are too many final values to keep, so only those that the scenario names are; list them in "
                   "output.results");
    }
    for (const NamedArray::Kind kind : {NamedArray::Kind::state, NamedArray::Kind::definition}) {
      for (const NamedArray& array : bodies_.arrays()) {
        for (const Subscripts subscripts : array.kind == kind ? wanted.of(array) : std::vector<Subscripts>{}) {
          if (const auto term = observed_.element(array, subscripts))
            model_.add_column(element_name(array.name, subscripts), *term);
        }
      }
      if (kind != NamedArray::Kind::state) continue;
      model_.end_default_columns();
      column_states_ = model_.system.states.size();
    }
    for (const ConfigNode& entry : section_["inputs"].items())
      model_.add_column(entry.key(), model_.scope.meaning_of(entry.key()));
  }

  /// The states that an event sets must exist before it is read.
  void observe_targets(const ConfigNode& resets) {
    for (const ConfigNode& map : resets.is(Json::Type::array) ? resets.items() : std::vector{resets}) {
      for (const ConfigNode& entry : map.items()) {
        const NamedArray* const array = bodies_.find(array_name_in(entry.key()));
        if (array == nullptr) continue;
        for (const Subscripts subscripts : ArrayKey(reader_, entry, entry.key()).elements) {
          if (subscripts.rank == array->rank) observed_.element(*array, subscripts);
        }
      }
    }
  }

  void read_all_events() {
    for (const ConfigNode& event : section_["events"].items()) {
      if (event["name"].text().find('[') != std::string::npos) throw Unsupported("ranges of events");
      for (const char* key : {"set", "on_zeno"}) observe_targets(event[key]);
    }
    read_events(reader_, section_["events"], model_);
    Exprs guards;
    for (const Event& event : model_.system.events) {
      if (event.guard) guards.push_back(event.guard);
      for (const std::vector<Reset>* resets : {&event.resets, &event.on_zeno}) {
        for (const Reset& reset : *resets) set_states_.insert(reset.states.begin(), reset.states.end());
      }
    }
    std::set<std::uint32_t> steered = set_states_;
    for (const std::uint32_t state : variables_read(reader_.graph().tape(guards), state_buffer)) steered.insert(state);
    projected_->steered.assign(steered.begin(), steered.end());
    give_derivatives(std::move(guards));
  }

  /// The solver asks how fast a guard moves, and seldom for higher rates, which need the neighbours' equations.
  void give_derivatives(Exprs readers) {
    constexpr std::size_t max_watched = 2000;
    constexpr std::size_t max_neighbours = 100;
    for (std::size_t order = 1; order <= CompiledMode::highest_rate; ++order) {
      const std::vector<std::uint32_t> states = variables_read(reader_.graph().tape(readers), state_buffer);
      if (order > 1 && states.size() > max_neighbours) return;
      if (states.size() > max_watched) throw Unsupported("events that watch more than 2000 elements");
      readers.clear();
      for (const std::uint32_t state : states) {
        const auto [array, subscripts] = observed_.origin_of(state);
        const auto equations = derivatives_.find(array);
        const RangeKey* const key = equations != derivatives_.end() ? equations->second.key_of(subscripts) : nullptr;
        readers.push_back(key != nullptr ? observed_.unrolled(*key, subscripts).expr : reader_.graph().constant(0));
        model_.system.states[state].derivative = readers.back();
      }
    }
  }

  void check_all_change() {
    std::set<std::int64_t> set_elements;
    for (const std::uint32_t state : set_states_) set_elements.insert(projected_->elements[state]);
    for (const auto& [array, undriven] : undriven_) {
      for (const IndexBox& box : undriven.boxes) {
        AxisNumbers point{};
        do {
          Subscripts element = box.lowest(array->rank);
          for (std::size_t k = 0; k < array->rank; ++k) element.at[k] += static_cast<std::int32_t>(point[k]);
          if (set_elements.contains(array->start + array->box.offset_of(element))) continue;
          undriven.entry.fail("nothing changes " + quote(element_name(array->name, element)) +
                              "; give it a derivative (\"0\" to hold it), set it in an event, or make it a parameter");
        } while (next_point(point, box.counts));
      }
    }
  }

  std::unique_ptr<Model> build() {
    System& small = model_.system;
    for (std::size_t i = 0; !small.events.empty() && i < column_states_; ++i) {
      model_.logged_before.push_back({small.states[i].name + ".before", small.state(i)});
      model_.logged_after.push_back({small.states[i].name + ".after", small.state(i)});
    }
    for (const LoopSystem::Signal& signal : system().signals) {
      projected_->signal_states.push_back(static_cast<std::uint32_t>(small.states.size()));
      small.set_derivative(small.add_state("a signal", reader_.graph().constant(0)), signal.source);
    }
    model_.report_events();
    std::unique_ptr<Model> built = model_.build();
    if (reader_.graph().has_failures()) throw Unsupported("tables that fail outside their range, or indices that vary");
    auto& model = dynamic_cast<GraphModel&>(*built);
    projected_->elements.resize(model.system.states.size(), ProjectedSystem::no_element);
    // Without its `integration`, nothing takes the small system for the whole.
    model.process = [projected = projected_, integration = std::move(model.integration)](const ProcessSetup& setup) {
      return std::make_unique<LoopProcess>(*projected, *integration, setup);
    };
    return built;
  }

  struct Undriven {
    ConfigNode entry;
    std::vector<IndexBox> boxes;
  };

  BuildContext& reader_;
  ConfigNode scenario_;
  ConfigNode section_;
  LoopPolicy policy_;
  GraphModelBuilder model_;
  std::shared_ptr<ProjectedSystem> projected_ = std::make_shared<ProjectedSystem>();
  LoopBodies bodies_{reader_, model_.scope};
  LoopPlanner planner_{bodies_, projected_->loops};
  ObservedElements observed_{reader_, model_, *projected_};
  std::deque<NamedArray> initial_lists_;
  std::map<const NamedArray*, RangeDeclaration> derivatives_;
  std::map<const NamedArray*, Undriven> undriven_;  ///< the elements with no derivative
  std::set<std::uint32_t> set_states_;              ///< of the small system, by events
  std::size_t column_states_ = 0;
  bool has_doubtful_start_ = false;
};

}  // namespace

std::unique_ptr<Model> read_as_loops(BuildContext& reader, const ConfigNode& scenario, const LoopPolicy& policy) {
  return LoopReader(reader, scenario, policy).read();
}

}  // namespace simrun::models::loops
