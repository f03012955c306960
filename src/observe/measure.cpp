#include "observe/measure.hpp"

#include <algorithm>
#include <array>

#include "core/text.hpp"

namespace simrun::observe {
namespace {

using Kind = Measure::Kind;

struct Form {
  Kind kind;
  const char* key;
  const char* help;
};

constexpr auto forms = std::to_array<Form>({
    {Kind::max, "max", "The highest value of an expression."},
    {Kind::min, "min", "The lowest value of an expression."},
    {Kind::time_of_max, "time_of_max", "When an expression is highest."},
    {Kind::time_of_min, "time_of_min", "When an expression is lowest."},
    {Kind::integral, "integral", "The integral of an expression over time."},
    {Kind::mean, "mean", "The mean of an expression, weighted by time."},
    {Kind::rms, "rms", "The root mean square of an expression, weighted by time."},
    {Kind::value, "value", "The value of an expression at one time."},
    {Kind::first_time, "first_time", "The first time at which a condition is true."},
    {Kind::last_time, "last_time", "The last time at which a condition is true, such as a settling time."},
});

TypedExpr kind_of_result(Kind kind, const TypedExpr& subject, const TypedExpr& time) {
  if (kind == Kind::integral) {
    return {.dimension = subject.dimension && time.dimension ? std::optional(*subject.dimension * *time.dimension)
                                                             : std::nullopt};
  }
  const bool is_time =
      kind == Kind::time_of_max || kind == Kind::time_of_min || kind == Kind::first_time || kind == Kind::last_time;
  return is_time ? time : subject;
}

Measure read_measure(BuildContext& reader, const ConfigNode& entry, Scope& scope, const OutputVariable& time,
                     const TimeSpan& span) {
  const Form& form = *std::ranges::find(forms, entry.form().marker, &Form::key);
  const bool needs_condition = form.kind == Kind::first_time || form.kind == Kind::last_time;
  const TypedExpr subject =
      needs_condition ? TypedExpr{reader.condition(entry[form.key], scope)} : reader.expression(entry[form.key], scope);
  Measure measure{{entry.key(), kind_of_result(form.kind, subject, time.term)}, form.kind, subject.expr};
  if (form.kind == Kind::value) {
    measure.from = read_time(reader, entry["at"], time);
    measure.before_events = entry["before"].boolean();
  }
  if (entry["from"]) measure.from = read_time(reader, entry["from"], time);
  if (entry["to"]) measure.to = read_time(reader, entry["to"], time);
  if (measure.from && measure.to && span.before(*measure.to, *measure.from)) {
    if (span.direction() > 0) entry["to"].fail("is before 'from', which is " + rounded_text(*measure.from));
    std::swap(measure.from, measure.to);
  }
  return measure;
}

}  // namespace

FieldSchema measure_field() {
  const FieldSchemas window{field::value("from", std::nullopt, "The time at which to start looking."),
                            field::value("to", std::nullopt, "The time at which to stop looking.")};
  const FieldSchemas instant{
      field::value("at", std::nullopt, "The time of a value.").required(),
      field::boolean("before", "Read the value before that instant's events.").with_default(Json::boolean(false))};
  FieldSchemas all;
  for (const Form& form : forms) {
    const FieldSchemas subject{field::expression(form.key, form.help).required()};
    all.push_back(field::object("", subject + (form.kind == Kind::value ? instant : window), "").marked_by(form.key));
  }
  all.push_back(
      field::object("", {field::expression("formula", "An expression in the parameters and other results.").required()},
                    "")
          .marked_by("formula"));
  return field::map("measure", field::one_of("", all, ""),
                    "Results of your own, computed on the solution and not on the rows.");
}

double read_time(BuildContext& reader, const ConfigNode& entry, const OutputVariable& time) {
  const double value = reader.bound(entry, {.dimension = time.term.dimension}, time.name);
  if (time.name == "n" && value != std::floor(value))
    entry.fail("counts steps, so it must be a whole number, but is " + exact_text(value));
  return value;
}

std::vector<Measure> read_measures(BuildContext& reader, const ConfigNode& measures, Scope& scope,
                                   const OutputVariable& time, const TimeSpan& span) {
  std::vector<Measure> all;
  for (const ConfigNode& entry : measures.items()) {
    // An invalid one still has a name, so that references to it cause no further diagnostics.
    Measure measure{{entry.key()}, Kind::max, {}};
    if (entry.has("formula")) continue;
    reader.diagnostics.attempt([&] { measure = read_measure(reader, entry, scope, time, span); });
    all.push_back(measure);
  }
  return all;
}

}  // namespace simrun::observe
