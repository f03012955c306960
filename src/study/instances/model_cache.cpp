#include "study/instances/model_cache.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "observe/element_range.hpp"

namespace simrun::study {
namespace {

/// The cache is emptied when its models weigh this much: some hundreds of small models, or two large ones.
constexpr std::size_t max_weight = 50'000;

std::size_t weight_of(const SpecializedModel& specialized) {
  return std::min(max_weight / 2, 100 + specialized.compiled.results.size() + specialized.compiled.values.size());
}

std::vector<WholeArray> without_gaps(std::vector<WholeArray> arrays) {
  std::size_t start = 0;
  for (WholeArray& array : arrays) {
    array.elements = std::make_shared<ElementRange>(ElementRange{array.elements->array, array.elements->box, start});
    start += array.elements->size();
  }
  return arrays;
}

template <class Things>
std::vector<std::size_t> indices_of(const Things& things, const std::unordered_map<std::string, std::size_t>& indices) {
  std::vector<std::size_t> found;
  found.reserve(things.size());
  for (const auto& thing : things) {
    const auto index = indices.find(thing.name);
    found.push_back(index == indices.end() ? nowhere : index->second);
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

std::shared_ptr<SpecializedModel> ModelCache::read(Point point, ArrayOutput arrays) const {
  return std::make_shared<SpecializedModel>(
      with_settings(document_, point), registry_, factors_, point,
      [this](const std::string& path) { return slot_paths_.contains(path); }, is_for_plain_runs_, arrays);
}

bool ModelCache::has_same_arrays(const SpecializedModel& specialized) const {
  const auto layout = [](const WholeArray& array) {
    const ElementRange& range = *array.elements;
    return std::tie(range.array, range.box.lowest, range.box.highest, array.column_count);
  };
  return std::ranges::equal(specialized.compiled.model->output_schema().whole_arrays, whole_arrays_, {}, layout,
                            layout);
}

void ModelCache::map_elements(SpecializedModel& specialized) const {
  for (const OutputVariable& result : specialized.compiled.results) {
    const auto [name, element] = split_element_name(result.name);
    std::size_t& index = specialized.element_indices.emplace_back(nowhere);
    for (const WholeArray& array : whole_arrays_) {
      const ElementRange& range = *array.elements;
      if (name == "final." + range.array && range.box.contains(element))
        index = range.start + range.box.offset_of(element);
    }
  }
}

void ModelCache::map_outputs(SpecializedModel& specialized) const {
  specialized.result_indices = indices_of(specialized.compiled.results, result_indices_);
  specialized.column_indices = indices_of(specialized.compiled.model->output_schema().table, column_indices_);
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

/// Two lookups: by categorical levels, to learn which factors are structural; then by those factors' values.
template <class Read>
std::shared_ptr<const SpecializedModel> ModelCache::find(Point point, std::vector<double>& parameters,
                                                         const Read& read_anew) const {
  std::shared_ptr<const SpecializedModel> found;
  Key key;
  for (int round = 0; round < 2; ++round) {
    key = key_of(point, found.get());
    const std::scoped_lock lock(mutex_);
    const auto cached = entries_.find(key);
    found = cached != entries_.end() ? cached->second : nullptr;
    if (!found) break;
    if (found->is_valid_for(point, parameters)) return found;
  }
  // Reading is done without the lock, so that all threads can read at once.
  found = read_anew();
  parameters = found->compiled.graph->parameters();
  const std::scoped_lock lock(mutex_);
  total_weight_ += weight_of(*found);
  if (total_weight_ > max_weight) {
    entries_.clear();
    total_weight_ = weight_of(*found);
  }
  return entries_[key] = found;
}

const CompiledScenario& ModelCache::discover_outputs(Point point) {
  std::vector<double> parameters;
  last_discovered_ = find(point, parameters, [&] {
    std::shared_ptr<SpecializedModel> specialized = read(point, arrays_);
    if (!last_discovered_) whole_arrays_ = without_gaps(specialized->compiled.model->output_schema().whole_arrays);
    has_mixed_arrays_ = has_mixed_arrays_ || !has_same_arrays(*specialized);
    for (OutputVariable result : specialized->compiled.results) {
      result.term.expr = {};
      if (result_indices_.try_emplace(result.name, results_.size()).second) results_.push_back(std::move(result));
    }
    for (const ColumnInfo& heading : specialized->compiled.model->output_schema().table) {
      if (column_indices_.try_emplace(heading.name, columns_.size()).second) columns_.push_back(heading);
    }
    map_outputs(*specialized);
    return specialized;
  });
  return last_discovered_->compiled;
}

void ModelCache::prepare(Point point, ModelInstance& instance) const {
  if (!instance.specialized || !instance.specialized->is_valid_for(point, instance.parameters)) {
    instance.specialized = find(point, instance.parameters, [&] {
      std::shared_ptr<SpecializedModel> specialized = read(point, arrays_);
      if (!has_same_arrays(*specialized)) {
        specialized = read(point, ArrayOutput::by_element);
        map_elements(*specialized);
      }
      map_outputs(*specialized);
      return specialized;
    });
  }
  instance.key = {static_cast<std::uint64_t>(instance.specialized->compiled.seed),
                  static_cast<std::uint64_t>(point.back())};
}

double ModelCache::value_of(const std::string& path, const ModelInstance& instance) {
  const FieldValue* value = instance.specialized->value_of(path);
  if (value == nullptr) return not_a_number;
  const auto lock = instance.specialized->compiled.graph->lock();
  const Kernel kernel(in_order({&value->term.expr, 1}), Backend::interpreter);
  return evaluate_run_constants(kernel, instance.parameters).front();
}

}  // namespace simrun::study
