#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>

#include "core/namespaces.hpp"

/// What the system allows a process, beyond the cores that it has.
namespace simrun::core {

/// The CPU quota of this process's control group and those above it, in cores, rounded up. `root` stands for "/".
std::optional<std::size_t> cpu_quota(const std::filesystem::path& root = "/");

/// How many of `wanted` more threads can run at once, found by starting them.
std::size_t startable_threads(std::size_t wanted);

}  // namespace simrun::core
