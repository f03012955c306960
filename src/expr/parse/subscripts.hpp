#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <string>
#include <string_view>
#include <utility>

#include "core/diagnostic.hpp"
#include "core/limits.hpp"

namespace simrun::expr {

/// Which element of an array: up to three indices. With none, it stands for a value that is not in an array.
struct Subscripts {
  static constexpr std::size_t max = 3;

  /// These and one more.
  Subscripts then(std::int32_t index) const;
  auto operator<=>(const Subscripts&) const = default;

  std::uint32_t rank = 0;
  std::array<std::int32_t, max> at{};
};

struct SubscriptsHash {
  std::size_t operator()(Subscripts subscripts) const;
};

/// "no index", "one index", and so on.
const char* index_count_text(std::size_t rank);

/// "T[3][4]".
std::string element_name(std::string_view array, Subscripts subscripts);
/// Undoes `element_name`. Any other name comes back whole, with no subscripts.
std::pair<std::string_view, Subscripts> split_element_name(std::string_view name);

/// An array has no such element. That is no error on a branch that is never taken, as in if(i > 0, T[i-1], 0).
class MissingElement : public TextError {
 public:
  explicit MissingElement(const std::string& message, std::size_t offset = 0) : TextError(message, offset) {}
};

/// A name is not defined yet. Like a missing element, that does not matter on a branch that is never taken.
class PendingDefinition : public std::exception {};

}  // namespace simrun::expr
