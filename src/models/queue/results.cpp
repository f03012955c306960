#include "models/queue/results.hpp"

#include <span>

namespace simrun::models::queue {
namespace {

using Total = double BatchTotals::*;

/// A result with a confidence interval.
struct Ratio {
  const char* name;
  Dimension dimension;
  Total numerator;
  Total denominator;
  double upper_bound = infinity;
};

/// The sum of one total or two.
struct Count {
  const char* name;
  Total first;
  Total second = nullptr;
};

constexpr Ratio mean_in_system{"mean_in_system", dimensions::none, &BatchTotals::customer_time, &BatchTotals::duration};
constexpr Ratio utilization{"utilization", dimensions::none, &BatchTotals::busy_time, &BatchTotals::server_time, 1};

constexpr auto station_ratios = std::to_array<Ratio>({
    mean_in_system,
    {"mean_queue_length", dimensions::none, &BatchTotals::waiting_time, &BatchTotals::duration},
    {"mean_wait", dimensions::time, &BatchTotals::waited, &BatchTotals::started},
    {"mean_sojourn", dimensions::time, &BatchTotals::stayed, &BatchTotals::served},
    utilization,
    {"throughput", dimensions::frequency, &BatchTotals::departures, &BatchTotals::duration},
    {"service_level", dimensions::none, &BatchTotals::in_time, &BatchTotals::judged, 1},
    {"blocked_fraction", dimensions::none, &BatchTotals::blocked, &BatchTotals::arrived, 1},
    {"abandoned_fraction", dimensions::none, &BatchTotals::abandoned, &BatchTotals::arrived, 1},
});

constexpr auto station_counts = std::to_array<Count>({
    {"arrived", &BatchTotals::arrived},
    {"served", &BatchTotals::served},
    {"remaining", &BatchTotals::remaining},
    {"blocked", &BatchTotals::blocked},
    {"abandoned", &BatchTotals::abandoned},
});

constexpr auto network_ratios = std::to_array<Ratio>({
    {"mean_time", dimensions::time, &BatchTotals::stayed, &BatchTotals::served},
    {"mean_wait", dimensions::time, &BatchTotals::waited, &BatchTotals::served},
    mean_in_system,
    {"throughput", dimensions::frequency, &BatchTotals::completions, &BatchTotals::duration},
});

constexpr auto network_counts = std::to_array<Count>({
    {"arrived", &BatchTotals::arrived},
    {"completed", &BatchTotals::served},
    {"lost", &BatchTotals::blocked, &BatchTotals::abandoned},
    {"remaining", &BatchTotals::remaining},
});

constexpr auto percentiles =
    std::to_array<std::pair<const char*, double>>({{"p50", 0.5}, {"p90", 0.9}, {"p95", 0.95}, {"p99", 0.99}});

/// Servers and resources belong to no class, so their results are for the other groups only.
bool is_of_a_class(const QueueNetwork& network, std::size_t group) {
  return group > 0 && group <= network.classes.size();
}

std::vector<Ratio> server_ratios(const QueueNetwork& network, const Station& station, std::size_t group) {
  std::vector<Ratio> ratios;
  if (is_of_a_class(network, group)) return ratios;
  if (station.failures)
    ratios.push_back({"availability", dimensions::none, &BatchTotals::up_time, &BatchTotals::rostered_time, 1});
  if (station.may_hold)
    ratios.push_back({"held_fraction", dimensions::none, &BatchTotals::held_time, &BatchTotals::server_time, 1});
  return ratios;
}

void declare_interval(GraphModelBuilder& model, const std::string& name, Dimension dimension) {
  for (const char* suffix : {"", ".batch_ci_low", ".batch_ci_high"}) model.add_result(name + suffix, dimension);
}

void declare_ratios(GraphModelBuilder& model, const std::string& prefix, std::span<const Ratio> ratios) {
  for (const Ratio& ratio : ratios) declare_interval(model, prefix + ratio.name, ratio.dimension);
}

void declare_station(const QueueNetwork& network, const Station& station, GraphModelBuilder& model) {
  std::size_t group = 0;
  for (const std::string& prefix : result_prefixes(network, station.name)) {
    declare_ratios(model, prefix, station_ratios);
    for (const auto& percentile : percentiles) model.add_result(prefix + percentile.first + "_wait", dimensions::time);
    model.add_result(prefix + "max_queue_length", dimensions::none);
    for (const Count& count : station_counts) model.add_result(prefix + count.name, dimensions::none);
    declare_ratios(model, prefix, server_ratios(network, station, group++));
  }
}

std::vector<double> by_batch(const StatisticsGroup& group, Total total) {
  std::vector<double> values(batch_count);
  std::ranges::transform(group.batches, values.begin(), total);
  return values;
}

void report_interval(FinalizeContext& context, const std::string& name, const ConfidenceInterval& estimate,
                     double upper_bound = infinity) {
  context[name] = std::clamp(estimate.value, 0.0, upper_bound);
  context[name + ".batch_ci_low"] = std::clamp(estimate.low, 0.0, upper_bound);
  context[name + ".batch_ci_high"] = std::clamp(estimate.high, 0.0, upper_bound);
}

void report_ratio(FinalizeContext& context, const std::string& prefix, const StatisticsGroup& group,
                  const Ratio& ratio) {
  report_interval(context, prefix + ratio.name,
                  ratio_by_batch_means(by_batch(group, ratio.numerator), by_batch(group, ratio.denominator)),
                  ratio.upper_bound);
}

void report_counts(FinalizeContext& context, const std::string& prefix, const StatisticsGroup& group,
                   std::span<const Count> counts) {
  for (const Count& count : counts) {
    double& total = context[prefix + count.name] = 0;
    for (const BatchTotals& batch : group.batches)
      total += batch.*count.first + (count.second != nullptr ? batch.*count.second : 0);
  }
}

void add_histogram(FinalizeContext& context, const std::string& name, const char* heading, const LogHistogram& values) {
  if (context.datasets == nullptr) return;
  context.datasets->push_back(
      {name, {{.name = heading, .dimension = dimensions::time}, {"customers"}}, values.values_and_counts()});
}

}  // namespace

std::vector<std::string> result_prefixes(const QueueNetwork& network, const std::string& name) {
  if (name.empty()) return {};
  const std::string whole = name + ".";
  std::vector<std::string> prefixes{whole};
  for (const std::string& each : network.classes) prefixes.push_back(whole + each + ".");
  for (const ObservationWindow& window : network.windows) prefixes.push_back(whole + window.name + ".");
  return prefixes;
}

void declare_results(const QueueNetwork& network, GraphModelBuilder& model) {
  for (const Station& station : network.stations) declare_station(network, station, model);
  model.add_result("warmup", dimensions::time);
  for (const Resource& resource : network.resources) {
    std::size_t group = 0;
    for (const std::string& prefix : result_prefixes(network, resource.name)) {
      if (!is_of_a_class(network, group++)) declare_interval(model, prefix + utilization.name, dimensions::none);
    }
  }
  for (const std::string& prefix : result_prefixes(network, network.name)) {
    declare_ratios(model, prefix, network_ratios);
    for (const auto& percentile : percentiles)
      declare_interval(model, prefix + percentile.first + "_time", dimensions::time);
    for (const Count& count : network_counts) model.add_result(prefix + count.name, dimensions::none);
  }
}

void report_station(const QueueNetwork& network, const Station& station, const StatisticsGroups& statistics,
                    FinalizeContext& context) {
  const std::vector<std::string> prefixes = result_prefixes(network, station.name);
  for (std::size_t k = 0; k < prefixes.size(); ++k) {
    const std::string& prefix = prefixes[k];
    const StatisticsGroup& group = statistics.groups[k];
    for (const Ratio& ratio : station_ratios) {
      if (ratio.numerator != &BatchTotals::in_time || !std::isnan(station.wait_target))
        report_ratio(context, prefix, group, ratio);
    }
    for (const Ratio& ratio : server_ratios(network, station, k)) report_ratio(context, prefix, group, ratio);
    report_counts(context, prefix, group, station_counts);
    for (const auto& [name, probability] : percentiles) context[prefix + name + "_wait"] = group.waits.at(probability);
    context[prefix + "max_queue_length"] = group.longest_queue;
    add_histogram(context, prefix + "waits", "wait", group.waits);
  }
}

void report_resource(const QueueNetwork& network, const Resource& resource, const StatisticsGroups& statistics,
                     FinalizeContext& context) {
  const std::vector<std::string> prefixes = result_prefixes(network, resource.name);
  for (std::size_t k = 0; k < prefixes.size(); ++k) {
    if (!is_of_a_class(network, k)) report_ratio(context, prefixes[k], statistics.groups[k], utilization);
  }
}

void report_network(const QueueNetwork& network, const StatisticsGroups& statistics,
                    const std::vector<BatchedPercentiles>& times, FinalizeContext& context) {
  const std::vector<std::string> prefixes = result_prefixes(network, network.name);
  for (std::size_t k = 0; k < prefixes.size(); ++k) {
    const std::string& prefix = prefixes[k];
    const StatisticsGroup& group = statistics.groups[k];
    for (const Ratio& ratio : network_ratios) report_ratio(context, prefix, group, ratio);
    report_counts(context, prefix, group, network_counts);
    const std::vector<double> sizes = by_batch(group, &BatchTotals::served);
    for (const auto& [name, probability] : percentiles)
      report_interval(context, prefix + name + "_time", times[k].at(probability, sizes));
    add_histogram(context, prefix + "times", "time", times[k].histogram());
  }
}

}  // namespace simrun::models::queue
