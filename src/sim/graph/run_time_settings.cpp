#include "sim/graph/run_time_settings.hpp"

#include <algorithm>
#include <cmath>

#include "core/limits.hpp"
#include "expr/graph/math.hpp"
#include "ode/events/zero_crossing_detector.hpp"

namespace simrun::sim {
namespace {

/// Null if it was not read as one number.
Expr field_at(const BuildContext& reader, std::string_view path) {
  const auto found = std::ranges::find(reader.values_read, path, &FieldValue::path);
  return found != reader.values_read.end() ? found->term.expr : Expr{};
}

/// Each is stricter than a check that a reader makes of the span: of the steps, the rows and the periodic events.
Exprs conditions_on_stop(Expr stop, const System& system, const TimeSpan& span, const IntegratorSettings& settings,
                         const OutputSpec& table) {
  const Expr duration = span.direction() * (stop - span.start);
  Exprs conditions{0 < duration};
  for (const double step : {settings.step, settings.max_step}) {
    if (step == 0) continue;
    conditions.push_back(duration < step * (settings.max_steps - 1));
    conditions.push_back(64 * epsilon * abs(stop) < step);
  }
  if (table.every) conditions.push_back(duration < *table.every * limits::rows / 2);
  for (const Event& event : system.events) {
    if (event.trigger == Event::Trigger::every) conditions.push_back(duration < 1e9 * event.times[Event::period]);
  }
  return conditions;
}

}  // namespace

RunTimeSettings::RunTimeSettings(const BuildContext& reader, const System& system, const TimeSpan& span,
                                 const IntegratorSettings& settings, const OutputSpec& table) {
  const Expr tighten = field_at(reader, "integrator.tighten");
  if (tighten && tighten.declared_value() != 0) return;
  Exprs values{field_at(reader, "time.stop"), field_at(reader, "integrator.rtol"), field_at(reader, "integrator.atol")};
  Expr& stop = values.front();
  if (stop) conditions_ = conditions_on_stop(stop, system, span, settings, table);
  const auto is_false = [](Expr condition) { return condition.declared_value() == 0; };
  if (stop && (stop.declared_value() != span.stop || std::ranges::any_of(conditions_, is_false))) {
    stop = {};
    conditions_.clear();
  }
  for (Expr& value : values) {
    if (value) assumptions_.push_back(value);
    if (!value) value = system.graph->constant(not_a_number);
  }
  program_.emplace(in_order(values));
}

RunTimeSettings::Values RunTimeSettings::under(std::span<const double> parameters) const {
  if (!program_) return {};
  thread_local std::vector<double> frame;
  frame.resize(program_->code.size());
  program_->prepare(parameters, frame.data());
  const std::vector<Program::Store>& stores = program_->stores;
  return {frame[stores[0].slot], frame[stores[1].slot], frame[stores[2].slot]};
}

bool RunTimeSettings::Values::operator==(const Values& other) const {
  return same_value(stop, other.stop) && same_value(rtol, other.rtol) && same_value(atol, other.atol);
}

TimeSpan RunTimeSettings::Values::applied_to(TimeSpan span) const {
  if (!std::isnan(stop)) span.stop = stop;
  return span;
}

std::optional<IntegratorSettings> RunTimeSettings::Values::applied_to(const IntegratorSettings& settings) const {
  const bool changes_rtol = !std::isnan(rtol) && rtol != settings.rtol;
  const bool changes_atol = !std::isnan(atol) && !settings.atol.empty() && atol != settings.atol.front();
  if (!changes_rtol && !changes_atol) return std::nullopt;
  IntegratorSettings changed = settings;
  if (changes_rtol) changed.rtol = rtol;
  if (changes_atol) std::ranges::fill(changed.atol, atol);
  return changed;
}

}  // namespace simrun::sim
