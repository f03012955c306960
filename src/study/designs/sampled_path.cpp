#include "study/designs/sampled_path.hpp"

#include <utility>

namespace simrun::study {

Sampler::Method sampling_method(const ConfigNode& entry, Sampler::Method absent) {
  if (!entry) return absent;
  if (entry.text() == "random") return Sampler::Method::random;
  return entry.text() == "sobol" ? Sampler::Method::sobol : Sampler::Method::latin_hypercube;
}

SampledPath read_sampled_path(StudyBuildContext& build_context, const ConfigNode& entry) {
  const std::size_t factor = build_context.add_new_factor(entry.key(), entry);
  build_context.warn_if_set(factor, entry);
  BuildContext& reader = build_context.reader;
  const TypedExpr kind = build_context.factors[factor].kind;
  const FieldSchema declaration = distribution_field("", kind.dimension, "");
  const std::size_t known = reader.values_read.size();
  Distribution distribution = read_distribution(reader, entry.as(declaration));
  bool has_bare_number = false;
  for (const FieldValue& value : std::span(reader.values_read).subspan(known)) {
    const std::string& key = value.field->name;
    if (key == "shape" || key == "stages" || key == "rate" || value.path.find(".weights[") != std::string::npos)
      continue;
    build_context.note_units(factor, value.term);
    has_bare_number =
        has_bare_number || (value.handle && !value.term.has_units && value.term.expr.declared_value() != 0);
  }
  reader.values_read.resize(known);
  if (kind.non_si && has_bare_number) {
    reader.warn("bare_number", entry,
                "a bare number is taken in SI units, though " + entry.key() + " is written in others; give its unit");
  }
  return {factor, std::move(distribution)};
}

}  // namespace simrun::study
