#include "study/search/fit/predictor.hpp"

#include <algorithm>
#include <utility>

#include "core/text.hpp"
#include "sim/graph/graph_model.hpp"
#include "study/evaluators/gradients.hpp"

namespace simrun::study {
namespace {

/// The relative error of a run. Where there is no tolerance to tell it, it is taken as that of the default one.
double accuracy_of(const Model& model) {
  const auto* equations = dynamic_cast<const GraphModel*>(&model);
  const double rtol = equations != nullptr && equations->integration ? equations->integration->settings.rtol : 0;
  return rtol > 0 ? std::clamp(10 * rtol, 1e-12, 1e-5) : 1e-7;
}

class RunPredictor final : public Predictor {
 public:
  RunPredictor(Setup setup, Gradients::Request request)
      : Predictor(std::move(setup), !request.cells.empty()),
        request_(std::move(request)),
        gradients_(runs_, model_cache(), request_),
        accuracy_(accuracy_of(*setup_.sample.model)) {}

  Prediction at(Point point, bool with_jacobian, const StopToken& stop_token) const override {
    Gradients::Evaluation evaluation =
        with_jacobian ? gradients_.at(point, stop_token) : Gradients::Evaluation{run_at(runs_, point, stop_token)};
    Prediction found{std::move(evaluation.run),
                     {},
                     std::move(evaluation.jacobian),
                     accuracy_,
                     std::clamp(10 * accuracy_, 1e-9, 1e-6)};
    Batch& run = found.run;
    if (run.failure_of(0) != nullptr) return found;
    for (const std::size_t result : request_.results) found.values.push_back(run.results[result]);
    const std::size_t width = 1 + model_cache().columns().size();
    for (const Gradients::Request::Cell& cell : request_.cells) {
      if (cell.cell >= run.rows.size() || !same_output_time(cell.time, run.rows[cell.cell - cell.cell % width + 1])) {
        run.add_message(0, MemberMessage::Kind::failure, "",
                        "the run has no single row at " + model_cache().columns().front().name + " = " +
                            rounded_text(cell.time) + ", where there are data");
        break;
      }
      found.values.push_back(run.rows[cell.cell]);
    }
    return found;
  }

 private:
  Gradients::Request request_;
  Gradients gradients_;
  double accuracy_;
};

}  // namespace

Predictor::Predictor(Setup setup, bool keeps_rows)
    : setup_(std::move(setup)), runs_(*setup_.model_cache, setup_.sample, keeps_rows) {}

std::unique_ptr<Predictor> column_predictor(Predictor::Setup setup, std::span<const double> row_times) {
  Gradients::Request request{.factors = setup.factors, .method = Differentiator::Method::forward};
  const bool runs_back = row_times.front() > row_times.back();
  // A row has the member and the time before the outputs.
  const std::size_t width = 2 + setup.outputs.size();
  for (const Reading& reading : setup.readings) {
    const auto row = std::ranges::partition_point(
        row_times, [&](double time) { return runs_back ? time > reading.time : time < reading.time; });
    request.cells.push_back({setup.outputs[reading.output], reading.time,
                             static_cast<std::size_t>(row - row_times.begin()) * width + 2 + reading.output});
  }
  return std::make_unique<RunPredictor>(std::move(setup), std::move(request));
}

std::unique_ptr<Predictor> result_predictor(Predictor::Setup setup) {
  Gradients::Request request{.factors = setup.factors};
  const std::vector<OutputVariable>& results = setup.model_cache->results();
  for (const std::string& name : setup.outputs) {
    request.results.push_back(
        static_cast<std::size_t>(std::ranges::find(results, name, &OutputVariable::name) - results.begin()));
  }
  return std::make_unique<RunPredictor>(std::move(setup), std::move(request));
}

}  // namespace simrun::study
