#pragma once

#include "run/model.hpp"

namespace simrun {

ModelType equations_model();
ModelType recurrence_model();
ModelType root_model();
ModelType optics_model();
ModelType projectile_model();
ModelType bouncing_ball_model();
ModelType derby_model();
ModelType random_walk_model();
ModelType reactions_model();
ModelType queue_model();
ModelType balls_model();
ModelType particles_model();
ModelType actors_model();

}  // namespace simrun
