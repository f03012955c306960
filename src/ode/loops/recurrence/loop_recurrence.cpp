#include "ode/loops/recurrence/loop_recurrence.hpp"

#include <fmt/core.h>

#include "core/diagnostic.hpp"
#include "core/text.hpp"
#include "ode/loops/loop_integrator.hpp"
#include "ode/loops/loop_steppers.hpp"

namespace simrun::ode {

const Kernel& discrete_signal_kernel(const LoopSystem& system) {
  return system.cache.get({&system.signals, 0}, [&] {
    if (system.signals.empty()) return Kernel({});
    Graph& graph = system.signals.front().source.graph();
    const auto lock = graph.lock();
    Exprs roots;
    for (const LoopSystem::Signal& signal : system.signals) roots.push_back(signal.source);
    roots.resize(2 * roots.size(), graph.constant(0));
    return Kernel(in_order(roots));
  });
}

/// Before n = 0, a state has its initial value, and a random number its median.
LoopRecurrence::LoopRecurrence(const LoopSystem& system, std::span<const double> parameters, RandomKey key)
    : system_(system),
      updates_(system, parameters),
      signals_(discrete_signal_kernel(system), parameters),
      values_(updates_.initial_state()) {
  updates_.use_signals(signals_, nullptr);
  values_.resize(system.size + system.extra_size);
  for (const auto& [kind, elements, suffix] : system.draws) {
    std::fill_n(&values_[elements.start], elements.size(), kind == RandomVariateKind::uniform ? 0.5 : 0);
    std::vector<RandomStream>& streams = streams_.emplace_back();
    streams.reserve(elements.size());
    for (std::size_t k = 0; k < elements.size(); ++k)
      streams.emplace_back(key, elements.name_of(elements.start + k) + suffix);
  }
  history_.fill(0, values_.data());
  next_ = values_;
  draw();
}

std::span<const double> LoopRecurrence::totals() {
  return (totals_ ? *totals_ : totals_.emplace(updates_)).at(static_cast<double>(n_), values_.data());
}

void LoopRecurrence::draw() {
  for (std::size_t d = 0; d < streams_.size(); ++d) {
    const bool is_normal = system_.draws[d].kind == RandomVariateKind::normal;
    double* const out = &values_[system_.draws[d].elements.start];
    std::vector<RandomStream>& streams = streams_[d];
    for_each_in_parallel(streams.size(),
                         [&](std::size_t k) { out[k] = is_normal ? streams[k].normal() : streams[k].uniform(); });
  }
}

void LoopRecurrence::step() {
  updates_.derivative(static_cast<double>(n_), values_.data(), next_.data());
  if (!all_finite(next_.data(), system_.size)) {
    const auto bad = std::ranges::find_if_not(next_, [](double value) { return std::isfinite(value); });
    const auto i = static_cast<std::size_t>(bad - next_.begin());
    fail_run(fmt::format("at n = {} the update of {} is {}, where its value is {}", n_, system_.name_of(i),
                         std::isnan(*bad) ? "not a number" : "infinite", rounded_text(values_[i])));
  }
  history_.keep(n_, values_.data());
  values_.swap(next_);
  history_.fill(++n_, values_.data());
  draw();
}

}  // namespace simrun::ode
