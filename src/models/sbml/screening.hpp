#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "core/namespaces.hpp"

namespace simrun::models::sbml {

struct SourceFile {
  bool operator==(const SourceFile&) const = default;

  std::string name;
  std::string text;                              ///< in UTF-8, and declared so
  std::map<std::string, std::size_t> sources{};  ///< the file that each `comp:source` in it names
};

/// A file and all that it refers to, itself first. It refuses, by `InputError`, what libSBML must not be given:
/// entities, addresses that are not files, packages that cannot be simulated, and nesting or sizes past the limits.
std::vector<SourceFile> screened_files(const std::string& text, const std::string& name);

}  // namespace simrun::models::sbml
