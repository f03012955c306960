// Holds a simrun binary against a naive reference on generated scenarios. See docs/reference-test.md.

#include <fmt/format.h>

#include <atomic>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <future>
#include <mutex>

#include "generator.hpp"
#include "methods.hpp"
#include "options.hpp"
#include "shrinker.hpp"
#include "subprocess.hpp"
#include "variants.hpp"

namespace reference {
namespace {

using Counts = std::map<std::string, int>;

int print_counts(const char* heading, const Counts& counts) {
  int total = 0;
  std::string list;
  for (const auto& [name, count] : counts) {
    list += fmt::format("{} {} {}", total == 0 ? ":" : ",", name, count);
    total += count;
  }
  fmt::print("{} {}{}\n", total, heading, list);
  return total;
}

class TestRun {
 public:
  explicit TestRun(Options options)
      : options_(std::move(options)),
        has_bdf_(run_process({options_.simrun.path, "-", "--quiet"}, R"({"integrator": "bdf",
          "model": {"type": "equations", "states": {"x": 1}, "derivatives": {"x": "-x"}}, "time": {"stop": 1}})",
                             options_.simrun.timeout)
                     .exit_code != 2) {}

  bool passes() {
    std::vector<std::future<void>> jobs(std::size_t(options_.jobs));
    for (auto& job : jobs) job = std::async(std::launch::async, [this] { run_seeds(); });
    for (auto& job : jobs) job.get();

    fmt::print("{} scenarios from seed {}\n", scenarios_, options_.first);
    print_counts("runs", methods_);
    print_counts("uses of features", features_);
    const double skipped = 100. * print_counts("skipped", skips_) / std::max(1, scenarios_);
    const double skipped_results = 100. * skipped_results_ / std::max(1, results_);
    fmt::print("skipped {:.1f}% of the scenarios, and {:.1f}% of the others' {} results\n", skipped, skipped_results,
               results_);
    const bool skips_too_many = std::max(skipped, skipped_results) > options_.max_skipped;
    if (skips_too_many) fmt::print("that is more than the {}% allowed\n", options_.max_skipped);
    return print_counts("scenarios disagree", disagreements_) == 0 && !skips_too_many;
  }

 private:
  void run_seeds() {
    for (;;) {
      const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start_;
      if (options_.seconds && elapsed.count() > *options_.seconds) return;
      const std::uint64_t index = next_index_++;
      if (options_.count && index >= *options_.count) return;
      run_seed(options_.first + index);
    }
  }

  void run_seed(std::uint64_t seed) {
    Random random(seed);
    Random variant(~seed);
    const Scenario scenario = draw_variant(generate(random), variant);
    if (options_.only == "rings" && scenario.cells == 0) return;
    if (options_.only == "nonnegative" && !scenario.has_nonnegative_state()) return;
    const bool only_loops = options_.only == "loops";
    const MethodGroup methods = draw_methods(scenario, has_bdf_, random);
    Trial trial = {scenario, random.pick(methods.integrators), {}, methods.accuracy};
    if (options_.replays) fmt::print("{}\n", trial.to_run().dump());
    Expectation expectation;
    try {
      expectation = settle(scenario, methods.accuracy);
    } catch (const Unsettled& reason) {
      const std::scoped_lock lock(mutex_);
      ++scenarios_;
      ++skips_[reason.what()];
      return;
    }
    const Results& expected = expectation.solution.results;
    {
      const std::scoped_lock lock(mutex_);
      ++scenarios_;
      if (scenario.cells > 0) ++features_["rings"];
      if (scenario.has_nonnegative_state()) ++features_["nonnegative"];
      results_ += int(expected.size()) + expectation.skipped_results;
      skipped_results_ += expectation.skipped_results;
    }
    if (options_.replays)
      for (const auto& [name, result] : expected)
        fmt::print("{} = {} within {:.2g}\n", name, result.value ? fmt::to_string(*result.value) : "null",
                   result.tolerance);
    if (only_loops && scenario.cells == 0) trial.transformation = {Transformation::Kind::as_loops};
    if (!agrees(seed, trial, expected) || only_loops) return;
    if (seed % 4 == 0 && takes_constraints(scenario, trial.integrator) && !expectation.solution.has_exact_ties) {
      Trial implicit = trial;
      implicit.is_implicit = true;
      if (options_.replays) fmt::print("{}\n", implicit.to_run().dump());
      if (!agrees(seed, implicit, expected)) return;
    }
    trial.integrator = random.pick(methods.integrators);
    trial.transformation = draw_transformation(scenario, expectation.solution.has_exact_ties, random);
    if (options_.replays) fmt::print("{}\n", trial.to_run().dump());
    if (!agrees(seed, trial, expected) || !random.percent(30)) return;
    trial.transformation = draw_spelling(scenario, expectation.solution.has_exact_ties, random);
    if (options_.replays) fmt::print("{}\n", trial.to_run().dump());
    agrees(seed, trial, expected);
  }

  bool agrees(std::uint64_t seed, const Trial& trial, const Results& expected) {
    const auto disagreement = compare(options_.simrun, trial, expected);
    const std::string method = trial.integrator.at("method");
    {
      const std::scoped_lock lock(mutex_);
      ++methods_[method];
      if (trial.transformation.kind == Transformation::Kind::as_sweep) ++features_["sweeps"];
      if (!disagreement) return true;
      ++disagreements_[disagreement->kind_name()];
      fmt::print("seed {} {} {} {}: {}\n", seed, disagreement->kind_name(), method, trial.transformation.name(),
                 disagreement->detail);
      std::fflush(stdout);
    }
    if (!options_.folder.empty() && shrinks_++ < options_.shrinks)
      save(seed, shrink(options_.simrun, {trial, expected, *disagreement}));
    return false;
  }

  void save(std::uint64_t seed, const Counterexample& counterexample) const {
    std::filesystem::create_directories(options_.folder);
    const std::string path = fmt::format("{}/{}.json", options_.folder, seed);
    if (!(std::ofstream(path) << counterexample.to_json().dump(2) << '\n' << std::flush))
      throw std::runtime_error("cannot write " + path);
    fmt::print("  shrunk to {}\n", path);
  }

  Options options_;
  bool has_bdf_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::atomic<std::uint64_t> next_index_ = 0;
  std::atomic<int> shrinks_ = 0;
  std::mutex mutex_;  // guards the counts below
  int scenarios_ = 0;
  int results_ = 0;
  int skipped_results_ = 0;
  Counts methods_;
  Counts features_;
  Counts skips_;
  Counts disagreements_;
};

}  // namespace
}  // namespace reference

int main(int argc, char** argv) {
  try {
    return reference::TestRun(reference::parse_options({argv + 1, argv + argc})).passes() ? 0 : 1;
  } catch (const std::invalid_argument& error) {
    std::fprintf(stderr, "error: %s\n%s", error.what(), reference::usage);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
  }
  return 2;
}
