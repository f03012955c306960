#include "observe/measure.hpp"

#include <algorithm>
#include <array>

#include "core/text.hpp"
#include "scenario/arrays/array_declaration.hpp"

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

double checked_time(const ConfigNode& entry, double value, const OutputVariable& time) {
  if (time.name == "n" && value != std::floor(value))
    entry.fail("counts steps, so it must be a whole number, but is " + exact_text(value));
  return value;
}

/// Element k of the measures of one name.
Measure read_measure(BuildContext& reader, ArrayDeclaration& elements, std::size_t k, Scope& scope,
                     const OutputVariable& time, const TimeSpan& span) {
  const ConfigNode& entry = elements.entry(k);
  const Form& form = *std::ranges::find(forms, entry.form().marker, &Form::key);
  TypedExpr subject = elements.expression_in(k, entry[form.key], scope);
  if (form.kind == Kind::first_time || form.kind == Kind::last_time) {
    if (!subject.is_condition)
      entry[form.key].fail("expected a condition, such as 'x > 0', found " + (entry[form.key].is(Json::Type::number)
                                                                                  ? to_text(entry[form.key].json())
                                                                                  : quote(entry[form.key].text())));
    subject = {subject.expr};
  }
  const auto time_in = [&](const ConfigNode& part) {
    if (!elements.uses_indices(k, part)) return read_time(reader, part, time);
    const TypedExpr term = elements.expression_in(k, part, reader.parameters);
    reader.check_like(part, term, {.dimension = time.term.dimension}, "like " + time.name + ", this");
    if (!std::isfinite(term.expr.specialize()))
      part.fail("must be a finite number, but is not for " + elements.name_of(k));
    return checked_time(part, term.expr.specialize(), time);
  };
  Measure measure{{elements.name_of(k), kind_of_result(form.kind, subject, time.term)}, form.kind, subject.expr};
  if (form.kind == Kind::value) {
    measure.from = time_in(entry["at"]);
    measure.before_events = entry["before"].boolean();
  }
  if (entry["from"]) measure.from = time_in(entry["from"]);
  if (entry["to"]) measure.to = time_in(entry["to"]);
  if (measure.from && measure.to && span.before(*measure.to, *measure.from)) {
    if (span.direction() > 0) entry["to"].fail("is before 'from', which is " + rounded_text(*measure.from));
    std::swap(measure.from, measure.to);
  }
  return measure;
}

FieldSchemas measure_forms() {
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
  return all;
}

}  // namespace

FieldSchema measure_field() {
  return field::map("measure", field::one_of("", measure_forms, ""),
                    "Results of your own, computed on the solution and not on the rows. A key may have a range.");
}

double read_time(BuildContext& reader, const ConfigNode& entry, const OutputVariable& time) {
  return checked_time(entry, reader.bound(entry, {.dimension = time.term.dimension}, time.name), time);
}

std::vector<Measure> read_measures(BuildContext& reader, const ConfigNode& measures, Scope& scope,
                                   const OutputVariable& time, const TimeSpan& span) {
  std::vector<ConfigNode> entries = measures.items();
  std::erase_if(entries, [](const ConfigNode& entry) { return entry.has("formula"); });
  std::vector<Measure> all;
  for (const std::vector<ConfigNode>& group : grouped_by_name(entries)) {
    // An invalid one still has a name, so that references to it cause no further diagnostics.
    const bool has_elements = reader.diagnostics.attempt([&] {
      ArrayDeclaration elements(reader, group);
      elements.require_some();
      for (std::size_t k = 0; k < elements.size(); ++k) {
        all.push_back({{elements.name_of(k)}, Kind::max, {}});
        elements.attempt(k, [&] { all.back() = read_measure(reader, elements, k, scope, time, span); });
      }
    });
    if (!has_elements) all.push_back({{group.front().key()}, Kind::max, {}});
  }
  return all;
}

}  // namespace simrun::observe
