#include "models/actors/measures.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/text.hpp"

namespace simrun::models::actors {
namespace {

/// Makes a column a state when an expression first names it, since there may be very many that none does.
class ColumnScope final : public Scope {
 public:
  ColumnScope(BuildContext& reader, const std::vector<OutputVariable>& columns, std::vector<std::size_t>& states)
      : Scope(&reader.parameters), graph_(reader.graph()), columns_(columns), states_(states) {
    TypedExpr time = columns.front().term;
    time.expr = graph_.variable(time_buffer, 0);
    add("t", time);
  }

  std::optional<TypedExpr> find(const std::string& name) override {
    const auto column = owns(name) ? columns_.end() : std::ranges::find(columns_, name, &OutputVariable::name);
    if (column != columns_.end()) {
      TypedExpr term = column->term;
      term.expr = graph_.variable(state_buffer, states_.size());
      states_.push_back(static_cast<std::size_t>(column - columns_.begin()));
      add(name, term);
    }
    return Scope::find(name);
  }

  std::vector<std::string> known() const override {
    std::vector<std::string> names = names_of(columns_);
    std::ranges::copy_if(Scope::known(), std::back_inserter(names),
                         [&](const std::string& name) { return !owns(name); });
    return names;
  }

 private:
  Graph& graph_;
  const std::vector<OutputVariable>& columns_;
  std::vector<std::size_t>& states_;
};

/// Hands the measure accumulators a scene as if it were the steps of an integrator.
class CubicFitter final : private DenseOutputSource {
 public:
  CubicFitter(const Scene& scene, std::span<const std::size_t> columns, std::span<const double> tolerances,
              const ExprContext& view, MeasureSet& measures)
      : evaluator_(scene), columns_(columns), tolerances_(tolerances), view_(view), measures_(measures) {}

  /// No column jumps between these times, unless it wraps round.
  void cover(double from, double to) {
    pieces_left_ = 100'000;
    subdivide(from, to);
    measures_.on_jump({&view_, to, last_.data()});
  }

 private:
  void read(double time, std::vector<double>& values) {
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = evaluator_.value(columns_[i], time);
  }

  /// Passes a cubic through four points, and says whether it also fits between them.
  bool fit(double from, double to) {
    const std::size_t n = columns_.size();
    step_ = {from, to, n, first_.data(), last_.data(), dense_.data(), 2};
    read(from, first_);
    read(std::nextafter(to, from), last_);
    const auto coefficient = [&](std::size_t i, double u) {
      return (evaluator_.value(columns_[i], step_.time_at(u)) - first_[i] - u * (last_[i] - first_[i])) / (u * (1 - u));
    };
    bool fits = true;
    for (std::size_t i = 0; i < n; ++i) {
      const double early = coefficient(i, 0.25);
      const double late = coefficient(i, 0.75);
      dense_[n + i] = 2 * (late - early);
      dense_[i] = early - 0.25 * dense_[n + i];
      const double rounding =
          16 * epsilon * (std::abs(first_[i]) + std::abs(to / (to - from) * (last_[i] - first_[i])));
      // An analysis has no value while one of its actors is absent.
      if (std::isnan(early) && std::isnan(late) && std::isnan(first_[i]) && std::isnan(last_[i])) continue;
      for (const double u : {0.1, 0.5, 0.9})
        fits = fits &&
               std::abs(evaluator_.value(columns_[i], step_.time_at(u)) - step_.at(i, u)) <= tolerances_[i] + rounding;
    }
    return fits;
  }

  void subdivide(double from, double to) {
    const bool is_instant = to - from <= std::max(1e-9, 1024 * epsilon * std::abs(to));
    if (!fit(from, to)) {
      if (!is_instant && pieces_left_ > 0) {
        --pieces_left_;
        subdivide(from, std::midpoint(from, to));
        subdivide(std::midpoint(from, to), to);
        return;
      }
      // A line across a jump would pass through values that the column never has.
      if (!is_instant) measures_.note_unresolved();
      last_ = first_;
      std::ranges::fill(dense_, 0);
    }
    measures_.on_span({{&view_, from, first_.data()}, this, 0, 1, to});
  }

  SceneEvaluator evaluator_;
  std::span<const std::size_t> columns_;
  std::span<const double> tolerances_;
  const ExprContext& view_;
  MeasureSet& measures_;
  std::vector<double> first_ = std::vector<double>(columns_.size());
  std::vector<double> last_ = first_;
  std::vector<double> dense_ = std::vector<double>(2 * columns_.size());
  int pieces_left_ = 0;
};

/// Well above the rounding of a position on the globe, which is a few nanometres.
double tolerance_of(const OutputVariable& column) {
  if (!column.term.dimension) return 1e-11;  // degrees
  return column.term.dimension == dimensions::length ? 1e-7 : 1e-8;
}

}  // namespace

SceneMeasures::SceneMeasures(BuildContext& reader, const ConfigNode& measures, const OutputSchema& schema)
    : graph_(reader.shared_graph), view_(*graph_) {
  ColumnScope scope(reader, schema.columns, columns_);
  reader.diagnostics.attempt(
      [&] { measures_ = read_measures(reader, measures, scope, schema.columns.front(), schema.span); });
  for (const std::size_t column : columns_) tolerances_.push_back(tolerance_of(schema.columns[column]));
}

void SceneMeasures::pass(const Scene& scene, std::span<const double> breaks, MeasureSet& measures) const {
  CubicFitter fitter(scene, columns_, tolerances_, view_, measures);
  double from = scene.start;
  for (const double to : breaks) fitter.cover(std::exchange(from, to), to);
  if (from < scene.end) fitter.cover(from, scene.end);
}

StateView SceneMeasures::at(SceneEvaluator& evaluator, double time, std::vector<double>& state) const {
  state.clear();
  for (const std::size_t column : columns_) state.push_back(evaluator.value(column, time));
  return {&view_, time, state.data()};
}

}  // namespace simrun::models::actors
