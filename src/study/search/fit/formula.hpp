#pragma once

#include <memory>

#include "study/search/fit/predictor.hpp"

namespace simrun::study {

/// True if the model's columns are expressions in the time and the parameters alone.
bool is_formula(const Model& model);
bool has_measures(const Model& model);

/// Evaluates such a model, and its derivatives, at the readings' own times and nowhere between them.
std::unique_ptr<Predictor> formula_predictor(Predictor::Setup setup);

}  // namespace simrun::study
