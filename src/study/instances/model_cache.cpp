#include "study/instances/model_cache.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

namespace simrun::study {
namespace {

/// The shelf is emptied when its specimens weigh this much: some hundreds of small models, or two large ones.
constexpr std::size_t most_weight = 50'000;

std::size_t weight_of(const SpecializedModel& specialized) {
  return std::min(most_weight / 2, 100 + specialized.plan.results.size() + specialized.plan.values.size());
}

template <class Things>
std::vector<std::size_t> places_of(const Things& things, const std::unordered_map<std::string, std::size_t>& places) {
  std::vector<std::size_t> found;
  found.reserve(things.size());
  for (const auto& thing : things) {
    const auto place = places.find(thing.name);
    found.push_back(place == places.end() ? nowhere : place->second);
  }
  return found;
}

}  // namespace

ModelCache::ModelCache(Document document, const Registry& registry, std::vector<Factor> factors)
    : document_(std::move(document)), registry_(registry), factors_(std::move(factors)) {}

std::vector<double> ModelCache::origin() const {
  std::vector<double> point(factors_.size(), not_a_number);
  point.push_back(0);
  return point;
}

Document ModelCache::with_settings(Document document, Point point) const {
  for (std::size_t f = 0; f < factors_.size(); ++f) {
    if (std::isnan(point[f])) continue;
    for (Setting& setting : factors_[f].settings(point[f])) document.set(setting.path, std::move(setting.value));
  }
  return document;
}

std::shared_ptr<SpecializedModel> ModelCache::read(Point point) const {
  return std::make_shared<SpecializedModel>(with_settings(document_, point), registry_, factors_, point,
                                            [this](const std::string& path) { return with_handles_.contains(path); });
}

void ModelCache::find_places(SpecializedModel& specialized) const {
  specialized.result_places = places_of(specialized.plan.results, result_places_);
  specialized.column_places = places_of(specialized.plan.model->outline().table, column_places_);
}

ModelCache::Key ModelCache::key_of(Point point, const SpecializedModel* like) const {
  Key key(factors_.size());
  for (std::size_t f = 0; f < key.size(); ++f) {
    const bool counts = !factors_[f].options.empty() || (like != nullptr && like->is_structural(f));
    const double value = counts ? point[f] : infinity;
    key[f] = std::bit_cast<std::uint64_t>(std::isnan(point[f]) ? not_a_number : value);
  }
  return key;
}

/// The first specimen for a point's options tells which numbers are structure, and those name the second.
template <class Read>
std::shared_ptr<const SpecializedModel> ModelCache::find(Point point, std::vector<double>& parameters,
                                                         const Read& read_anew) const {
  std::shared_ptr<const SpecializedModel> found;
  Key key;
  for (int round = 0; round < 2; ++round) {
    key = key_of(point, found.get());
    const std::scoped_lock lock(mutex_);
    const auto shelved = entries_.find(key);
    found = shelved != entries_.end() ? shelved->second : nullptr;
    if (!found) break;
    if (found->serves(point, parameters)) return found;
  }
  // Reading is done without the lock, so that all threads can read at once.
  found = read_anew();
  parameters = found->plan.graph->parameters();
  const std::scoped_lock lock(mutex_);
  shelf_weight_ += weight_of(*found);
  if (shelf_weight_ > most_weight) {
    entries_.clear();
    shelf_weight_ = weight_of(*found);
  }
  return entries_[key] = found;
}

const CompiledScenario& ModelCache::survey(Point point) {
  std::vector<double> parameters;
  last_surveyed_ = find(point, parameters, [&] {
    std::shared_ptr<SpecializedModel> specialized = read(point);
    for (OutputVariable result : specialized->plan.results) {
      result.term.expr = {};
      if (result_places_.try_emplace(result.name, results_.size()).second) results_.push_back(std::move(result));
    }
    for (const ColumnInfo& heading : specialized->plan.model->outline().table) {
      if (column_places_.try_emplace(heading.name, columns_.size()).second) columns_.push_back(heading);
    }
    find_places(*specialized);
    return specialized;
  });
  return last_surveyed_->plan;
}

void ModelCache::prepare(Point point, ModelInstance& subject) const {
  if (!subject.specialized || !subject.specialized->serves(point, subject.parameters)) {
    subject.specialized = find(point, subject.parameters, [&] {
      std::shared_ptr<SpecializedModel> specialized = read(point);
      find_places(*specialized);
      return specialized;
    });
  }
  subject.key = {static_cast<std::uint64_t>(subject.specialized->plan.seed), static_cast<std::uint64_t>(point.back())};
}

double ModelCache::value_of(const std::string& path, const ModelInstance& subject) {
  const FieldValue* value = subject.specialized->value_of(path);
  if (value == nullptr) return not_a_number;
  const auto lock = subject.specialized->plan.graph->lock();
  const Kernel kernel(in_order({&value->term.expr, 1}), Backend::interpreter);
  return evaluate_uniform(kernel, subject.parameters).front();
}

}  // namespace simrun::study
