#include <fmt/core.h>

#include <sstream>

#include "running.hpp"

namespace simrun::fuzz {
namespace {

/// Gives each line its digest, as docs/studies.md defines it. No mutation would get past one otherwise.
std::string with_digests(const std::string& text) {
  std::string sealed;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    std::uint64_t hash = 0xCBF29CE484222325U;
    for (const char byte : line) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001B3U;
    sealed += fmt::format("{}, \"digest\": \"{:016x}\"}}\n", line, hash);
  }
  return sealed;
}

}  // namespace

/// The text is the lines of a study's only shard, each cut off before its digest. It is merged, and then resumed from.
void try_input(const std::string& text) {
  if (may_name_outside_file(text)) return;
  const InputFolder folder;
  const std::string lines = with_digests(text);
  const std::string shard = folder.write("1.shard", lines + "{\"end\": true}\n");
  try {
    run_briefly([&] { return PreparedRun::from_shards({shard}); });
  } catch (const Error& error) {
    require(*error.what() != '\0');
  }
  run_briefly([&] {
    PreparedRun run(PreparedRun::from_shards({shard}).document());
    run.route_members({.checkpoint_file = folder.write("table.csv.resume", lines), .resumes = true});
    return run;
  });
}

}  // namespace simrun::fuzz
