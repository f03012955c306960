#include "sim/graph/sensitivity/analysis_derivatives.hpp"

#include "expr/passes/differentiate.hpp"
#include "sim/analysis.hpp"

namespace simrun::sim {

/// Each result is an expression in the model's own, which are in buffer 0. The rates of those are in buffer 1, and
/// those of the parameters in buffer 2.
std::function<Differentiator::Evaluation(const Differentiator::Request&)> analysis_differentiator(
    const CompiledScenario& compiled, const std::vector<std::size_t>& results, bool has_readings,
    const std::vector<Exprs>& handles, std::string& obstacle) {
  const auto* analysis = dynamic_cast<const Analysis*>(compiled.model.get());
  if (analysis == nullptr) return nullptr;
  Graph& graph = *compiled.graph;
  Exprs wanted;
  for (const std::size_t k : results)
    wanted.push_back(k < analysis->output_schema().results.size() ? graph.variable(0, k)
                                                                  : compiled.results[k].term.expr);
  if (has_readings) obstacle = "the rows of an analysis are not expressions in its steady state";
  for (const std::uint32_t k : variables_read(graph.tape(wanted), 0)) {
    if (k >= analysis->differentiable_count())
      obstacle = compiled.results[k].name + " is not an expression in the steady state";
  }
  const auto rate_of = [&](Expr leaf) {
    return leaf.is_run_constant() ? graph.variable(2, leaf.node().tag) : graph.variable(1, leaf.node().address().index);
  };
  const auto chain_rule = std::make_shared<const Kernel>(in_order(push_forward(wanted, rate_of)), Backend::interpreter);
  return [=](const Differentiator::Request& job) -> Differentiator::Evaluation {
    RunResults& report = job.setup.report;
    job.drive(*analysis->start(job.setup), report);
    if (!obstacle.empty() || !report.error.empty()) return {.obstacle = obstacle.empty() ? "the run failed" : obstacle};
    const std::size_t width = handles.size();
    std::vector<std::vector<double>> directions;
    directions.reserve(width);
    for (const Exprs& group : handles) directions.push_back(direction_of(group, job.setup.parameters.size()));
    const auto sensitivities = analysis->sensitivities(job.setup.parameters, directions);
    Differentiator::Evaluation found{std::vector<double>(results.size() * width)};
    Evaluator evaluate(*chain_rule, job.setup.parameters);
    std::vector<double> column(results.size());
    for (std::size_t j = 0; sensitivities && j < width; ++j) {
      evaluate(report.results.data(), (*sensitivities)[j].data(), directions[j].data(), column.data());
      for (std::size_t k = 0; k < column.size(); ++k) found.partials[k * width + j] = column[k];
    }
    if (!sensitivities || !all_finite(found.partials.data(), found.partials.size()))
      return {.obstacle = "the steady state is singular, or a slope is infinite there"};
    found.parts_instant.resize(width);
    found.time_scales.resize(width, infinity);
    return found;
  };
}

}  // namespace simrun::sim
