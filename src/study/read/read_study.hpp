#pragma once

#include "sim/compiled_scenario.hpp"

namespace simrun::study {

/// The declaration of a scenario's `study`, and what makes a model of it.
StudyType study_type();

}  // namespace simrun::study
