#include "ode/loops/events/event_projection.hpp"

namespace simrun::ode {
namespace {

class EventProjection final : public Stepper {
 public:
  EventProjection(RangeEvents& events, std::span<const std::uint32_t> elements)
      : events_(events), elements_(elements), start_(elements.size()), end_(elements.size()) {}

  void start(double t, const double* /*state*/, double /*step_size*/) override {
    events_.start(t);
    limit_.reset();
    show(t);
  }

  void step(double limit) override {
    limit_ = limit;
    const double end = events_.prepare_segment(limit, false);
    const double from = events_.state().now();
    project_now(events_.state(), elements_, start_.data());
    events_.end_segment(end);
    show(from);
  }

  /// The large steps go to the limit of the last `step`, so that the times of the rows do not steer them.
  std::size_t step_many(double quiet_until, std::size_t max) override {
    std::size_t count = 0;
    for (; limit_ && count < max; ++count) {
      const double end = events_.prepare_segment(*limit_, true);
      if (end >= quiet_until || same_output_time(quiet_until, end)) break;
      events_.end_segment(end);
    }
    show(events_.state().now());
    return count;
  }

  const Interpolant& interpolant() override {
    if (std::exchange(has_dense_, true)) return step_;
    bundle_.reset(elements_.size(), step_.start_time, step_.end_time);
    for (std::size_t k = 0; k < elements_.size(); ++k) {
      if (elements_[k] != ProjectedSystem::no_element) bundle_.set(k, events_.state().curve(elements_[k]));
    }
    step_.dense = bundle_.interpolant().dense;
    step_.dense_count = bundle_.interpolant().dense_count;
    return step_;
  }

  double absolute_tolerance(std::size_t i) const override {
    return elements_[i] != ProjectedSystem::no_element ? events_.method().absolute_tolerance(elements_[i]) : 0;
  }
  double step_size() const override { return events_.method().step_size(); }
  bool on_grid() const override { return events_.is_at_row(); }

 private:
  void show(double from) {
    project_now(events_.state(), elements_, end_.data());
    step_ = {from, events_.state().now(), elements_.size(), start_.data(), end_.data()};
    has_dense_ = false;
  }

  RangeEvents& events_;
  std::span<const std::uint32_t> elements_;
  std::vector<double> start_;
  std::vector<double> end_;
  CurveBundle bundle_;
  std::optional<double> limit_;
  bool has_dense_ = false;
};

}  // namespace

void project_now(PiecewiseState& state, std::span<const std::uint32_t> elements, double* small) {
  for (const std::uint32_t element : elements) *small++ = element == ProjectedSystem::no_element ? 0 : state[element];
}

std::unique_ptr<Stepper> project_events(RangeEvents& events, std::span<const std::uint32_t> elements) {
  return std::make_unique<EventProjection>(events, elements);
}

}  // namespace simrun::ode
