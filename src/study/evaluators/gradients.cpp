#include "study/evaluators/gradients.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <set>

#include "core/text.hpp"
#include "study/evaluators/difference_steps.hpp"
#include "study/evaluators/nonsmoothness.hpp"

namespace simrun::study {

/// The exact derivatives that one specialised model offers.
struct Gradients::Exact {
  std::vector<std::size_t> factors;  ///< positions among those wished for
  std::vector<Exprs> handles;
  std::vector<std::size_t> outputs;  ///< likewise
  std::unique_ptr<Differentiator> differentiator;
};

const Gradients::Exact& Gradients::exact_for(const SpecializedModel& specialized, bool is_strict) const {
  return specialized.cache.get({this, is_strict ? 1 : 0}, [&] {
    Exact exact;
    for (std::size_t j = 0; j < request_.factors.size() && !request_.only_differences; ++j) {
      Exprs handles = specialized.handles_of(model_cache_.factors()[request_.factors[j]].path);
      if (handles.empty()) continue;
      exact.factors.push_back(j);
      exact.handles.push_back(std::move(handles));
    }
    std::vector<std::size_t> results;
    for (std::size_t k = 0; k < request_.results.size(); ++k) {
      const auto own = std::ranges::find(specialized.result_indices, request_.results[k]);
      if (own == specialized.result_indices.end()) continue;
      results.push_back(static_cast<std::size_t>(own - specialized.result_indices.begin()));
      exact.outputs.push_back(k);
    }
    std::vector<Differentiator::Reading> readings;
    const std::vector<OutputVariable>& columns = specialized.compiled.model->output_schema().columns;
    for (const Request::Cell& cell : request_.cells) {
      exact.outputs.push_back(request_.results.size() + readings.size());
      readings.push_back(
          {static_cast<std::size_t>(std::ranges::find(columns, cell.column, &OutputVariable::name) - columns.begin()),
           cell.time});
    }
    exact.differentiator =
        std::make_unique<Differentiator>(specialized.compiled, results, std::move(readings), exact.handles, is_strict);
    return exact;
  });
}

bool Gradients::are_exact_at(Point point) const {
  ModelInstance instance;
  try {
    model_cache_.prepare(point, instance);
  } catch (const InputError&) {
    return false;
  }
  const Exact& exact = exact_for(*instance.specialized);
  return exact.factors.size() == request_.factors.size() && exact.differentiator->obstacle().empty();
}

/// The work at one point.
class Gradients::Evaluator {
 public:
  Evaluator(const Gradients& owner, Point point, const StopToken& stop_token)
      : owner_(owner),
        request_(owner.request_),
        runs_(owner.runs_),
        point_(point),
        stop_token_(stop_token),
        width_(request_.factors.size()) {
    found_.run = batch_at(point);
    found_.jacobian.assign((request_.results.size() + request_.cells.size()) * width_, not_a_number);
  }

  Evaluation find() {
    if (!runs_.prepare(found_.run, 0, instance_)) return std::move(found_);
    for (std::size_t j = 0; j < width_; ++j) found_.values.push_back(ModelCache::value_of(factor(j).path, instance_));
    std::vector<std::string> reasons(
        width_, request_.only_differences ? "that was asked for" : "the model's structure depends on the value");
    const Exact& exact = owner_.exact_for(*instance_.specialized);
    if (exact.factors.empty()) {
      runs_.run_alone(found_.run, 0, instance_, stop_token_);
    } else {
      find_exactly(exact, reasons);
    }
    if (!request_.only_differences && !exact.differentiator->obstacle().empty())
      std::ranges::fill(reasons, exact.differentiator->obstacle());
    if (exact.differentiator->obstacle().empty()) is_random_ = false;  // on shared numbers, such equations are smooth
    const Outputs middle = read(found_.run);
    if (!middle) return std::move(found_);

    std::map<std::string, std::vector<std::string>> by_reason;
    for (std::size_t j = 0; j < width_; ++j) {
      if (reasons[j].empty() || std::isnan(found_.values[j])) continue;
      if (find_by_differences(j, *middle)) by_reason[reasons[j]].push_back(factor(j).name);
    }
    for (const auto& [reason, names] : by_reason)
      note("the derivatives by " + listed(names) + " are central differences, on shared random numbers, because " +
           reason);
    return std::move(found_);
  }

 private:
  const Factor& factor(std::size_t j) const { return owner_.model_cache_.factors()[request_.factors[j]]; }
  double size_of(std::size_t j) const { return found_.values[j] != 0 ? std::abs(found_.values[j]) : 1; }
  void note(const std::string& text) { found_.run.add_message(0, MemberMessage::Kind::note, text, text); }

  Batch batch_at(Point point) const {
    Batch batch;
    batch.reset(0, 1, point.size(), runs_.width());
    std::ranges::copy(point, batch.points.begin());
    return batch;
  }

  Outputs read(const Batch& batch) const {
    if (batch.failure_of(0) != nullptr) return std::nullopt;
    std::vector<double> outputs;
    outputs.reserve(request_.results.size() + request_.cells.size());
    for (const std::size_t result : request_.results) outputs.push_back(batch.results[result]);
    for (const Request::Cell& cell : request_.cells)
      outputs.push_back(cell.cell < batch.rows.size() ? batch.rows[cell.cell] : not_a_number);
    return outputs;
  }

  Outputs run_at(Point point) {
    const Batch batch = study::run_at(runs_, point, stop_token_);
    add_stats(found_.run.stats, batch.stats);
    if (const std::string* failure = batch.failure_of(0)) last_failure_ = *failure;
    return read(batch);
  }

  /// Makes the run at the point, into `run`. Keeps the derivatives, unless the run is not differentiable.
  Differentiator::Evaluation differentiate(const Exact& exact, Batch& run) {
    std::vector<double> sizes(exact.factors.size());
    std::ranges::transform(exact.factors, sizes.begin(), [&](std::size_t j) { return size_of(j); });
    const auto drive = [&](Run& started, RunResults& report) { run_to_end(started, report, stop_token_); };
    Differentiator::Evaluation found;
    runs_.run_by(run, 0, instance_, [&](const RunSetup& setup) {
      found = exact.differentiator->find({setup, request_.method, sizes, drive, [&] { stop_token_.check(); }});
    });
    for (std::size_t e = 0; e < found.partials.size(); ++e)
      found_.jacobian[exact.outputs[e / sizes.size()] * width_ + exact.factors[e % sizes.size()]] = found.partials[e];
    return found;
  }

  /// Leaves in `reasons` what stood in the way for each of its factors, or nothing.
  void find_exactly(const Exact& exact, std::vector<std::string>& reasons) {
    const Differentiator::Evaluation found = differentiate(exact, found_.run);
    for (std::size_t e = 0; e < exact.factors.size(); ++e) {
      const bool parts = found.obstacle.empty() && found.parts_instant[e];
      reasons[exact.factors[e]] =
          parts ? "two things happen at one instant that a small change would part" : found.obstacle;
    }
    const auto exact_count = static_cast<std::size_t>(std::ranges::count_if(reasons, &std::string::empty));
    if (exact_count == 0) return;
    note(fmt::format("the derivatives are exact, by the {} method{}", found.by_adjoint ? "adjoint" : "forward",
                     exact_count < width_ ? ", but for those that other notes name" : ""));
    if (request_.cross_checks && exact.differentiator->may_have_kinks())
      cross_check(exact, combined_steps(exact, found));
  }

  /// A directional difference: each parameter has its own relative step, so that two runs do for any number of them.
  std::vector<double> combined_steps(const Exact& exact, const Differentiator::Evaluation& found) const {
    // A parameter also has the range of any field that it is the whole of.
    std::set<std::pair<NodeId, double>> limits;
    for (const FieldValue& value : instance_.specialized->compiled.values) {
      for (const double limit : {value.field->min, value.field->max}) {
        if (std::isfinite(limit)) limits.emplace(value.term.expr.id(), limit);
      }
    }
    std::vector<double> steps(exact.factors.size());
    for (std::size_t e = 0; e < steps.size(); ++e) {
      const std::size_t j = exact.factors[e];
      const NodeId node = instance_.specialized->value_of(factor(j).path)->term.expr.id();
      if (found.parts_instant[e] || limits.contains({node, found_.values[j]})) continue;
      // The size of a time says only where the clock began.
      const double size = std::clamp(found.time_scales[e], 1e-7 * size_of(j), size_of(j));
      steps[e] = 1e-4 * (1 - std::fmod(0.309 * static_cast<double>(j), 0.5)) * size;
    }
    return steps;
  }

  void cross_check(const Exact& exact, const std::vector<double>& direction) {
    const PerturbedRun shifted = [&](double steps) {
      ModelInstance moved = instance_;
      for (std::size_t e = 0; e < exact.factors.size(); ++e) {
        for (const Expr handle : exact.handles[e]) moved.parameters[handle.node().tag] += steps * direction[e];
      }
      Batch batch = batch_at(point_);
      runs_.run_alone(batch, 0, moved, stop_token_);
      add_stats(found_.run.stats, batch.stats);
      return read(batch);
    };
    const Outputs below = shifted(-1);
    const Outputs above = shifted(1);
    const std::vector<bool> nonsmooth =
        find_nonsmooth(read(found_.run).value_or(std::vector<double>{}), below, above, shifted);
    warn_of_nonsmoothness(nonsmooth, "");

    // Derivatives can be far less accurate than the run, as across the jumps of a relaxation oscillator.
    const auto disagrees = [&](std::size_t k) {
      double miss = below && above && !nonsmooth[k] ? ((*above)[k] - (*below)[k]) / 2 : not_a_number;
      double reach = 0;
      for (std::size_t e = 0; e < direction.size(); ++e) {
        const double change = found_.jacobian[k * width_ + exact.factors[e]] * direction[e];
        miss -= change;
        reach += std::abs(change);
      }
      return reach > 0 && std::abs(miss) > 3e-5 * reach;
    };
    if (std::ranges::none_of(exact.outputs, disagrees)) return;
    Batch again = batch_at(point_);
    differentiate(owner_.exact_for(*instance_.specialized, true), again);
    add_stats(found_.run.stats, again.stats);
  }

  void warn_of_nonsmoothness(const std::vector<bool>& nonsmooth, const std::string& by) {
    std::vector<std::string> names;
    for (std::size_t k = 0; k < request_.results.size(); ++k) {
      if (nonsmooth[k]) names.push_back(runs_.results[request_.results[k]].name);
    }
    if (names.empty()) return;
    found_.run.add_message(
        0, MemberMessage::Kind::warning, "not_differentiable",
        fmt::format("{} {} no derivative{} here, or one that holds only for tiny changes: there is a kink or "
                    "a jump close by, as where an event only grazes, or the run is chaotic",
                    listed(names), names.size() == 1 ? "has" : "have", by));
  }

  /// Results that rest on random numbers may move in small jumps, and only a long step sees past them.
  bool is_random(const std::vector<double>& middle) {
    if (!is_random_) {
      std::vector<double> other(point_.begin(), point_.end());
      ++other.back();
      const auto is_same = [](double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); };
      is_random_ = !std::ranges::equal(run_at(other).value_or(middle), middle, is_same);
    }
    return *is_random_;
  }

  double first_step(std::size_t j, const std::vector<double>& middle, double tolerance) {
    double fraction = is_random(middle) ? 1e-2 : 1e-4 * std::sqrt(std::sqrt(tolerance / 1e-8));
    if (request_.step > 0) fraction = request_.step;
    if (factor(j).is_count) return std::max(1.0, std::round(fraction * size_of(j)));
    if (request_.step > 0) return fraction * size_of(j);
    return fraction *
           std::min(size_of(j), margin_of_event_time(*instance_.specialized, factor(j).path, found_.values[j]));
  }

  bool is_time(std::size_t j) const {
    const FieldValue* value = instance_.specialized->value_of(factor(j).path);
    return (value != nullptr && value->term.dimension == dimensions::time) ||
           margin_of_event_time(*instance_.specialized, factor(j).path, found_.values[j]) < infinity;
  }

  /// Each output at its own fraction of the step.
  void fill_central(std::size_t j, const std::vector<double>& middle, const PerturbedRun& shifted, double step,
                    const std::vector<double>& fractions, bool checks_smoothness) {
    std::vector<bool> nonsmooth(middle.size());
    for (const double fraction : std::set(fractions.begin(), fractions.end())) {
      const PerturbedRun scaled = [&](double steps) { return shifted(fraction * steps); };
      const Outputs below = scaled(-1);
      const Outputs above = scaled(1);
      const std::vector<bool> found =
          checks_smoothness && is_time(j) ? find_nonsmooth(middle, below, above, scaled) : nonsmooth;
      for (std::size_t k = 0; below && above && k < middle.size(); ++k) {
        if (fractions[k] != fraction) continue;
        found_.jacobian[k * width_ + j] = ((*above)[k] - (*below)[k]) / (2 * fraction * step);
        nonsmooth[k] = found[k];
      }
    }
    // For anything but a time, a derivative that needs a tiny step deserves the warning too.
    if (checks_smoothness && !is_time(j)) nonsmooth = find_nonsmooth(middle, shifted(-1), shifted(1), shifted);
    warn_of_nonsmoothness(nonsmooth, " by " + factor(j).name);
  }

  /// False if no run beside the point works.
  bool find_by_differences(std::size_t j, const std::vector<double>& middle) {
    const double tolerance = std::fmax(ModelCache::value_of("integrator.rtol", instance_), 1e-8);
    const double step = first_step(j, middle, tolerance);
    std::map<double, Outputs> known;
    const PerturbedRun shifted = [&](double steps) {
      if (const auto found = known.find(steps); found != known.end()) return found->second;
      std::vector<double> moved(point_.begin(), point_.end());
      moved[request_.factors[j]] = found_.values[j] + steps * step;
      return known[steps] = run_at(moved);
    };
    const Outputs below = shifted(-1);
    const Outputs above = shifted(1);
    if (below && above) {
      const bool is_smooth = !factor(j).is_count && !is_random(middle);
      // A fraction of a time late in the run can be far longer than what happens then.
      const bool is_in_doubt = (request_.cross_checks && is_time(j)) || is_curved(middle, *below, *above, tolerance);
      const bool refines = is_smooth && request_.step == 0 && is_in_doubt;
      fill_central(
          j, middle, shifted, step,
          refines ? converged_step_fractions(middle, shifted, tolerance) : std::vector<double>(middle.size(), 1),
          request_.cross_checks && is_smooth);
      return true;
    }
    // At the end of a field's range, three points on one side give the same order.
    const double side = above ? 1 : -1;
    const Outputs& near = above ? above : below;
    const Outputs far = near ? shifted(2 * side) : std::nullopt;
    for (std::size_t k = 0; k < middle.size(); ++k) {
      found_.jacobian[k * width_ + j] =
          near && far ? side * (4 * (*near)[k] - 3 * middle[k] - (*far)[k]) / (2 * step) : not_a_number;
    }
    if (near && far) return true;
    found_.run.add_message(0, MemberMessage::Kind::warning, "no_derivative",
                           "there are no derivatives by " + factor(j).name +
                               ", because the runs on both sides of its value fail: " + last_failure_);
    return false;
  }

  const Gradients& owner_;
  const Request& request_;
  const SingleRunEvaluator& runs_;
  Point point_;
  const StopToken& stop_token_;
  std::size_t width_;
  ModelInstance instance_;
  Evaluation found_;
  std::optional<bool> is_random_;
  std::string last_failure_;
};

Gradients::Evaluation Gradients::at(Point point, const StopToken& stop_token) const {
  return Evaluator(*this, point, stop_token).find();
}

}  // namespace simrun::study
