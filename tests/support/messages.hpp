#pragma once

#include <string>

#include "support/namespaces.hpp"

namespace simrun::tests {

/// The message of the `Thrown` that `action` throws, or "accepted".
template <class Thrown, class Action>
std::string message_from(const Action& action) {
  try {
    action();
    return "accepted";
  } catch (const Thrown& error) {
    return error.what();
  }
}

}  // namespace simrun::tests
