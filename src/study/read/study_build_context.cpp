#include "study/read/study_build_context.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_set>
#include <utility>

#include "core/text.hpp"
#include "core/units/units.hpp"

namespace simrun::study {

ConfigNode descend(const ConfigNode& entry, const std::string& path) {
  if (!entry || entry.path() == path) return entry;
  const FieldSchema& form = entry.form();
  std::vector<ConfigNode> inside;
  if (form.kind == FieldSchema::Kind::list || form.kind == FieldSchema::Kind::map) inside = entry.items();
  for (const FieldSchema& key : form.kind == FieldSchema::Kind::object ? form.children : FieldList())
    inside.push_back(entry[key.name]);
  for (const ConfigNode& each : inside) {
    const std::string& own = each.path();
    if (path.starts_with(own) && (path == own || path[own.size()] == '.' || path[own.size()] == '['))
      return descend(each, path);
  }
  return entry;
}

StudyBuildContext::StudyBuildContext(BuildContext& study_reader, Document document, const Registry& registry,
                                     const std::vector<Setting>& initial_overrides, ArrayOutput arrays)
    : reader(study_reader), scratch_(std::move(document)), registry_(registry) {
  // What uses a parameter may have been set aside for now.
  const auto read = [&] {
    scratch_.set_parameters.clear();
    specialized_ = std::make_unique<SpecializedModel>(scratch_, registry, factors, Point(), nullptr, false, arrays);
  };
  try {
    read();
  } catch (const InputError&) {
    if (initial_overrides.empty()) throw;
    has_opened_ = true;
    for (const Setting& setting : initial_overrides) scratch_.set(setting.path, setting.value);
    read();
  }
}

std::string StudyBuildContext::full_path(const std::string& path, const ConfigNode& entry) {
  // This spares copying the scenario for each of many paths.
  const std::string first_step = path.substr(0, path.find_first_of(".["));
  const Json* parameters = scratch_.root.find("parameters");
  std::string likely =
      (parameters != nullptr && parameters->find(first_step) != nullptr ? "parameters." : "model.") + path;
  if (scratch_.schema->child(first_step) != nullptr) likely = path;
  if (value_of(likely) != nullptr) return likely;

  Json placeholder(0.0);
  placeholder.location = entry.location();
  std::string full;
  try {
    full = Document(scratch_).set(path, std::move(placeholder));
  } catch (const InputError& error) {
    const Diagnostic& diagnostic = error.diagnostics().front();
    entry.fail((diagnostic.path.empty() ? "" : diagnostic.path + " ") + diagnostic.message);
  }
  for (const char* section : {"study", "expect", "output"}) {
    if (full == section || full.starts_with(section + std::string(".")))
      entry.fail(std::string("a study cannot vary '") + section + "'");
  }
  return full;
}

std::vector<std::string> StudyBuildContext::numeric_paths() const {
  const std::vector<std::string>& unused = compiled().unused_parameters;
  std::vector<std::string> paths;
  std::unordered_set<std::string_view> seen;
  for (const FieldValue& value : compiled().values) {
    const std::string_view path = value.path;
    const std::string_view section = path.substr(0, path.find('.') + 1);
    const bool is_wanted = section == "model." || (section == "parameters." &&
                                                   std::ranges::count(unused, path.substr(0, path.find('['))) == 0);
    if (!is_wanted || !seen.insert(path).second || is_count(value.path)) continue;
    // A short path is looked up at the top and among the parameters first.
    const std::string name(path.substr(section.size()));
    const std::string first_step = name.substr(0, name.find_first_of(".["));
    const Json* parameters = scratch_.root.find("parameters");
    const bool is_hidden = scratch_.schema->child(first_step) != nullptr ||
                           (section == "model." && parameters != nullptr && parameters->find(first_step) != nullptr);
    paths.push_back(is_hidden ? value.path : name);
  }
  return paths;
}

std::string StudyBuildContext::path_for_header(const std::string& header) const {
  std::vector<std::string> alike;
  for (const FieldValue& value : compiled().values) {
    for (const std::string& path : {value.path, value.path.substr(value.path.find('.') + 1)}) {
      if (path == header) return header;
      if (path.size() == header.size() && lowercase(path) == lowercase(header)) alike.push_back(path);
    }
  }
  const bool is_top_level = scratch_.schema->child(lowercase(header.substr(0, header.find('.')))) != nullptr;
  if (alike.empty())
    return is_top_level && !header.starts_with("parameters") && !header.starts_with("model") ? lowercase(header)
                                                                                             : header;
  return std::ranges::count(alike, alike.front()) == std::ssize(alike) ? alike.front() : header;
}

std::size_t StudyBuildContext::add_number(const std::string& path, const ConfigNode& entry) {
  const std::string full = full_path(path, entry);
  if (value_of(full) != nullptr) {
    const std::size_t factor = add_factor(path, entry);
    factors[factor].is_count = is_count(full);
    return factor;
  }
  std::vector<std::string> known;
  const std::string section = full.substr(0, full.size() - path.size());
  for (const FieldValue& value : compiled().values) {
    if (value.path.starts_with(section)) known.push_back(value.path.substr(section.size()));
  }
  entry.fail(quote(path) + " is not a number in this scenario" + suggestion(path, known));
}

std::size_t StudyBuildContext::add_factor(const std::string& path, const ConfigNode& entry) {
  const std::string full = full_path(path, entry);
  const auto [where, is_new] = index_by_path_.try_emplace(full, factors.size());
  if (!is_new) return where->second;
  Factor& factor = factors.emplace_back(Factor{path, full, entry.location()});
  if (const FieldValue* value = value_of(full)) factor.kind = value->term;
  factor.kind.expr = {};
  return where->second;
}

std::size_t StudyBuildContext::add_new_factor(const std::string& path, const ConfigNode& entry) {
  const std::size_t known = factors.size();
  const std::size_t factor = add_factor(path, entry);
  if (factor < known)
    entry.fail(quote(path) + " is the same field as " + quote(factors[factor].name) +
               ", which the study varies already");
  for (const FactorLevel& variant :
       factors.front().path.empty() ? factors.front().options : std::vector<FactorLevel>{}) {
    if (std::ranges::count(variant.settings, factors[factor].path, &Setting::path) == 0) continue;
    entry.fail("would undo what the variant " + quote(variant.label) +
               " sets; vary a second parameter, such as a factor on this one");
  }
  return factor;
}

void StudyBuildContext::warn_if_set(std::size_t factor, const ConfigNode& entry) {
  const ConfigNode written = entry_at(factors[factor].path);
  const Location& where = written.location();
  const bool is_from_command_line =
      written.given() && written.path() == factors[factor].path && where.file && where.line == 0;
  if (is_from_command_line && !has_opened_ && entry.location().line > 0)
    reader.warn("overridden", entry,
                "the study gives " + factors[factor].name + " its own values, so --set has no effect on it");
}

bool StudyBuildContext::starts_a_path(const std::string& name) const {
  const ConfigNode scenario(scratch_.root, *scratch_.schema);
  const std::string first_step = name.substr(0, name.find_first_of(".["));
  const bool is_prose = first_step == "title" || first_step == "description";
  return !is_prose &&
         (scenario["parameters"].has(first_step) || scenario["model"].form().child(first_step) != nullptr ||
          scratch_.schema->child(first_step) != nullptr);
}

bool StudyBuildContext::is_count(const std::string& full_path) const {
  const FieldValue* value = value_of(full_path);
  if (value == nullptr || value->field->kind == FieldSchema::Kind::whole) return value != nullptr;
  const double number = value->term.expr.declared_value();
  if (!full_path.starts_with("parameters.") || number != std::floor(number) || value->term.has_units ||
      !specialized_->handles_of(full_path).empty())
    return false;
  return std::ranges::none_of(std::array{-0.01, 0.01}, [&](double change) {
    Document changed = scratch_;
    changed.set(full_path, Json(number + change));
    return DiagnosticList().attempt(
        [&] { const CompiledScenario trial(changed, registry_, nullptr, ArrayOutput::whole); });
  });
}

ConfigNode StudyBuildContext::entry_at(const std::string& full_path) const {
  return descend(ConfigNode(scratch_.root, *scratch_.schema), full_path);
}

void StudyBuildContext::note_units(std::size_t factor, const TypedExpr& term) {
  if (!term.has_units) return;
  TypedExpr& kind = factors[factor].kind;
  kind.has_units = true;
  if (!kind.dimension) kind.dimension = term.dimension;
}

double StudyBuildContext::read_value(std::size_t factor, const ConfigNode& entry, bool checks_range) {
  static const FieldSchema any_value = field::value("", std::nullopt, "");
  const FieldValue* known = value_of(factors[factor].path);
  const ConfigNode as_field = entry.as(known != nullptr && checks_range ? *known->field : any_value);
  const double value = reader.bound(as_field, factors[factor].kind, factors[factor].name);
  note_units(factor, reader.values_read.back().term);
  return value;
}

std::string unit_in(const Json& json) {
  const std::optional<Quantity> quantity = json.is(Json::Type::string) ? parse_quantity(json.text()) : std::nullopt;
  if (!quantity || quantity->unit.is_si()) return "";
  const std::string plain = plain_symbols(json.text());
  const std::string_view number = std::string_view(plain).substr(plain.find_first_not_of(" +-"));
  return std::string(trimmed(number.substr(number_length(number))));
}

}  // namespace simrun::study
