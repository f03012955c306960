#include "scenario/definitions.hpp"

#include <algorithm>
#include <iterator>
#include <optional>
#include <unordered_map>
#include <utility>

#include "core/text.hpp"
#include "scenario/arrays/formula_range.hpp"

namespace simrun::scenario {
namespace {

enum class VisitState : std::uint8_t { unseen, open, done };

/// The positions of `needs`, with each after all that it needs unless they are in a circle.
std::vector<std::size_t> dependency_order(const std::vector<std::vector<std::size_t>>& needs) {
  std::vector<bool> seen(needs.size());
  std::vector<std::size_t> next(needs.size());
  std::vector<std::size_t> order;
  std::vector<std::size_t> trail;
  for (std::size_t first = 0; first < needs.size(); ++first) {
    if (!seen[first]) trail.push_back(first);
    while (!trail.empty()) {
      const std::size_t i = trail.back();
      seen[i] = true;
      if (next[i] == needs[i].size()) {
        order.push_back(i);
        trail.pop_back();
      } else if (const std::size_t needed = needs[i][next[i]++]; !seen[needed]) {
        trail.push_back(needed);
      }
    }
  }
  return order;
}

/// Names are taken in an order in which most find what they need. An element that does not, as in a recursion, is put
/// aside until that has been built. There is no nesting of calls, so a chain may be of any length.
class Definitions {
 public:
  Definitions(BuildContext& reader, Scope& scope, const ElementBuilder& build)
      : reader_(reader), scope_(scope), build_(build) {
    scope_.on_undefined = [this](const std::string& name, Subscripts subscripts) { demand(name, subscripts); };
  }
  Definitions(const Definitions&) = delete;
  Definitions& operator=(const Definitions&) = delete;
  ~Definitions() { scope_.on_undefined = nullptr; }

  void declare(std::vector<ConfigNode> entries) {
    const std::string name = array_name_in(entries.front().key());
    if (!reader_.diagnostics.attempt([&] { scope_.declare(name, entries.front()); })) return;
    positions_[plain_symbols(name)] = definitions_.size();
    definitions_.push_back({name, std::move(entries)});
  }

  void build_all(const NamesUsed& uses) {
    std::vector<std::vector<std::size_t>> needs;
    needs.reserve(definitions_.size());
    for (const Definition& definition : definitions_) needs.push_back(note_uses(definition, uses));
    for (const std::size_t d : dependency_order(needs)) {
      for (std::size_t stage = 0; stage < definitions_[d].marks.size(); ++stage) finish({d, stage});
    }
  }

 private:
  struct Definition {
    std::string name;
    std::vector<ConfigNode> entries;
    std::optional<ArrayDeclaration> elements{};
    std::vector<VisitState> marks{VisitState::unseen};  ///< of each stage
  };

  /// Stage 0 works out a definition's keys, and stage k + 1 builds its element k.
  struct Task {
    bool operator==(const Task&) const = default;

    std::size_t definition = 0;
    std::size_t stage = 0;
  };

  struct Needed : PendingDefinition {
    explicit Needed(Task first) : task(first) {}
    Task task;
  };

  std::vector<std::size_t> note_uses(const Definition& definition, const NamesUsed& uses) {
    std::vector<std::string> names;
    for (const ConfigNode& entry : definition.entries) {
      reader_.diagnostics.attempt([&] { std::ranges::move(uses(entry), std::back_inserter(names)); });
      std::ranges::move(names_in_key(entry.key()), std::back_inserter(names));
    }
    std::erase_if(names, [&](const std::string& name) { return !positions_.contains(name); });
    std::vector<std::size_t> needs;
    needs.reserve(names.size());
    for (const std::string& name : names) needs.push_back(positions_[name]);
    scope_.note_uses(definition.name, std::move(names));
    return needs;
  }

  VisitState& mark_of(Task task) { return definitions_[task.definition].marks[task.stage]; }

  /// Returns if what is wanted has had an error.
  void demand(const std::string& name, Subscripts subscripts) {
    const auto position = positions_.find(name);
    if (position == positions_.end()) return;
    Task task{position->second, 0};
    if (const std::optional<ArrayDeclaration>& elements = definitions_[task.definition].elements) {
      const std::vector<Subscripts>& all = elements->subscripts();
      task.stage = 1 + static_cast<std::size_t>(std::ranges::lower_bound(all, subscripts) - all.begin());
    }
    if (mark_of(task) != VisitState::done) throw Needed(task);
  }

  void finish(Task first) {
    if (mark_of(first) == VisitState::unseen) trail_.push_back(first);
    while (!trail_.empty()) {
      const Task task = trail_.back();
      mark_of(task) = VisitState::open;
      try {
        perform(task);
      } catch (const Needed& needed) {
        if (mark_of(needed.task) == VisitState::unseen) {
          trail_.push_back(needed.task);
          continue;
        }
        report_circle(needed.task);
      }
      mark_of(task) = VisitState::done;
      trail_.pop_back();
    }
  }

  bool reads_only_what_is_built(const Definition& definition) const {
    return definition.entries.front().key().find("..") != std::string::npos &&
           std::ranges::all_of(names_in(definition.entries.front()), [&](const std::string& name) {
             const auto position = positions_.find(name);
             return position == positions_.end() || definitions_[position->second].marks.back() == VisitState::done;
           });
  }

  void perform(Task task) {
    Definition& definition = definitions_[task.definition];
    if (definition.elements) {
      ArrayDeclaration& elements = *definition.elements;
      const std::size_t k = task.stage - 1;
      elements.attempt(k, [&] { scope_.add(definition.name, elements.subscripts()[k], build_(elements, k)); });
      return;
    }
    reader_.diagnostics.attempt([&] {
      const auto ends = &scope_ == &reader_.parameters && reads_only_what_is_built(definition)
                            ? formula_range(reader_, definition.entries)
                            : std::nullopt;
      if (ends) return declare_formula_range(reader_, definition.entries.front(), *ends);
      ArrayDeclaration elements(reader_, definition.entries);
      elements.require_some();
      if (&scope_ == &reader_.parameters && elements.declare_file_in_bulk(scope_)) return;
      scope_.declare_elements(definition.name, elements.subscripts());
      definition.marks.resize(1 + elements.size(), VisitState::unseen);
      definition.elements = std::move(elements);
    });
  }

  void report_circle(Task first) {
    std::vector<std::string> names;
    for (auto task = std::ranges::find(trail_, first); task != trail_.end(); ++task) {
      const Definition& definition = definitions_[task->definition];
      names.push_back(definition.elements ? definition.elements->name_of(task->stage - 1) : definition.name);
    }
    const std::string message =
        listed(names) + (names.size() == 1 ? " is defined by itself" : " are defined by each other, in a circle");
    Definition& definition = definitions_[first.definition];
    if (!definition.elements) return reader_.diagnostics.add(definition.entries.front().diagnostic(message));
    ArrayDeclaration& elements = *definition.elements;
    elements.attempt(first.stage - 1, [&] { elements.entry(first.stage - 1).fail(message); });
  }

  BuildContext& reader_;
  Scope& scope_;
  const ElementBuilder& build_;
  std::vector<Definition> definitions_;
  std::unordered_map<std::string, std::size_t> positions_;
  std::vector<Task> trail_;  ///< each waits for the next
};

}  // namespace

void define_in_any_order(BuildContext& reader, const std::vector<ConfigNode>& entries, Scope& scope,
                         const NamesUsed& uses, const ElementBuilder& build) {
  Definitions definitions(reader, scope, build);
  for (std::vector<ConfigNode>& group : grouped_by_name(entries)) definitions.declare(std::move(group));
  definitions.build_all(uses);
}

}  // namespace simrun::scenario
