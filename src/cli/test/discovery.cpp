#include "cli/test/discovery.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>

#include "core/parallel.hpp"
#include "core/text.hpp"
#include "scenario/json/json_reader.hpp"
#include "scenario/tables/text_file.hpp"

namespace simrun::cli {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> json_files_in(const fs::path& folder) {
  std::vector<std::string> files;
  for (fs::recursive_directory_iterator entry(folder), end; entry != end; ++entry) {
    std::error_code ignored;
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (lowercase(entry->path().extension().string()) == ".json") {
      // A broken link is kept, to be reported.
      if (entry->is_regular_file(ignored) || !entry->exists(ignored)) files.push_back(entry->path().lexically_normal());
    }
  }
  std::ranges::sort(files);
  return files;
}

struct FileProbe {
  bool may_be_scenario = true;
  std::string base{};
  bool has_expect = false;
  bool has_baseline = false;
  bool removes_expect = false;

  bool keeps_checks_of(const FileProbe& other) const {
    return !(other.has_expect && removes_expect) && !(other.has_baseline && has_baseline);
  }
};

FileProbe probe_file(const Json& json) {
  const std::vector<std::string> marks{"model", "extends", "expect", "baseline"};
  const auto is_mark = [&](const std::string& key) { return std::ranges::count(marks, lowercase(key)) > 0; };
  const auto is_null = [](const Json& value) { return value.is(Json::Type::null); };
  const Json* extends = json.find("extends");
  const Json* expect = json.find("expect");
  return {std::ranges::any_of(json.keys(), is_mark),
          extends != nullptr ? path_relative_to(extends->location, extends->text()) : "", expect != nullptr,
          json.find("baseline") != nullptr,
          expect != nullptr && (is_null(*expect) || std::ranges::any_of(expect->items(), is_null))};
}

/// A file that cannot be read counts as a scenario, since a slip in one must not make its checks vanish.
FileProbe probe_file(const std::string& path) {
  try {
    // A pipe can be read only once.
    if (std::error_code ignored; !fs::is_regular_file(path, ignored)) return {};
    const std::string text = read_text_file(path);
    return trimmed(text).starts_with('[') ? FileProbe{.may_be_scenario = false} : probe_file(parse_json(text, path));
  } catch (const Error&) {
    return {};
  }
}

/// Works back from the files that nothing extends, so that those in a circle do not excuse each other.
void mark_bases(std::vector<TestFile>& files, const std::vector<FileProbe>& probes,
                const std::map<std::string, std::size_t>& positions) {
  const std::size_t none = files.size();
  std::vector<std::size_t> bases;
  std::vector<bool> is_extended(none + 1);
  for (const FileProbe& probe : probes) {
    const auto base = probe.base.empty() ? positions.end() : positions.find(identity_of(probe.base));
    bases.push_back(base != positions.end() && probe.keeps_checks_of(probes[base->second]) ? base->second : none);
    is_extended[bases.back()] = true;
  }
  for (std::size_t last = 0; last < files.size(); ++last) {
    for (std::size_t i = last; !is_extended[last] && bases[i] != none && files[bases[i]].extended_by.empty();
         i = bases[i])
      files[bases[i]].extended_by = files[i].path;
  }
}

}  // namespace

std::string identity_of(const std::string& path) {
  std::error_code error;
  const fs::path canonical = fs::weakly_canonical(fs::absolute(path, error), error);
  return error ? path : canonical.string();
}

std::vector<TestFile> find_test_files(const std::vector<std::string>& paths) {
  std::vector<TestFile> files;
  std::map<std::string, std::size_t> positions;
  const auto add = [&](const std::string& path, bool is_named) {
    const auto [position, is_new] = positions.try_emplace(identity_of(path), files.size());
    if (is_new) files.push_back({path, false});
    if (is_named) files[position->second].is_scenario = true;
  };
  for (const std::string& path : paths) {
    try {
      if (!fs::exists(path)) throw Error(Error::Kind::invalid_input, "there is no file or folder " + quote(path));
      const bool is_folder = fs::is_directory(path);
      for (const std::string& file : is_folder ? json_files_in(path) : std::vector{path}) add(file, !is_folder);
    } catch (const fs::filesystem_error& error) {
      throw Error(Error::Kind::invalid_input, "cannot read all of " + quote(path) + ": " + error.code().message());
    }
  }

  std::vector<FileProbe> probes(files.size());
  parallel_for(files.size(), [&](std::size_t i) { probes[i] = probe_file(files[i].path); });
  for (std::size_t i = 0; i < files.size(); ++i) files[i].is_scenario |= probes[i].may_be_scenario;
  mark_bases(files, probes, positions);
  return files;
}

}  // namespace simrun::cli
