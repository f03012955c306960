#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string>

#include "simrun/error.hpp"

namespace simrun {

/// Each fuzzer defines this. It may refuse the text by throwing `Error`; any other way out is a finding.
void try_input(const std::string& text);

inline void require(bool invariant) {
  if (!invariant) std::abort();
}

}  // namespace simrun

extern "C" [[gnu::used]] inline int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    simrun::try_input(std::string(data, data + size));
  } catch (const simrun::Error& error) {
    simrun::require(*error.what() != '\0');
  }
  return 0;
}
