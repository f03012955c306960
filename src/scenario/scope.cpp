#include "scenario/scope.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/text.hpp"

namespace simrun {
namespace {

/// The positions of `needs` with each after all that it needs. Those in a circle are passed to `on_circle`.
std::vector<std::size_t> dependency_order(const std::vector<std::vector<std::size_t>>& needs,
                                          const std::function<void(std::span<const std::size_t>)>& on_circle) {
  enum class Mark : std::uint8_t { unseen, open, done };
  std::vector<Mark> marks(needs.size(), Mark::unseen);
  std::vector<std::size_t> next(needs.size());
  std::vector<std::size_t> order;
  std::vector<std::size_t> trail;
  for (std::size_t first = 0; first < needs.size(); ++first) {
    if (marks[first] == Mark::unseen) trail.push_back(first);
    while (!trail.empty()) {
      const std::size_t i = trail.back();
      marks[i] = Mark::open;
      if (next[i] == needs[i].size()) {
        marks[i] = Mark::done;
        order.push_back(i);
        trail.pop_back();
        continue;
      }
      const std::size_t needed = needs[i][next[i]++];
      if (marks[needed] == Mark::open) on_circle({std::ranges::find(trail, needed), trail.end()});
      if (marks[needed] == Mark::unseen) trail.push_back(needed);
    }
  }
  return order;
}

}  // namespace

void check_user_name(const std::string& name, const Entry& entry) {
  if (!is_identifier(name)) {
    entry.fail(quote(name) +
               " cannot be a name; use letters, digits and '_', start with a letter, and avoid 'and', 'or' and 'not'");
  }
  for (const std::string_view reserved : {"t", "final", "best", "base", "member", "status"}) {
    if (name == reserved)
      entry.fail(quote(name) + " is reserved" + (name == "t" ? " for the time" : "") + "; choose another name");
  }
}

void Scope::add(const std::string& name, const Term& term) {
  const auto [place, added] = meanings_.try_emplace(plain_symbols(name));
  if (added) order_.push_back(name);
  place->second.term = term;
}

void Scope::declare(const std::string& name, const Entry& entry) {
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

void Scope::define_in_any_order(const std::vector<Entry>& entries, Faults& faults,
                                const std::function<std::vector<std::string>(const Entry&)>& uses,
                                const std::function<Term(const Entry&)>& build) {
  std::unordered_map<std::string, std::size_t> position;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (faults.attempt([&] { declare(entries[i].key(), entries[i]); })) position[plain_symbols(entries[i].key())] = i;
  }
  std::vector<std::vector<std::size_t>> needs(entries.size());
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (!position.contains(plain_symbols(entries[i].key()))) continue;
    Meaning& meaning = meanings_[plain_symbols(entries[i].key())];
    faults.attempt([&] { meaning.uses = uses(entries[i]); });
    std::erase_if(meaning.uses, [&](const std::string& name) { return !position.contains(name); });
    for (const std::string& name : meaning.uses) needs[i].push_back(position[name]);
  }
  const auto report = [&](std::span<const std::size_t> circle) {
    std::vector<std::string> names;
    for (const std::size_t i : circle) names.push_back(entries[i].key());
    faults.add(entries[circle.front()].fault(
        listed(names) + (names.size() == 1 ? " is defined by itself" : " are defined by each other, in a circle")));
  };
  defining_ = true;
  for (const std::size_t i : dependency_order(needs, report)) {
    if (position.contains(plain_symbols(entries[i].key())))
      faults.attempt([&] { add(entries[i].key(), build(entries[i])); });
  }
  defining_ = false;
}

void Scope::mark_used(Meaning& meaning) {
  for (std::vector<Meaning*> pending{&meaning}; !pending.empty();) {
    Meaning& next = *pending.back();
    pending.pop_back();
    if (std::exchange(next.used, true)) continue;
    for (const std::string& name : next.uses) pending.push_back(&meanings_[name]);
  }
}

std::optional<Term> Scope::find(const std::string& name) {
  const auto found = meanings_.find(name);
  if (found == meanings_.end()) return outer_ != nullptr ? outer_->find(name) : std::nullopt;
  if (!found->second.term) throw InputError();
  if (!defining_ && !found->second.used) mark_used(found->second);
  return found->second.term;
}

Term Scope::element(const std::string& name, std::span<const Term> indices) {
  if (indexer) return indexer(name, indices);
  return outer_ != nullptr ? outer_->element(name, indices) : Names::element(name, indices);
}

std::vector<std::string> Scope::known() const {
  std::vector<std::string> names = order_;
  if (outer_ != nullptr) std::ranges::move(outer_->known(), std::back_inserter(names));
  return names;
}

Term Scope::meaning_of(const std::string& name) const {
  const auto found = meanings_.find(plain_symbols(name));
  const std::optional<Term> term = found != meanings_.end() ? found->second.term : std::nullopt;
  if (!term) throw InputError();
  return *term;
}

bool Scope::owns(const std::string& name) const { return meanings_.contains(plain_symbols(name)); }

bool Scope::has(const std::string& name) const {
  return meanings_.contains(name) || (outer_ != nullptr && outer_->has(name));
}

bool Scope::is_used(const std::string& name) const {
  const auto found = meanings_.find(plain_symbols(name));
  return found != meanings_.end() && found->second.used;
}

}  // namespace simrun
