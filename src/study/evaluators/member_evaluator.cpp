#include "study/evaluators/member_evaluator.hpp"

#include <algorithm>
#include <iterator>

#include "core/text.hpp"
#include "observe/element_range.hpp"

namespace simrun::study {

std::size_t MemberEvaluator::width() const {
  std::size_t count = results.size();
  for (const WholeArray& array : whole_arrays) count += array.elements->size();
  return count;
}

std::vector<std::string> MemberEvaluator::names_of_values() const {
  std::vector<std::string> names = names_of(results);
  names.reserve(width());
  for (const WholeArray& array : whole_arrays) {
    ElementSpeller elements("final." + array.elements->array, array.elements->box, "");
    for (std::size_t k = array.elements->size(); k > 0; --k) names.emplace_back(elements.next());
  }
  return names;
}

std::vector<KeyResult> choose_headlines(const std::vector<OutputVariable>& results, const Json& scenario,
                                        const std::vector<std::string>& suggested) {
  constexpr std::size_t max_results = 12;
  std::vector<std::string> mentions;
  const Json* output = scenario.find("output");
  if (const Json* columns = output != nullptr ? output->find("columns") : nullptr)
    std::ranges::transform(columns->items(), std::back_inserter(mentions), &Json::text);
  for (const char* key : {"measure", "expect"}) {
    if (const Json* part = scenario.find(key)) std::ranges::copy(part->keys(), std::back_inserter(mentions));
  }
  mentions.resize(std::min(mentions.size(), 4 * max_results));

  std::vector<KeyResult> chosen;
  const auto add_if = [&](const auto& is_wanted) {
    for (const OutputVariable& result : results) {
      if (chosen.size() < max_results && is_wanted(result.name) &&
          std::ranges::count(chosen, result.name, &KeyResult::name) == 0)
        chosen.push_back({result.name});
    }
  };
  // A mention may be of a variant's result, or of a statistic.
  for (const std::string& mention : mentions) {
    const std::string dotted = "." + mention + ".";
    add_if([&](const std::string& name) {
      return dotted.starts_with("." + name + ".") ||
             (name.find('.') != std::string::npos && dotted.find("." + name + ".") != std::string::npos);
    });
  }
  for (const std::string& each : suggested) add_if([&](const std::string& name) { return name == each; });
  add_if([](const std::string& name) {
    const bool is_of_event = name.ends_with(".count") || name.ends_with(".first") || name.ends_with(".last");
    return !name.starts_with("final.") && !is_of_event && name.find("batch_ci_") == std::string::npos;
  });
  add_if([&](const std::string& name) { return name != results.front().name && name.starts_with("final."); });
  add_if([](const std::string& name) { return name.ends_with(".count") || name.ends_with(".first"); });
  if (chosen.empty()) chosen.push_back({results.front().name});
  return chosen;
}

Batch run_at(const MemberEvaluator& evaluator, Point point, const StopToken& stop_token) {
  Batch batch;
  batch.reset(0, 1, point.size(), evaluator.width());
  std::ranges::copy(point, batch.points.begin());
  evaluator.run(batch, stop_token);
  return batch;
}

std::size_t find_result(const ConfigNode& entry, const std::string& name, const std::vector<OutputVariable>& results) {
  const auto found = std::ranges::find(results, name, &OutputVariable::name);
  if (found != results.end()) return static_cast<std::size_t>(found - results.begin());
  std::string likely = name;
  for (const std::string& other : {"final." + name, name + ".mean", "final." + name + ".mean"}) {
    if (std::ranges::count(results, other, &OutputVariable::name) > 0) likely = other;
  }
  entry.fail("there is no result " + quote(name) + suggestion(likely, names_of(results)));
}

}  // namespace simrun::study
