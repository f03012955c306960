#include "models/queue/presentation.hpp"

#include <algorithm>
#include <span>

#include "core/text.hpp"
#include "models/queue/results.hpp"

namespace simrun::models::queue {
namespace {

using plot::Mark;

/// `cells` has the names of results, without their prefix, for each column.
void add_table_rows(const QueueNetwork& network, const std::string& name, const std::vector<ResultTable::Cell>& cells,
                    ResultTable& table) {
  const std::vector<std::string> prefixes = result_prefixes(network, name);
  for (const std::string& prefix : prefixes) {
    const bool is_part = &prefix != prefixes.data();
    const std::string part = is_part ? prefix.substr(name.size() + 1, prefix.size() - name.size() - 2) : "";
    ResultTable::Row& row = table.rows.emplace_back(ResultTable::Row{is_part ? part : name, is_part, cells});
    for (ResultTable::Cell& cell : row.cells) {
      for (std::string& result : cell) result.insert(0, prefix);
    }
  }
}

/// A bar for the result OWNER + `suffix` of each owner.
plot::Figure bar_figure(const std::string& title, const std::vector<std::string>& owners, const std::string& prefix,
                        const std::string& suffix, const ColumnInfo& value) {
  const auto compute = [=](const plot::LayerContext& context) {
    Dataset rows{"", {{"name", owners}, value}};
    const std::vector<ColumnInfo>& results = context.results.headings;
    for (std::size_t i = 0; i < owners.size(); ++i) {
      const auto found =
          std::ranges::find(results, std::string(prefix).append(owners[i]).append(suffix), &ColumnInfo::name);
      if (found == results.end()) continue;
      rows.cells.push_back(static_cast<double>(i));
      rows.cells.push_back(context.results.cells[static_cast<std::size_t>(found - results.begin())]);
    }
    return rows;
  };
  return {.title = title, .layers = {{.mark = Mark::bars, .x = value.name, .y = "name", .compute = compute}}};
}

plot::Figure histogram_figure(const std::string& title, const std::string& source, const std::string& value) {
  return {.title = title,
          .layers = {{.mark = Mark::histogram, .x = value, .y = "customers", .source = source}},
          .y = {"customers"}};
}

}  // namespace

ResultTable result_table_of(const QueueNetwork& network) {
  using Kind = ResultTable::Kind;
  ResultTable table{.columns = {{"arrived", Kind::count},
                                {"lost", Kind::count},
                                {"remain", Kind::count},
                                {"served", Kind::rate},
                                {"busy", Kind::fraction},
                                {"held", Kind::fraction},
                                {"up", Kind::fraction},
                                {"wait", Kind::time, true},
                                {"p90 wait", Kind::time},
                                {"on target", Kind::fraction},
                                {"time", Kind::time, true},
                                {"p90 time", Kind::time}}};
  for (const Station& station : network.stations) {
    add_table_rows(network, station.name,
                   {{"arrived"},
                    {"blocked", "abandoned"},
                    {"remaining"},
                    {"throughput"},
                    {"utilization"},
                    {"held_fraction"},
                    {"availability"},
                    {"mean_wait"},
                    {"p90_wait"},
                    {"service_level"},
                    {"mean_sojourn"},
                    {}},
                   table);
  }
  for (const Resource& resource : network.resources)
    add_table_rows(network, resource.name, {{}, {}, {}, {}, {"utilization"}}, table);
  add_table_rows(network, network.name,
                 {{"arrived"},
                  {"lost"},
                  {"remaining"},
                  {"throughput"},
                  {},
                  {},
                  {},
                  {"mean_wait"},
                  {},
                  {},
                  {"mean_time"},
                  {"p90_time"}},
                 table);
  return table;
}

std::vector<std::string> key_results_of(const QueueNetwork& network) {
  std::vector<std::string> names;
  for (const Station& station : network.stations) {
    if (!std::isnan(station.wait_target)) names.push_back(station.name + ".service_level");
  }
  const std::string whole = network.stations.size() == 1 ? network.stations.front().name : network.name;
  names.insert(names.end(), {whole + ".mean_wait", network.name + ".mean_time"});
  if (std::ranges::any_of(network.stations, &Station::may_hold)) names.push_back(network.name + ".throughput");
  for (const Resource& resource : network.resources) names.push_back(resource.name + ".utilization");
  for (const Station& station : network.stations) names.push_back(station.name + ".utilization");
  return names;
}

void declare_figures(const QueueNetwork& network, plot::FigureSet& figure_set) {
  constexpr std::size_t max_stations = 6;
  const auto shown = std::span(network.stations).first(std::min(network.stations.size(), max_stations));
  const std::vector<std::string> stations = names_of(network.stations);
  std::vector<std::string> staff = names_of(network.resources);
  staff.insert(staff.begin(), stations.begin(), stations.end());
  const auto in_time = [](const char* name) { return ColumnInfo{.name = name, .dimension = dimensions::time}; };

  plot::Figure present{.title = "Customers present", .y = {"number present"}};
  plot::Figure opening{.title = "The first arrivals and departures", .y = {"number present"}};
  for (const Station& station : shown) {
    present.layers.push_back({.mark = Mark::steps, .x = "t", .y = station.name});
    opening.layers.push_back({.mark = Mark::steps, .x = "t", .y = station.name, .opening_rows = 150});
  }
  std::vector<plot::Figure>& figures = figure_set.figures = {present};
  if (stations.size() > 1) figures.push_back(bar_figure("Mean wait", stations, "", ".mean_wait", in_time("wait")));
  if (stations.size() == 1)
    figures.push_back(histogram_figure("Waits at " + stations[0], stations[0] + ".waits", "wait"));
  figures.push_back(bar_figure("Utilisation", staff, "", ".utilization", {"share of the time on duty"}));
  figures.back().x.max = 1;
  if (!network.name.empty()) figures.push_back(histogram_figure("Time in the system", network.name + ".times", "time"));
  if (!network.name.empty() && network.classes.size() > 1)
    figures.push_back(bar_figure("Mean time in the system, by class", network.classes, network.name + ".", ".mean_time",
                                 in_time("time")));
  for (const Station& station : shown.first(stations.size() > 1 ? shown.size() : 0))
    figures.push_back(histogram_figure("Waits at " + station.name, station.name + ".waits", "wait"));
  figures.push_back(opening);
}

}  // namespace simrun::models::queue
