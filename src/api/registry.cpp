#include "api/registry.hpp"

#include <deque>
#include <mutex>

#include "core/text.hpp"
#include "study/read/read_study.hpp"

// Each NAME has a function NAME_model in src/models. They are in the order of `simrun list`.
// clang-format off
#define SIMRUN_MODELS(EACH) \
  EACH(equations) \
  EACH(recurrence) \
  EACH(root) \
  EACH(optics) \
  EACH(projectile) \
  EACH(bouncing_ball) \
  EACH(derby) \
  EACH(random_walk) \
  EACH(reactions) \
  EACH(sbml) \
  EACH(queue) \
  EACH(balls) \
  EACH(particles) \
  EACH(actors)
// clang-format on
#define SIMRUN_DECLARE(name) ModelType name##_model();
#define SIMRUN_CALL(name) models::name##_model(),

namespace simrun::models {

SIMRUN_MODELS(SIMRUN_DECLARE)

}  // namespace simrun::models

namespace simrun::api {

namespace {

std::mutex registry_mutex;

/// The newest is last. The others are kept, because documents and compiled scenarios point into their schemas.
/// They are never freed, which would only delay the exit.
std::deque<Registry>& registry_versions() {
  static std::deque<Registry>& versions = *new std::deque<Registry>;
  if (versions.empty()) versions.emplace_back(std::vector{SIMRUN_MODELS(SIMRUN_CALL)}, study::study_type());
  return versions;
}

}  // namespace

const Registry& registry() {
  const std::scoped_lock lock(registry_mutex);
  return registry_versions().back();
}

void add_to_registry(ModelType model) {
  const std::scoped_lock lock(registry_mutex);
  const Registry& newest = registry_versions().back();
  if (newest.schema.child("model")->form_of(Json(model.declaration.name)) != nullptr)
    throw Error(Error::Kind::misuse, "there is already a model " + quote(model.declaration.name));
  std::vector<ModelType> models = newest.models;
  models.push_back(std::move(model));
  registry_versions().emplace_back(std::move(models), newest.study);
}

}  // namespace simrun::api
