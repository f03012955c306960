#include "models/queue/statistics_group.hpp"

namespace simrun::models::queue {
namespace {

using Total = double (*)(const BatchTotals&);

template <double BatchTotals::* member>
double of(const BatchTotals& batch) {
  return batch.*member;
}

struct Ratio {
  const char* name;
  Dimension dimension;
  Total numerator;
  Total denominator;
  double upper_bound = infinity;
};

constexpr auto ratios = std::to_array<Ratio>({
    {"mean_in_system", dimensions::none, of<&BatchTotals::customer_time>, of<&BatchTotals::duration>},
    {"mean_queue_length", dimensions::none, of<&BatchTotals::waiting_time>, of<&BatchTotals::duration>},
    {"mean_wait", dimensions::time, of<&BatchTotals::waited>, of<&BatchTotals::started>},
    {"mean_sojourn", dimensions::time, of<&BatchTotals::stayed>, of<&BatchTotals::served>},
    {"utilization", dimensions::none, [](const BatchTotals& b) { return b.customer_time - b.waiting_time; },
     of<&BatchTotals::server_time>, 1},
    {"throughput", dimensions::frequency, of<&BatchTotals::departures>, of<&BatchTotals::duration>},
    {"service_level", dimensions::none, of<&BatchTotals::in_time>, of<&BatchTotals::judged>, 1},
    {"blocked_fraction", dimensions::none, of<&BatchTotals::blocked>, of<&BatchTotals::arrived>, 1},
    {"abandoned_fraction", dimensions::none, of<&BatchTotals::abandoned>, of<&BatchTotals::arrived>, 1},
});

constexpr auto counts = std::to_array<std::pair<const char*, double BatchTotals::*>>({
    {"arrived", &BatchTotals::arrived},
    {"served", &BatchTotals::served},
    {"remaining", &BatchTotals::remaining},
    {"blocked", &BatchTotals::blocked},
    {"abandoned", &BatchTotals::abandoned},
});

constexpr auto percentiles = std::to_array<std::pair<const char*, double>>(
    {{"p50_wait", 0.5}, {"p90_wait", 0.9}, {"p95_wait", 0.95}, {"p99_wait", 0.99}});

}  // namespace

StatisticsGroup::StatisticsGroup(std::string result_prefix, double start, double end, double horizon,
                                 std::optional<std::uint32_t> only_class)
    : prefix(std::move(result_prefix)),
      from(start),
      to(end),
      batches_per_time(horizon > start ? batch_count / (horizon - start) : 1),
      customer_class(only_class) {}

double StatisticsGroup::next_boundary() const {
  if (boundaries_passed > batch_count) return infinity;
  return boundaries_passed == batch_count
             ? to
             : std::min(to, from + static_cast<double>(boundaries_passed) / batches_per_time);
}

void StatisticsGroup::pass_boundary(const Occupancy& own, const Occupancy& station) {
  const BatchTotals totals{.duration = own.time,
                           .departures = own.departures,
                           .customer_time = own.customer_time,
                           .waiting_time = own.waiting_time,
                           .server_time = station.server_time};
  if (is_open()) {
    for (const auto member : {&BatchTotals::duration, &BatchTotals::departures, &BatchTotals::customer_time,
                              &BatchTotals::waiting_time, &BatchTotals::server_time}) {
      batches[boundaries_passed - 1].*member = totals.*member - totals_at_boundary.*member;
    }
  }
  longest_queue = std::max(longest_queue, own.waiting);
  totals_at_boundary = totals;
  ++boundaries_passed;
}

void StatisticsGroup::report(FinalizeContext& context, bool has_wait_target) const {
  const auto each = [&](Total total) {
    std::vector<double> values(batch_count);
    std::ranges::transform(batches, values.begin(), total);
    return values;
  };
  for (const Ratio& ratio : ratios) {
    if (ratio.numerator == of<&BatchTotals::in_time> && !has_wait_target) continue;
    const ConfidenceInterval estimate = ratio_by_batch_means(each(ratio.numerator), each(ratio.denominator));
    context[prefix + ratio.name] = std::clamp(estimate.value, 0.0, ratio.upper_bound);
    context[prefix + ratio.name + ".batch_ci_low"] = std::clamp(estimate.low, 0.0, ratio.upper_bound);
    context[prefix + ratio.name + ".batch_ci_high"] = std::clamp(estimate.high, 0.0, ratio.upper_bound);
  }
  for (const auto& [name, member] : counts) {
    double& total = context[prefix + name] = 0;
    for (const BatchTotals& batch : batches) total += batch.*member;
  }
  for (const auto& [name, probability] : percentiles) context[prefix + name] = waits.at(probability);
  context[prefix + "max_queue_length"] = longest_queue;
  if (context.datasets == nullptr) return;
  context.datasets->push_back(
      {prefix + "waits", {{.name = "wait", .dimension = dimensions::time}, {"customers"}}, waits.values_and_counts()});
}

void add_group_results(GraphModelBuilder& model, const std::string& prefix) {
  for (const Ratio& ratio : ratios) {
    for (const char* suffix : {"", ".batch_ci_low", ".batch_ci_high"})
      model.add_result(prefix + ratio.name + suffix, ratio.dimension);
  }
  for (const auto& percentile : percentiles) model.add_result(prefix + percentile.first, dimensions::time);
  model.add_result(prefix + "max_queue_length", dimensions::none);
  for (const auto& count : counts) model.add_result(prefix + count.first, dimensions::none);
}

}  // namespace simrun::models::queue
