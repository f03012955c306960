#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string>

#include "core/namespaces.hpp"
#include "simrun/error.hpp"

namespace simrun::fuzz {

using namespace api;

/// Each fuzzer defines this. It may refuse the text by throwing `Error`; any other way out is a finding.
void try_input(const std::string& text);

inline void require(bool invariant) {
  if (!invariant) std::abort();
}

}  // namespace simrun::fuzz

extern "C" [[gnu::used]] inline int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    simrun::fuzz::try_input(std::string(data, data + size));
  } catch (const simrun::Error& error) {
    simrun::fuzz::require(*error.what() != '\0');
  }
  return 0;
}
