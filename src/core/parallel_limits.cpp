#include "core/parallel_limits.hpp"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <mutex>
#include <string>
#include <system_error>
#include <thread>
#include <vector>

namespace simrun::core {
namespace {

/// Version 2 has "quota period" in one file, and version 1 has two. No limit is "max" or -1.
std::optional<std::size_t> quota_of_group(const std::filesystem::path& group) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::optional(static_cast<std::size_t>(std::ceil(quota / period))) : std::nullopt;
}

}  // namespace

std::optional<std::size_t> cpu_quota(const std::filesystem::path& root) {
  std::optional<std::size_t> min;
  std::ifstream groups(root / "proc/self/cgroup");
  // Each line is "number:controllers:path", with no controllers in version 2.
  for (std::string number, controllers, path;
       std::getline(groups, number, ':') && std::getline(groups, controllers, ':') && std::getline(groups, path);) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    const std::filesystem::path mount = root / "sys/fs/cgroup" / controllers;
    for (auto group = std::filesystem::path(path).relative_path();; group = group.parent_path()) {
      if (const auto quota = quota_of_group(mount / group)) min = std::min(*quota, min.value_or(*quota));
      if (group.empty()) break;
    }
  }
  return min;
}

std::size_t startable_threads(std::size_t wanted) {
  std::mutex gate;
  std::vector<std::thread> threads;
  threads.reserve(wanted);
  std::unique_lock closed(gate);
  for (bool is_refused = false; !is_refused && threads.size() < wanted;) {
    try {
      threads.emplace_back([&] { const std::scoped_lock passing(gate); });
    } catch (const std::system_error&) {
      is_refused = true;
    }
  }
  closed.unlock();
  for (std::thread& thread : threads) thread.join();
  return threads.size();
}

}  // namespace simrun::core
