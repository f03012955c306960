#include "models/sbml/lowering.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/limits.hpp"
#include "core/text.hpp"
#include "core/time_grid.hpp"
#include "expr/graph/math.hpp"
#include "expr/passes/differentiate.hpp"

namespace simrun::models::sbml {

SbmlLowering::SbmlLowering(const SymbolTable& table, GivenValues& given, GraphModelBuilder& model)
    : table_(table),
      given_(given),
      model_(model),
      graph_(*model.system.graph),
      operations_(graph_),
      now_(moment_at(model.system.time(), false, 0)),
      start_(moment_at(model.start_time, true, 0)) {}

SbmlLowering::Moment& SbmlLowering::moment_at(Expr time, bool is_initial, double lag) {
  return moments_.try_emplace({time.id(), is_initial}, Moment{time, is_initial, lag}).first->second;
}

Expr SbmlLowering::lower(const Math& math, const Frame& frame, Moment& moment) {
  constexpr std::size_t deepest = 5 * limits::expression_depth;
  if (++depth_ > deepest)
    table_.document.fail(
        frame.line,
        fmt::format("formulas and the rules that they use are nested deeper than the limit of {}", deepest));
  if (static_cast<double>(++nodes_) > limits::sum_terms) {
    table_.document.fail(
        frame.line,
        fmt::format("with their functions written out, the formulas have more than {} terms, which is the limit",
                    rounded_text(limits::sum_terms)));
  }
  const Expr result = lower_node(math, frame, moment);
  --depth_;
  return result;
}

Expr SbmlLowering::lower_node(const Math& math, const Frame& frame, Moment& moment) {
  switch (math.kind) {
    case Math::Kind::number: return graph_.constant(math.number);
    case Math::Kind::time: return moment.time;
    case Math::Kind::name: return named(math.word, frame, moment);
    case Math::Kind::call: return called(math, frame, moment);
    case Math::Kind::operation: break;
  }
  if (math.word == "delay" && math.operands.size() == 2) return delayed(math, frame, moment);
  if (math.word == "rateOf" && math.operands.size() == 1) return rate_of(math.operands[0], frame, moment);
  Exprs operands;
  for (const Math& operand : math.operands) operands.push_back(lower(operand, frame, moment));
  try {
    return operations_.apply(math.word, operands);
  } catch (const TextError& error) {
    table_.document.fail(frame.line, error.what());
  }
}

Expr SbmlLowering::named(const std::string& id, const Frame& frame, Moment& moment) {
  if (frame.function == nullptr) return value(table_.at(id, frame.line), moment);
  const std::vector<std::string>& names = frame.function->arguments;
  const auto k = static_cast<std::size_t>(std::ranges::find(names, id) - names.begin());
  if (k == names.size())
    table_.document.fail(frame.line, quote(id) + " is not an argument of the function " + quote(frame.function->id));
  Expr& argument = frame.arguments[{k, &moment}];
  if (!argument) argument = lower(frame.call->operands[k], *frame.caller, moment);
  return argument;
}

Expr SbmlLowering::called(const Math& call, const Frame& frame, Moment& moment) {
  const FunctionBody& function = table_.function(call.word, frame.line);
  if (call.operands.size() != function.arguments.size()) {
    table_.document.fail(frame.line, fmt::format("the function {} takes {} arguments, not {}", quote(call.word),
                                                 function.arguments.size(), call.operands.size()));
  }
  for (const Frame* outer = &frame; outer != nullptr; outer = outer->caller) {
    if (outer->function == &function)
      table_.document.fail(frame.line, "the function " + quote(call.word) + " calls itself");
  }
  return lower(function.formula.math, {function.formula.line, &function, &call, &frame}, moment);
}

Expr SbmlLowering::delayed(const Math& math, const Frame& frame, Moment& moment) {
  const Expr lag = lower(math.operands[1], frame, moment);
  if (lag.is_run_constant() && !holds(both(0 <= lag, lag < infinity)))
    table_.document.fail(frame.line,
                         "a delay must be finite and not negative, but is " + rounded_text(lag.declared_value()));
  if (moment.is_initial || !lag.is_run_constant() || std::isnan(moment.lag))
    return lower(math.operands[0], frame, moment_at(moment.time - lag, moment.is_initial, not_a_number));
  const double total = TimeGrid(moment.lag, lag.specialize()).at(1);
  return lower(math.operands[0], frame, moment_at(now_.time - total, false, total));
}

Expr SbmlLowering::past_of(Expr subject, const Moment& moment, int line) {
  if (subject.is_run_constant() || moment.lag == 0) return subject;
  if (std::isnan(moment.lag))
    table_.document.fail(line, "this is read through a varying delay, which simrun cannot simulate");
  if (!model_.scope.on_delay)
    table_.document.fail(
        line, "this is read through a delay, which suits neither Gillespie's method nor a run backward in time");
  return model_.scope.on_delay(subject, moment.lag);
}

/// Before the start, nothing is changing.
Expr SbmlLowering::rate_of(const Math& math, const Frame& frame, Moment& moment) {
  const Expr rate = time_derivative(lower(math, frame, now_), frame.line);
  if (&moment == &now_) return rate;
  const Expr then = moment.is_initial ? at_start(rate, frame.line) : past_of(rate, moment, frame.line);
  return &moment == &start_ ? then : select(moment.time < start_.time, graph_.constant(0), then);
}

const Symbol& SbmlLowering::symbol_of(std::uint32_t state, int line) const {
  const auto found = states_.find(state);
  if (found == states_.end())
    table_.document.fail(
        line, "this needs the rate of what an algebraic rule or a fast reaction decides, which simrun cannot simulate");
  return *found->second;
}

Expr SbmlLowering::time_derivative(Expr subject, int line) {
  std::map<NodeId, Expr> rates{{now_.time.id(), graph_.constant(1)}};
  for (const std::uint32_t i : variables_read(tape_of(subject), state_buffer))
    rates[model_.system.state(i).id()] = derivative(i, line);
  const auto rate_of_leaf = [&](Expr leaf) {
    return rates.contains(leaf.id()) ? rates[leaf.id()] : graph_.constant(0);
  };
  return push_forward({&subject, 1}, rate_of_leaf).front();
}

Expr SbmlLowering::at_start(Expr subject, int line) {
  const Tape tape = tape_of(subject);
  if (std::ranges::count(tape.nodes, Op::delay_lookup, &Node::op) > 0 || !variables_read(tape, output_buffer).empty())
    table_.document.fail(line, "an initial value cannot use the rate of what has a delay");
  Exprs states(model_.system.states.size());
  for (const std::uint32_t i : variables_read(tape, state_buffer)) {
    const Symbol& symbol = symbol_of(i, line);
    states[i] = converted(symbol, start_, stores_concentration(symbol));
  }
  return substitute(tape, {std::span<const Expr>(&start_.time, 1), states}).front();
}

Expr SbmlLowering::value(const Symbol& symbol, Moment& moment) {
  if (!symbol.assignment) return converted(symbol, moment, symbol.means_concentration);
  const auto [known, is_new] = moment.values.try_emplace(&symbol);
  const int line = symbol.assignment->line;
  if (is_new) known->second = lower(symbol.assignment->math, {line}, moment);
  if (!known->second) table_.document.fail(line, quote(symbol.id) + " depends on itself, through a circle of rules");
  return known->second;
}

Expr SbmlLowering::convert(const GivenValue& given, const Symbol& symbol, Moment& moment, bool to_concentration) {
  if (given.is_concentration == to_concentration) return given.expr;
  const Expr size = value(*symbol.compartment, moment);
  return to_concentration ? given.expr / size : given.expr * size;
}

Expr SbmlLowering::converted(const Symbol& symbol, Moment& moment, bool to_concentration) {
  if (symbol.assignment)
    return convert({value(symbol, moment), symbol.means_concentration}, symbol, moment, to_concentration);
  if (moment.is_initial && symbol.is_unknown) {
    table_.document.fail(symbol.line,
                         "an initial value depends on " + quote(symbol.id) +
                             ", which only an implicit algebraic rule decides; simrun cannot simulate that");
  }
  const GivenValue known =
      moment.is_initial ? given(symbol, moment) : GivenValue{stored(symbol, moment), stores_concentration(symbol)};
  return convert(known, symbol, moment, to_concentration);
}

GivenValue SbmlLowering::given(const Symbol& symbol, Moment& moment) {
  if (!has_value(symbol))
    table_.document.fail(symbol.line,
                         fmt::format("{0} has no value; give it one here, or by --set {0}=VALUE", symbol.id));
  GivenValue value = given_.of(symbol).value_or(GivenValue{{}, symbol.means_concentration});
  if (!value.expr) {
    const auto [known, is_new] = moment.values.try_emplace(&symbol);
    if (is_new) known->second = lower(symbol.initial->math, {symbol.initial->line}, moment);
    if (!known->second)
      table_.document.fail(symbol.initial->line, "the initial value of " + quote(symbol.id) + " depends on itself");
    value.expr = known->second;
  }
  if (const Expr offset = given_.offset_of(value.name_for(symbol))) value.expr += offset;
  const GivenValue other{{}, !value.is_concentration};
  if (const Expr offset = symbol.is_species() ? given_.offset_of(other.name_for(symbol)) : Expr{})
    return {convert(value, symbol, moment, other.is_concentration) + offset, other.is_concentration};
  return value;
}

bool SbmlLowering::has_value(const Symbol& symbol) {
  return symbol.assignment || symbol.initial != nullptr || given_.of(symbol);
}

Expr SbmlLowering::initial(const Symbol& symbol, bool as_concentration) {
  if (!symbol.is_unknown) return converted(symbol, start_, as_concentration);
  return given(symbol, start_).expr;
}

bool SbmlLowering::stores_concentration(const Symbol& symbol) const {
  if (!symbol.means_concentration || (symbol.rate == nullptr && !symbol.is_unknown)) return false;
  const auto is_set = [](const Symbol* each) { return each->is_set_by_event; };
  return symbol.is_unknown ||
         std::ranges::none_of(table_.reached_from(Math::named(symbol.compartment->id), symbol.line), is_set);
}

Expr SbmlLowering::stored(const Symbol& symbol, Moment& moment) {
  const auto varying = stored_.find(&symbol);
  const bool is_concentration = stores_concentration(symbol);
  const Expr present = varying != stored_.end() ? varying->second : converted(symbol, start_, is_concentration);
  if (&moment == &now_) return present;
  const Expr past = past_of(present, moment, symbol.line);
  if (symbol.is_unknown) return past;
  const Expr history = converted(symbol, moment_at(moment.time, true, not_a_number), is_concentration);
  // A fast reaction moves its species at the start, so their past is not their first state.
  const bool is_first_state = history == converted(symbol, start_, is_concentration) &&
                              std::ranges::none_of(symbol.reactions, &ReactionDefinition::is_fast);
  return is_first_state ? past : select(moment.time < start_.time, history, past);
}

Expr SbmlLowering::yield(const ReactionDefinition& reaction, const Symbol& species) {
  Expr net = graph_.constant(0);
  for (const Participant& each : reaction.participants) {
    if (each.species == species.id) net += each.is_product ? value(each.stoichiometry) : -value(each.stoichiometry);
  }
  const std::string& factor = species.variable->conversion_factor;
  return factor.empty() ? net : net * value(table_.at(factor, species.line));
}

Expr SbmlLowering::derivative(std::uint32_t state, int line) {
  const Symbol& symbol = symbol_of(state, line);
  const auto [known, is_new] = derivatives_.try_emplace(state);
  if (!is_new && !known->second) table_.document.fail(line, "the rate of " + quote(symbol.id) + " depends on itself");
  if (!is_new) return known->second;
  Expr rate = symbol.rate != nullptr ? value(*symbol.rate) : graph_.constant(0);
  if (symbol.rate != nullptr && symbol.means_concentration && !stores_concentration(symbol)) {
    const Expr size = value(*symbol.compartment);
    rate = rate * size + value(symbol) * time_derivative(size, symbol.rate->line);
  }
  for (const ReactionDefinition* reaction : symbol.reactions) {
    if (!reaction->is_fast) rate += yield(*reaction, symbol) * value(table_.at(reaction->id, reaction->line));
  }
  return known->second = rate;
}

Expr SbmlLowering::add_state(const Symbol& symbol) {
  states_[static_cast<std::uint32_t>(model_.system.states.size())] = &symbol;
  const std::string name = stores_concentration(symbol) ? concentration_name(symbol.id) : symbol.id;
  return stored_[&symbol] = model_.system.add_state(name, graph_.constant(0));
}

void SbmlLowering::complete_states() {
  for (const auto& [state, symbol] : states_) {
    const Expr first = converted(*symbol, start_, stores_concentration(*symbol));
    if (!holds(abs(first) < infinity))
      table_.document.fail(symbol->line, fmt::format("{} changes, so it must start at a finite value, not {}",
                                                     symbol->id, rounded_text(first.declared_value())));
    model_.system.states[state].initial = first;
    model_.system.states[state].derivative = derivative(state, symbol->line);
  }
}

}  // namespace simrun::models::sbml
