#include "scenario/scope.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/text.hpp"
#include "scenario/array_lookup.hpp"

namespace simrun::scenario {
namespace {

[[noreturn]] void refuse_rank(const std::string& name, std::size_t rank) {
  throw TextError(fmt::format("{} is an array with {}, so an element is written {}{}", quote(name),
                              index_count_text(rank), name, std::string("[i][j][k]", 3 * rank)),
                  0);
}

std::vector<Subscripts> elements_between(Subscripts lowest, Subscripts highest) {
  std::vector<Subscripts> all(1);
  for (std::size_t k = 0; k < lowest.rank; ++k) {
    for (const Subscripts outer : std::exchange(all, {})) {
      for (std::int32_t index = lowest.at[k]; index <= highest.at[k]; ++index) all.push_back(outer.then(index));
    }
  }
  return all;
}

}  // namespace

void check_user_name(const std::string& name, const ConfigNode& entry) {
  const bool is_qualified = name.find('.') != std::string::npos && entry.json().is_in_part;
  if (!is_identifier(name) && !is_qualified) {
    entry.fail(quote(name) +
               " cannot be a name; use letters, digits and '_', start with a letter, and avoid 'and', 'or' and 'not'");
  }
  for (const std::string_view reserved : {"t", "final", "best", "base", "member", "status"}) {
    if (name == reserved)
      entry.fail(quote(name) + " is reserved" + (name == "t" ? " for the time" : "") + "; choose another name");
  }
}

Scope::Meaning& Scope::meaning_for(const std::string& name) {
  if (const auto found = meanings_.find(name); found != meanings_.end()) return found->second;
  const auto [found, added] = meanings_.try_emplace(plain_symbols(name));
  if (added) order_.push_back(name);
  return found->second;
}

Scope::Slot& Scope::slot_for(Meaning& meaning, Subscripts subscripts) {
  if (subscripts.rank == 0) return meaning.whole;
  if (meaning.make_element) return meaning.elements[subscripts];
  meaning.rank = subscripts.rank;
  meaning.lowest = meaning.elements.empty() ? subscripts : std::min(meaning.lowest, subscripts);
  meaning.highest = meaning.elements.empty() ? subscripts : std::max(meaning.highest, subscripts);
  return meaning.elements[subscripts];
}

const Scope::Slot* Scope::find_slot(const Meaning& meaning, Subscripts subscripts) {
  if (subscripts.rank == 0) return &meaning.whole;
  const auto found = meaning.elements.find(subscripts);
  return found != meaning.elements.end() && subscripts.rank == meaning.rank ? &found->second : nullptr;
}

void Scope::add(const std::string& name, const TypedExpr& term) {
  const auto [array, subscripts] = split_element_name(name);
  add(std::string(array), subscripts, term);
}

void Scope::add(const std::string& name, Subscripts subscripts, const TypedExpr& term) {
  slot_for(meaning_for(name), subscripts).term = term;
}

void Scope::declare_elements(const std::string& name, std::span<const Subscripts> elements) {
  Meaning& meaning = meaning_for(name);
  if (elements.size() > 1) meaning.elements.reserve(elements.size());
  for (const Subscripts subscripts : elements) slot_for(meaning, subscripts);
}

void Scope::declare_on_demand(const std::string& name, Subscripts lowest, Subscripts highest, ElementMaker make) {
  Meaning& meaning = meaning_for(name);
  meaning.rank = lowest.rank;
  meaning.lowest = lowest;
  meaning.highest = highest;
  meaning.make_element = std::move(make);
}

void Scope::declare(const std::string& name, const ConfigNode& entry) {
  check_user_name(name, entry);
  const std::string plain = plain_symbols(name);
  for (const Scope* scope = this; scope != nullptr; scope = scope->outer_) {
    if (scope->reserved_.contains(plain))
      entry.fail(fmt::format("{} is {}; choose another name", quote(name), scope->reserved_.at(plain)));
    const auto taken = scope->meanings_.find(plain);
    if (taken != scope->meanings_.end())
      entry.fail(fmt::format("the name {} is already taken by {}", quote(name), taken->second.path));
  }
  meanings_[plain].path = entry.path();
  order_.push_back(name);
}

void Scope::note_uses(const std::string& name, std::vector<std::string> uses) {
  meaning_for(name).uses = std::move(uses);
}

void Scope::mark_uses(const Meaning& meaning) {
  for (std::vector<const Meaning*> pending{&meaning}; !pending.empty();) {
    const Meaning& next = *pending.back();
    pending.pop_back();
    for (const std::string& name : next.uses) {
      Meaning& used = meanings_[name];
      if (!std::exchange(used.whole.used, true)) pending.push_back(&used);
    }
  }
}

void Scope::refuse_undefined(const std::string& name, Subscripts subscripts) const {
  if (on_undefined) on_undefined(name, subscripts);
  throw InputError();
}

void Scope::mark_used(const std::string& name) {
  const auto found = meanings_.find(name);
  if (found != meanings_.end() && !std::exchange(found->second.whole.used, true)) mark_uses(found->second);
}

std::optional<TypedExpr> Scope::call(const std::string& name, std::span<const TypedExpr> x) {
  if (const auto term = outer_ != nullptr ? outer_->call(name, x) : std::nullopt) return term;
  return on_call ? on_call(name, x) : std::nullopt;
}

std::vector<std::string> Scope::known_functions() const {
  std::vector<std::string> names = function_names;
  if (outer_ != nullptr) std::ranges::move(outer_->known_functions(), std::back_inserter(names));
  return names;
}

std::optional<TypedExpr> Scope::find(const std::string& name) {
  if (const auto term = on_name ? on_name(name) : std::nullopt) return term;
  const auto found = meanings_.find(name);
  if (found == meanings_.end()) return outer_ != nullptr ? outer_->find(name) : std::nullopt;
  Meaning& meaning = found->second;
  if (!meaning.whole.term && meaning.rank > 0) refuse_rank(name, meaning.rank);
  if (meaning.make_element) return meaning.make_element({});
  if (!meaning.whole.term) refuse_undefined(name, {});
  if (!on_undefined && !std::exchange(meaning.whole.used, true)) mark_uses(meaning);
  return meaning.whole.term;
}

TypedExpr Scope::own_element(const std::string& name, Meaning& meaning, std::span<const TypedExpr> indices) {
  if (std::ranges::any_of(indices, [](const TypedExpr& index) { return !index.expr.is_run_constant(); }))
    return varying_element(name, meaning, indices);
  Subscripts subscripts;
  for (const TypedExpr& index : indices) subscripts = subscripts.then(index_from(index));
  return own_element(name, meaning, subscripts);
}

TypedExpr Scope::varying_element(const std::string& name, Meaning& meaning, std::span<const TypedExpr> indices) {
  if (meaning.make_element && outer_ != nullptr)
    throw TextError("an index into an array that runs as a loop must be fixed", 0);
  const IndexPattern pattern(indices);
  std::shared_ptr<const ArrayLookup>& lookup = meaning.lookups[pattern.text()];
  if (!lookup) {
    ArrayLookup::Elements elements;
    for (const Subscripts subscripts : elements_of(name)) {
      if (pattern.matches(subscripts)) elements.emplace_back(subscripts, own_element(name, meaning, subscripts));
    }
    lookup = std::make_shared<const ArrayLookup>(name, pattern, elements);
  }
  return (*lookup)(indices);
}

TypedExpr Scope::own_element(const std::string& name, Meaning& meaning, Subscripts subscripts) {
  if (const auto made = meaning.make_element ? meaning.make_element(subscripts) : std::nullopt) {
    if (!on_undefined && !std::exchange(meaning.has_used_element, true)) mark_uses(meaning);
    return *made;
  }
  const auto found = meaning.elements.find(subscripts);
  if (found == meaning.elements.end()) throw MissingElement(describe_missing(name, subscripts));
  Slot& slot = found->second;
  if (!slot.term) refuse_undefined(name, subscripts);
  slot.used = slot.used || !on_undefined;
  if (!on_undefined && !std::exchange(meaning.has_used_element, true)) mark_uses(meaning);
  return *slot.term;
}

TypedExpr Scope::element(const std::string& name, std::span<const TypedExpr> indices) {
  Scope* owner = this;
  const Scope* indexing = nullptr;
  Meaning* meaning = nullptr;
  for (Scope* scope = this; scope != nullptr; scope = scope->outer_) {
    if (indexing == nullptr && scope->on_index) indexing = scope;
    if (meaning != nullptr) continue;
    owner = scope;
    if (const auto found = scope->meanings_.find(name); found != scope->meanings_.end()) meaning = &found->second;
  }
  if (meaning != nullptr && meaning->rank == indices.size()) return owner->own_element(name, *meaning, indices);
  if (meaning != nullptr && meaning->rank == 0 && !meaning->whole.term && !meaning->make_element)
    owner->refuse_undefined(name, {});
  if (meaning != nullptr && meaning->rank > 0 && (indexing == nullptr || indices.size() < meaning->rank))
    refuse_rank(name, meaning->rank);
  if (indexing != nullptr) return indexing->on_index(name, indices);
  if (meaning == nullptr) throw TextError("unknown name " + quote(name) + suggestion(name, known()), 0);
  return NameResolver::element(name, indices);
}

std::size_t Scope::rank_of(const std::string& name) const {
  const auto found = meanings_.find(name);
  if (found != meanings_.end()) return found->second.rank;
  return outer_ != nullptr ? outer_->rank_of(name) : 0;
}

std::vector<Subscripts> Scope::elements_of(const std::string& name) const {
  const Meaning& meaning = meanings_.at(plain_symbols(name));
  if (meaning.make_element) return elements_between(meaning.lowest, meaning.highest);
  std::vector<Subscripts> all(meaning.rank == 0 ? 1 : 0);
  for (const auto& element : meaning.elements) all.push_back(element.first);
  std::ranges::sort(all);
  return all;
}

std::string Scope::describe_missing(const std::string& name, Subscripts subscripts) const {
  const Meaning& meaning = meanings_.at(plain_symbols(name));
  const std::string start = "there is no " + element_name(name, subscripts);
  if (meaning.rank == 0) return fmt::format("{}, because {} is not an array", start, name);
  const bool in_gap = meaning.rank == 1 && meaning.lowest < subscripts && subscripts < meaning.highest;
  return fmt::format("{}; {} runs from {} to {}{}", start, name, element_name(name, meaning.lowest),
                     element_name(name, meaning.highest), in_gap ? ", with a gap here" : "");
}

std::vector<std::string> Scope::known() const {
  std::vector<std::string> names = order_;
  if (outer_ != nullptr) std::ranges::move(outer_->known(), std::back_inserter(names));
  return names;
}

TypedExpr Scope::meaning_of(const std::string& name) const {
  const auto [array, subscripts] = split_element_name(name);
  const std::optional<TypedExpr> term = meaning_of(std::string(array), subscripts);
  if (!term) throw InputError();
  return *term;
}

std::optional<TypedExpr> Scope::meaning_of(const std::string& name, Subscripts subscripts) const {
  auto found = meanings_.find(name);
  if (found == meanings_.end()) found = meanings_.find(plain_symbols(name));
  if (found == meanings_.end()) return std::nullopt;
  const Meaning& meaning = found->second;
  if (meaning.make_element && subscripts.rank == meaning.rank) return meaning.make_element(subscripts);
  if (meaning.rank == 0 && !meaning.whole.term) throw InputError();
  const Slot* const slot = subscripts.rank == meaning.rank ? find_slot(meaning, subscripts) : nullptr;
  if (slot != nullptr && !slot->term) throw InputError();
  return slot != nullptr ? slot->term : std::nullopt;
}

void Scope::warn(const std::string& code, const std::string& message) {
  Scope* outermost = this;
  while (outermost->outer_ != nullptr) outermost = outermost->outer_;
  if (std::ranges::count(outermost->warnings, reading, &InputWarning::path) == 0)
    outermost->warnings.push_back({{code, reading.empty() ? message : reading + ": " + message}, reading});
}

bool Scope::owns(const std::string& name) const { return meanings_.contains(plain_symbols(name)); }

bool Scope::has(const std::string& name) const {
  return meanings_.contains(name) || (outer_ != nullptr && outer_->has(name));
}

bool Scope::is_used(const std::string& name) const {
  const auto [array, subscripts] = split_element_name(name);
  // A key with a range stands for its whole array.
  const auto found = meanings_.find(plain_symbols(trimmed(array.substr(0, array.find('[')))));
  if (found == meanings_.end()) return false;
  const Meaning& meaning = found->second;
  const Slot* const slot = subscripts.rank < meaning.rank ? nullptr : find_slot(meaning, subscripts);
  return meaning.whole.used || (slot != nullptr ? slot->used : meaning.has_used_element);
}

}  // namespace simrun::scenario
