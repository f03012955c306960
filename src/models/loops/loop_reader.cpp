#include "models/loops/loop_reader.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "models/equation_reading.hpp"
#include "models/event_reading.hpp"
#include "models/loops/array_reader.hpp"
#include "models/loops/events/event_ranges.hpp"
#include "models/loops/events/loop_process.hpp"
#include "models/loops/loop_lowering.hpp"
#include "models/loops/total_planning.hpp"
#include "ode/loops/nonlocal_switches.hpp"

namespace simrun::models::loops {
namespace {

/// The most elements that the single events of the small system may read.
constexpr std::size_t max_watched = 2000;

bool is_range(const ConfigNode& event) { return event["name"].text().find('[') != std::string::npos; }

bool is_zero(const RangeKey& key) {
  const Json& json = key.entry.json();
  return json.is(Json::Type::number) ? json.number() == 0 : parse_number(trimmed(json.text())) == 0;
}

/// The small system has no ranges of events, so its builder cannot see that one of them ends the run.
GraphModelBuilder::Time kind_of_time(const ConfigNode& scenario) {
  const auto stops = [](const ConfigNode& event) { return event["stop"].boolean(); };
  return !scenario["time"].has("stop") && std::ranges::any_of(scenario["model"]["events"].items(), stops)
             ? GraphModelBuilder::Time::ends_by_itself
             : GraphModelBuilder::Time::needs_stop;
}

class LoopReader final : private ArrayReader {
 public:
  LoopReader(BuildContext& reader, const ConfigNode& scenario, const LoopPolicy& policy)
      : ArrayReader(reader, scenario, policy, kind_of_time(scenario)), method_(scenario["integrator"].form().name) {}

  std::unique_ptr<Model> read() {
    read_declarations();
    allow_delays(model_);
    for (const ConfigNode& entry : section_["nonnegative"].items()) read_nonnegative(entry);
    read_derivatives();
    const LoopPlanner::Findings found = planner_.findings();
    read_noise();
    check_definitions();
    const Locating locating = choose_what_to_locate(found);
    if (projected_->has_range_events || section_["events"].items().empty()) plan_totals(false);
    const WantedColumns wanted = add_columns();
    std::set<std::int64_t> set_elements;
    if (projected_->has_range_events) {
      read_event_ranges(wanted);
    } else {
      for (const std::uint32_t state : read_single_events()) set_elements.insert(projected_->elements[state]);
    }
    if (!system().sums.empty() && (method_ == "rodas5p" || method_ == "radau5" || method_ == "backward_euler"))
      throw Unsupported("long sums with " + method_ + "; choose auto or bdf");
    check_all_change(set_elements,
                     "; give it a derivative (\"0\" to hold it), set it in an event, or make it a parameter");
    const bool has_nonlocal_corners = lower_loops(system(), locating, method_ == "milstein");
    if (policy_.wants_derivatives && !policy_.is_required && has_nonlocal_triggers(system()))
      throw Unsupported("derivatives through a trigger that reads a long sum or a delay");
    note_what_is_not_located(locating, has_nonlocal_corners || (found.has_kinks && !locating.corners));
    check_initial_values();
    return build();
  }

 private:
  bool has_noise() const { return !section_["noise"].items().empty(); }
  bool has_bounds() { return std::ranges::any_of(system().arrays, &LoopSystem::Array::has_nonnegative); }

  void read_nonnegative(const ConfigNode& entry) {
    NamedArray* const array = bodies_.find(array_name_in(entry.text()));
    if (array == nullptr || array->kind != NamedArray::Kind::state)
      entry.fail(quote(array_name_in(entry.text())) + " is not a state");
    const RangeKey key(reader_, entry, entry.text());
    has_doubtful_start_ = true;
    if (key.rank > 0 && (key.rank != array->rank || key.box.empty() || intersection(key.box, array->box) != key.box))
      throw Unsupported("'nonnegative' for elements that " + quote(array->name) + " does not have");
    LoopSystem::Array& own =
        system().arrays[static_cast<std::size_t>(std::ranges::find(state_arrays_, array) - state_arrays_.begin())];
    if (key.rank == 0 || key.box == array->box) {
      own.is_nonnegative = array->is_nonnegative = true;
      own.nonnegative_part.clear();
    }
    if (!own.is_nonnegative) add_nonnegative_part(own, *array, key);
  }

  void add_nonnegative_part(LoopSystem::Array& own, const NamedArray& array, const RangeKey& key) {
    if (own.nonnegative_part.empty())
      own.part_start = std::exchange(system().table_size, system().table_size + own.size());
    own.nonnegative_part.resize(own.size());
    for_each_element(key.box, key.rank, [&](Subscripts element) {
      own.nonnegative_part[static_cast<std::size_t>(array.box.offset_of(element))] = true;
    });
    planner_.add({.rank = array.rank, .box = array.box, .start = static_cast<std::int64_t>(own.part_start)}, key.box,
                 reader_.graph().constant(1), key.entry);
    for (Loop& loop : planner_.take_loops(false)) {
      loop.outputs.front().buffer = table_array;
      system().tables.push_back(std::move(loop));
    }
  }

  void read_derivatives() {
    for (const std::vector<ConfigNode>& entries : grouped_by_name(section_["derivatives"].items())) {
      RangeDeclaration equations(reader_, entries);
      NamedArray& array = state_of(equations);
      array.moves = !std::ranges::all_of(equations.keys, is_zero);
      derivatives_.emplace(&array, std::move(equations));
    }
    for (const std::vector<ConfigNode>& entries : grouped_by_name(section_["noise"].items()))
      state_of(noise_.emplace_back(reader_, entries)).moves = true;
    for (std::size_t a = 0; a < state_arrays_.size(); ++a) {
      const NamedArray& array = *state_arrays_[a];
      system().arrays[a].moves = array.moves;
      if (const auto found = derivatives_.find(&array); found != derivatives_.end())
        add_equations(array, found->second, "the derivative of ", dimensions::frequency);
      const auto& [entry, boxes] = undriven_.at(&array);
      for (const IndexBox& box : boxes) planner_.add(array, box, reader_.graph().constant(0), entry);
    }
    system().derivatives = planner_.take_loops(true);
  }

  void read_noise() {
    std::set<std::string> processes;
    for (const ConfigNode& entry : section_["noise"].items()) {
      if (!entry.is(Json::Type::object)) continue;
      if (entry.items().empty()) entry.fail(R"(names no Wiener process; write one, as in {"w": 1})");
      for (const ConfigNode& process : entry.items()) {
        if (process.key().find('[') != std::string::npos) throw Unsupported("a shared Wiener process with an index");
        check_user_name(process.key(), process);
        processes.insert(process.key());
      }
    }
    system().noise.processes.assign(processes.begin(), processes.end());
    for (const RangeDeclaration& keys : noise_) {
      for (const auto& [k, box] : keys.blocks) add_noise(state_of(keys), keys.keys[k], box);
    }
    system().noise.loops = planner_.take_loops(true);
  }

  void add_noise(const NamedArray& array, const RangeKey& key, const IndexBox& box) {
    LoopSystem::Noise& noise = system().noise;
    const auto add = [&](const RangeKey& coefficient, std::ptrdiff_t block) {
      const NamedArray terms{.rank = array.rank,
                             .box = array.box,
                             .start = array.start + block * static_cast<std::int64_t>(system().size)};
      planner_.add(terms, box, read_like(array, coefficient, box, "the noise of ", dimensions::time.to_the(-0.5)),
                   coefficient.entry);
    };
    mark_driven(array, box);
    if (!key.entry.is(Json::Type::object)) {
      for_each_element(box, array.rank, [&](Subscripts element) {
        noise.states.push_back(static_cast<std::uint32_t>(array.start + array.box.offset_of(element)));
      });
      return add(key, LoopSystem::Noise::diffusion);
    }
    if (system().array_of(static_cast<std::size_t>(array.start)).has_nonnegative() || method_ == "milstein")
      throw Unsupported("shared Wiener processes with milstein or 'nonnegative'");
    for (const ConfigNode& process : key.entry.items())
      add(key.with_entry(process), LoopSystem::Noise::term_count +
                                       (std::ranges::find(noise.processes, process.key()) - noise.processes.begin()));
  }

  /// Of a single event. The trigger is read only if it has a sum of its own, since reading a delay has the loops keep a
  /// past.
  bool watches_long_sum(const ConfigNode& event) {
    const ConfigNode trigger = event[event["when"] ? "when" : "crosses"];
    if (!trigger || is_range(event)) return false;
    const auto is_long = [&](const RangeKey& key, const IndexBox& box) {
      return longest_sum(bodies_, system(), bodies_.read(key, box).expr) > max_watched;
    };
    if (has_sum(trigger)) return is_long({reader_, trigger, ""}, {});
    return std::ranges::any_of(names_in(trigger), [&](const std::string& name) {
      const NamedArray* const array = bodies_.find(name);
      if (array == nullptr || array->kind != NamedArray::Kind::definition || !array->keys) return false;
      const RangeDeclaration& keys = *array->keys;
      return std::ranges::any_of(keys.blocks,
                                 [&](const auto& block) { return is_long(keys.keys[block.key], block.box); });
    });
  }

  /// Corners are located where no element reads another, so that it costs little, or where other instants cut the
  /// steps anyway, or where they can hide a whole pulse.
  Locating choose_what_to_locate(const LoopPlanner::Findings& found) {
    const ConfigNode integrator = scenario_["integrator"];
    const bool locates = !has_noise() && (!integrator["locate_events"] || integrator["locate_events"].boolean());
    const bool is_adaptive = !integrator["step"];
    const bool is_rough = ((found.has_kinks || found.has_jumps || (has_bounds() && !is_adaptive)) && locates) ||
                          (found.has_roots && !has_noise());
    const std::vector<ConfigNode> events = section_["events"].items();
    const bool watches_sum = std::ranges::any_of(events, std::bind_front(&LoopReader::watches_long_sum, this));
    // Unrolled, each nonnegative term of such a sum would be a switch inside the trigger.
    require_size(is_rough && !(watches_sum && has_bounds()) ? min_rough_elements : min_elements);

    // Loops have derivatives only through the events that they fire themselves.
    const bool takes_all_events = policy_.wants_derivatives && !policy_.is_required && !events.empty() && locates;
    const bool has_crossings =
        (found.has_jumps && locates) || std::ranges::any_of(events, is_range) || takes_all_events;
    const bool has_instants = has_bounds() || has_crossings || watches_sum;
    const bool are_corners_cheap =
        has_crossings || ((has_bounds() || events.empty()) && has_separate_elements(system()));
    const bool runs_forward = model_.span.direction() > 0;
    const Locating locating{.conditions = locates,
                            .jumps = locates && found.has_jumps,
                            .corners = locates && is_adaptive && found.has_kinks && !policy_.wants_derivatives &&
                                       runs_forward && (are_corners_cheap || found.has_clipped_peaks) &&
                                       (has_instants || std::isfinite(model_.span.stop)),
                            .zero_bounds = locates && is_adaptive,
                            .only_projects = method_ == "backward_euler"};
    projected_->has_range_events = has_instants || locating.corners;
    if (has_instants && !runs_forward)
      throw Unsupported("ranges of events, switches or 'nonnegative' backward in time");
    if ((has_noise() || !system().earlier.empty()) && model_.span.direction() < 0)
      throw Unsupported("noise or delays backward in time");
    return locating;
  }

  void note_what_is_not_located(const Locating& locating, bool has_free_corners) {
    std::vector<std::string> notes;
    if (locating.conditions && has_free_corners)
      notes.emplace_back(
          "the corners of abs, min and max were not located, and a narrow pulse made of them can be missed");
    if (locating.conditions && !locating.zero_bounds && has_bounds())
      notes.emplace_back("the times at which states reach 0 were not located");
    model_.finalize = [notes](FinalizeContext& ending) {
      for (const std::string& note : notes) ending.report.notes.push_back("the ranges ran as loops, so " + note);
    };
  }

  void read_event_ranges(const WantedColumns& wanted) {
    std::vector<Loop> shared = std::exchange(system().sums, {});
    const std::size_t shared_size = system().sum_size;
    for (const NamedArray* array : event_ranges_.read(section_["events"], wanted)) mark_driven(*array, array->box);
    system().event_sums = std::exchange(system().sums, std::move(shared));
    system().event_sum_size = system().sum_size - shared_size;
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

  /// The small system's solver fires these. Returns the small states that they set.
  std::set<std::uint32_t> read_single_events() {
    for (const ConfigNode& event : section_["events"].items()) {
      for (const char* key : {"set", "on_zeno"}) observe_targets(event[key]);
    }
    read_events(reader_, section_["events"], model_);
    std::set<std::uint32_t> set_states;
    Exprs guards;
    for (const Event& event : model_.system.events) {
      if (event.guard) guards.push_back(event.guard);
      for (const std::vector<Reset>* resets : {&event.resets, &event.on_zeno}) {
        for (const Reset& reset : *resets) set_states.insert(reset.states.begin(), reset.states.end());
      }
    }
    std::set<std::uint32_t> steered = set_states;
    for (const std::uint32_t state : variables_read(reader_.graph().tape(guards), state_buffer)) steered.insert(state);
    projected_->steered.assign(steered.begin(), steered.end());
    give_derivatives(std::move(guards));
    return set_states;
  }

  /// The solver asks how fast a guard moves, and seldom for higher rates, which need the neighbours' equations.
  void give_derivatives(Exprs readers) {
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

  void check_delays(const IntegratorSettings& settings) {
    if (system().earlier.empty()) return;
    constexpr double max_lags_in_run = 1e4;
    const double lag = system().min_lag();
    if (method_ == "rodas5p") throw Unsupported("delays with rodas5p");
    if (lag < settings.step) throw Unsupported("a delay that is shorter than the step");
    if (!policy_.is_required && settings.step == 0 && model_.span.stop - model_.span.start > max_lags_in_run * lag)
      throw Unsupported("short delays");
  }

  std::unique_ptr<Model> build() {
    System& small = model_.system;
    const Expr zero = reader_.graph().constant(0);
    for (std::size_t i = 0; !section_["events"].items().empty() && i < column_states_; ++i) {
      model_.logged_before.push_back({small.states[i].name + ".before", small.state(i)});
      model_.logged_after.push_back({small.states[i].name + ".after", small.state(i)});
    }
    for (const LoopSystem::Signal& signal : system().signals) {
      projected_->signal_states.push_back(static_cast<std::uint32_t>(small.states.size()));
      small.set_derivative(small.add_state("a signal", zero), signal.source);
    }
    // This has the integrator read as for any system with noise.
    if (has_noise()) small.states.push_back({.name = "the noise", .initial = zero, .derivative = zero, .noise = zero});
    model_.report_events();
    std::unique_ptr<GraphModel> model = build_model();
    if (model->integration) check_delays(model->integration->settings);
    event_ranges_.describe_output(*model);
    // Without its `integration`, nothing takes the small system for the whole.
    model->loop_integration = std::move(model->integration);
    projected_->event_results = event_ranges_.results();
    model->process = loop_process(*model);
    return model;
  }

  std::string method_;
  std::map<const NamedArray*, RangeDeclaration> derivatives_;
  std::deque<RangeDeclaration> noise_;
  EventRanges event_ranges_{reader_, model_, bodies_, planner_, derived_, projected_->loops};
};

}  // namespace

std::unique_ptr<Model> read_as_loops(BuildContext& reader, const ConfigNode& scenario, const LoopPolicy& policy) {
  return LoopReader(reader, scenario, policy).read();
}

}  // namespace simrun::models::loops
