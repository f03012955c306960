#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace simrun {

/// What the library throws. `what()` is a whole message, fit to show to a user.
class Error : public std::runtime_error {
 public:
  enum class Kind : std::uint8_t {
    invalid_input,  ///< a scenario, or a file that it names, is wrong
    failed,         ///< the simulation cannot go on
    output,         ///< something could not be written
    misuse,         ///< a call that is not allowed in this state
  };

  Error(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  Kind kind() const noexcept { return kind_; }

 private:
  Kind kind_;
};

}  // namespace simrun
