#include "app/registry.hpp"

#include "models/models.hpp"
#include "study/read_study.hpp"

namespace simrun {

const Registry& registry() {
  static const Registry all(
      {
          equations_model(),
          recurrence_model(),
          root_model(),
          optics_model(),
          projectile_model(),
          bouncing_ball_model(),
          derby_model(),
          random_walk_model(),
          reactions_model(),
          queue_model(),
          balls_model(),
          particles_model(),
          actors_model(),
      },
      study::study_type());
  return all;
}

}  // namespace simrun
