#include "models/nbody/common/body_measures.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"
#include "expr/graph/math.hpp"
#include "ode/system.hpp"

namespace simrun::models {
namespace {

using Kind = BodyReading::Kind;

constexpr std::size_t max_dense_count = 7;
using Samples = std::array<double, max_dense_count>;

/// Gives the columns their meaning in a measure, and notes the readings behind them.
class MeasureScope final : public Scope {
 public:
  MeasureScope(BuildContext& reader, const World& world, const std::vector<BodyColumn>& system,
               std::vector<BodyReading>& readings)
      : Scope(&reader.parameters),
        graph_(reader.graph()),
        world_(world),
        system_(system),
        each_(columns_of_each_body(world)),
        readings_(readings) {}

  std::optional<TypedExpr> find(const std::string& name) override {
    if (const BodyColumn* column = named_in(system_, name)) return term_of(*column);
    const BodyColumn* column = named_in(each_, name);
    if (column == nullptr || has(name)) return Scope::find(name);
    if (world_.bodies.size() == 1) return term_of(column->of_body(0));
    throw TextError(fmt::format("each body has its own {0}; say whose, as in {0}[0]", name), 0);
  }

  TypedExpr element(const std::string& name, std::span<const TypedExpr> indices) override {
    const BodyColumn* column = named_in(each_, name);
    if (column == nullptr || (column->reading.kind == Kind::force && has(name))) return Scope::element(name, indices);
    const double id =
        indices.size() == 1 && indices[0].expr.is_run_constant() ? indices[0].expr.specialize() : not_a_number;
    if (!(id >= 0 && id < static_cast<double>(world_.bodies.size())) || id != std::floor(id))
      throw TextError(fmt::format("{} takes the id of a body, from 0 to {}", name, world_.bodies.size() - 1), 0);
    return term_of(column->of_body(static_cast<std::size_t>(id)));
  }

  std::vector<std::string> known() const override {
    std::vector<std::string> names = Scope::known();
    for (const BodyColumn& column : system_) names.push_back(column.label.name);
    return names;
  }

 private:
  static const BodyColumn* named_in(const std::vector<BodyColumn>& columns, const std::string& name) {
    const auto found = std::ranges::find_if(columns, [&](const BodyColumn& each) { return each.label.name == name; });
    return found == columns.end() ? nullptr : &*found;
  }

  TypedExpr term_of(const BodyColumn& column) {
    TypedExpr term = column.label.term;
    term.expr = expression_of(column.reading);
    return term;
  }

  /// A length has a corner at 0, and a periodic position jumps, so they are built from readings that are smooth.
  Expr expression_of(const BodyReading& wanted) {
    if (wanted.kind == Kind::time) return graph_.variable(time_buffer, 0);
    if (wanted.kind == Kind::speed) return length_of(Kind::velocity, wanted.body);
    if (wanted.kind == Kind::momentum) return length_of(Kind::momentum_component, std::nullopt);
    if (wanted.kind != Kind::position) return variable(wanted);
    const Expr x = variable({Kind::unwrapped_position, wanted.index, wanted.body});
    const double period = world_.box.length(wanted.index);
    return world_.box.periodic[wanted.index] ? x - period * floor((x - world_.box.min[wanted.index]) / period) : x;
  }

  Expr length_of(Kind component, std::optional<std::size_t> body) {
    Expr length = variable({component, 0, body});
    for (std::size_t k = 1; k < world_.dimensions; ++k) length = hypot(length, variable({component, k, body}));
    return world_.dimensions == 1 ? abs(length) : length;
  }

  Expr variable(const BodyReading& wanted) {
    const auto index = static_cast<std::size_t>(std::ranges::find(readings_, wanted) - readings_.begin());
    if (index == readings_.size()) readings_.push_back(wanted);
    return graph_.variable(state_buffer, index);
  }

  Graph& graph_;
  const World& world_;
  const std::vector<BodyColumn>& system_;
  std::vector<BodyColumn> each_;
  std::vector<BodyReading>& readings_;
};

/// The value at `u` of the polynomial through the first `count` samples (Neville).
double extrapolate(const Samples& thetas, Samples values, std::size_t count, double u) {
  for (std::size_t width = 1; width < count; ++width) {
    for (std::size_t j = 0; j + width < count; ++j)
      values[j] += (values[j + 1] - values[j]) * (u - thetas[j]) / (thetas[j + width] - thetas[j]);
  }
  return values[0];
}

}  // namespace

BodyMeasures::BodyMeasures(BuildContext& reader, const ConfigNode& entry, const World& world,
                           const std::vector<BodyColumn>& system)
    : graph(reader.shared_graph), view(*graph) {
  MeasureScope scope(reader, world, system, readings);
  reader.diagnostics.attempt([&] { measures = read_measures(reader, entry, scope, system.front().label, world.span); });
}

ReadingInterpolator::ReadingInterpolator(const BodyMeasures& measures, BodyObservables& observables)
    : measures_(measures),
      observables_(observables),
      start_(measures.readings.size()),
      end_(start_.size()),
      dense_(max_dense_count * start_.size()) {}

void ReadingInterpolator::read_state(double time, double* state) {
  observables_.look_at(time);
  for (const BodyReading& reading : measures_.readings) *state++ = observables_.read(reading);
}

StateView ReadingInterpolator::at(double time) {
  read_state(time, start_.data());
  return {&measures_.view, time, start_.data()};
}

void ReadingInterpolator::pass(const BodySegment& segment, MeasureSet& measures) {
  start_.swap(end_);
  if (segment.start != end_holds_at_) read_state(segment.start, start_.data());
  read_state(segment.end, end_.data());
  end_holds_at_ = segment.ends_in_jump ? not_a_number : segment.end;
  degree_ = segment.degree;
  step_ = {segment.start, segment.end, start_.size(), start_.data(), end_.data()};
  if (segment.start != segment.end)
    measures.on_span({{&measures_.view, segment.start, start_.data()}, this, 0, 1, segment.end});
  if (segment.ends_in_jump) measures.on_jump({&measures_.view, segment.end, end_.data()});
}

const Interpolant& ReadingInterpolator::interpolant() {
  if (step_.dense != nullptr) return step_;
  const std::size_t size = start_.size();
  const std::size_t count = std::clamp<std::size_t>(degree_, 1, max_dense_count + 1) - 1;
  Samples thetas{};
  for (std::size_t j = 0; j < count; ++j) {
    // Crowding the sample points toward the ends keeps the polynomial close to a reading that is not one.
    const double even = static_cast<double>(j + 1) / static_cast<double>(count + 1);
    thetas[j] = even * even * (3 - 2 * even);
    read_state(step_.time_at(thetas[j]), dense_.data() + j * size);
  }
  for (std::size_t i = 0; i < size; ++i) {
    Samples rest{};
    for (std::size_t j = 0; j < count; ++j)
      rest[j] = ((dense_[j * size + i] - start_[i]) / thetas[j] - (end_[i] - start_[i])) / (1 - thetas[j]);
    // Each dense-output coefficient is what is left of the polynomial at one end or the other; see `Interpolant`.
    for (std::size_t k = 0; k < count; ++k) {
      const double coefficient = dense_[k * size + i] = extrapolate(thetas, rest, count - k, k % 2 == 0 ? 0 : 1);
      for (std::size_t j = 0; j < count - k; ++j)
        rest[j] = (rest[j] - coefficient) / (k % 2 == 0 ? thetas[j] : 1 - thetas[j]);
    }
  }
  step_.dense = dense_.data();
  step_.dense_count = count;
  return step_;
}

}  // namespace simrun::models
