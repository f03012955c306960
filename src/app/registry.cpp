#include "app/registry.hpp"

#include "study/read_study.hpp"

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
  EACH(queue) \
  EACH(balls) \
  EACH(particles) \
  EACH(actors)
// clang-format on
#define SIMRUN_DECLARE(name) ModelType name##_model();
#define SIMRUN_CALL(name) name##_model(),

namespace simrun {

SIMRUN_MODELS(SIMRUN_DECLARE)

const Registry& registry() {
  static const Registry all({SIMRUN_MODELS(SIMRUN_CALL)}, study::study_type());
  return all;
}

}  // namespace simrun
