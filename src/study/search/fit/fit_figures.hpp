#pragma once

#include "study/search/fit/residual_evaluator.hpp"

namespace simrun::study {

/// The model over the data of each experiment, the residuals, and the history of `rmse`.
void declare_fit_figures(const Observations& data, plot::FigureSet& figure_set);
/// Adds what those figures draw of the best trial, whose variables are `x`.
void add_fit_datasets(const ResidualEvaluator& evaluator, std::span<const double> x, const FitTrial& best,
                      StudyContext& context);

}  // namespace simrun::study
