#include "study/search/fit/formula.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "expr/passes/differentiate.hpp"
#include "sim/graph/graph_model.hpp"
#include "study/search/fit/linearization.hpp"

namespace simrun::study {
namespace {

class FormulaPredictor final : public Predictor {
 public:
  using Predictor::Predictor;

  Prediction at(Point point, bool with_jacobian, const StopToken& stop_token) const override {
    Prediction found{
        .run = run_at(runs_, point, stop_token), .accuracy = 256 * epsilon, .rank_tolerance = min_rank_tolerance};
    ModelInstance instance;
    try {
      model_cache().prepare(point, instance);
    } catch (const InputError&) {
      return found;  // whose run has failed, with the reason
    }
    // The run only gives the results. A pole between the data may fail it, and has no bearing on the fit.
    for (MemberMessage& message : found.run.messages) {
      if (message.kind != MemberMessage::Kind::failure) continue;
      message = {0, MemberMessage::Kind::warning, "run_failed",
                 "the fitted formula has values where there are data, but its run fails: " + message.message};
    }
    evaluate(instance, found.values, with_jacobian ? &found.jacobian : nullptr);
    for (std::size_t j = 0; with_jacobian && j < setup_.factors.size(); ++j) fill_in_by_differences(point, j, found);
    return found;
  }

 private:
  /// It gives the outputs, and then their derivatives by each factor: NaN by one that is structural.
  const Kernel& kernel_for(const SpecializedModel& specialized, bool with_jacobian) const {
    return specialized.cache.get({this, with_jacobian ? 1 : 0}, [&] {
      const auto& model = dynamic_cast<const GraphModel&>(*specialized.compiled.model);
      Graph& graph = *specialized.compiled.graph;
      Exprs outputs;
      for (const std::string& name : setup_.outputs) {
        const auto column = std::ranges::find(model.schema.columns, name, &OutputVariable::name);
        outputs.push_back(column != model.schema.columns.end() ? column->term.expr : graph.constant(not_a_number));
      }
      Exprs all = outputs;
      for (std::size_t j = 0; with_jacobian && j < setup_.factors.size(); ++j) {
        const Exprs handles = specialized.handles_of(model_cache().factors()[setup_.factors[j]].path);
        const auto change_of = [&](Expr leaf) { return graph.constant(std::ranges::count(handles, leaf) > 0 ? 1 : 0); };
        std::ranges::copy(
            handles.empty() ? Exprs(outputs.size(), graph.constant(not_a_number)) : push_forward(outputs, change_of),
            std::back_inserter(all));
      }
      return Kernel(in_order(all));
    });
  }

  void evaluate(const ModelInstance& instance, std::vector<double>& values, std::vector<double>* jacobian) const {
    Evaluator evaluator(kernel_for(*instance.specialized, jacobian != nullptr), instance.parameters);
    const std::size_t width = setup_.outputs.size();
    std::vector<double> found(width * (1 + setup_.factors.size()));
    for (const Reading& reading : setup_.readings) {
      evaluator(&reading.time, nullptr, nullptr, found.data());
      values.push_back(found[reading.output]);
      for (std::size_t j = 0; jacobian != nullptr && j < setup_.factors.size(); ++j)
        jacobian->push_back(found[(1 + j) * width + reading.output]);
    }
  }

  std::vector<double> values_beside(Point point, std::size_t factor, double value) const {
    std::vector<double> moved(point.begin(), point.end());
    moved[factor] = value;
    std::vector<double> values;
    try {
      ModelInstance instance;
      model_cache().prepare(moved, instance);
      evaluate(instance, values, nullptr);
    } catch (const InputError&) {
      values.assign(setup_.readings.size(), not_a_number);
    }
    return values;
  }

  /// For the derivatives that the graph cannot give, such as that of t^b by b at t = 0.
  void fill_in_by_differences(Point point, std::size_t j, Prediction& found) const {
    const std::size_t factor = setup_.factors[j];
    const double step = 1e-6 * (point[factor] != 0 ? std::abs(point[factor]) : 1);
    std::vector<double> below;
    std::vector<double> above;
    for (std::size_t i = 0; i < found.values.size(); ++i) {
      double& derivative = found.jacobian[i * setup_.factors.size() + j];
      if (std::isfinite(derivative) || !std::isfinite(found.values[i])) continue;
      if (below.empty()) {
        below = values_beside(point, factor, point[factor] - step);
        above = values_beside(point, factor, point[factor] + step);
      }
      derivative = (above[i] - below[i]) / (2 * step);
      if (!std::isfinite(below[i])) derivative = (above[i] - found.values[i]) / step;
      if (!std::isfinite(above[i])) derivative = (found.values[i] - below[i]) / step;
      if (derivative != 0) found.rank_tolerance = 1e-8;
    }
  }
};

}  // namespace

bool is_formula(const Model& model) {
  const auto* equations = dynamic_cast<const GraphModel*>(&model);
  if (equations == nullptr || !equations->integration) return false;
  const System& system = equations->system;
  return system.states.empty() && system.events.empty() && !system.has_delays() && !system.constraints;
}

bool has_measures(const Model& model) {
  const auto* equations = dynamic_cast<const GraphModel*>(&model);
  return equations != nullptr && !equations->measures.empty();
}

std::unique_ptr<Predictor> formula_predictor(Predictor::Setup setup) {
  return std::make_unique<FormulaPredictor>(std::move(setup), false);
}

}  // namespace simrun::study
