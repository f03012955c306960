#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/namespaces.hpp"

namespace simrun::core {

/// The most characters that `write_number` writes.
constexpr std::size_t max_number_length = 32;

/// Writes the fewest digits that read back as `value`, whatever the locale, and returns its end.
char* write_number(char* out, double value);
std::string exact_text(double value);
/// A few significant digits, for messages.
std::string rounded_text(double value, int digits = 7);
/// The whole of `text` as a finite number.
std::optional<double> parse_number(std::string_view text);
/// The length of the unsigned decimal number that `text` starts with, or 0.
std::size_t number_length(std::string_view text);

std::string lowercase(std::string_view text);
std::string_view trimmed(std::string_view text);
/// Replaces the symbols that people paste from documents (− × · ÷ ≤ ² and odd spaces) by ASCII.
std::string plain_symbols(std::string_view text);
/// Control characters become spaces, so that a user's text cannot steer the terminal.
std::string printable(std::string_view text);
/// In single quotes, and cut short if long.
std::string quote(std::string_view text);

std::size_t character_count(std::string_view utf8);
/// The offset at which the character that holds byte `offset` starts.
std::size_t character_start(std::string_view utf8, std::size_t offset);

template <class OutputVariable>
std::vector<std::string> names_of(const OutputVariable& things) {
  std::vector<std::string> names;
  names.reserve(things.size());
  for (const auto& thing : things) names.emplace_back(thing.name);
  return names;
}

/// "a, b and c", cut short if long.
std::string listed(const std::vector<std::string>& words, std::string_view conjunction = "and");
/// The candidate that `word` is most likely a slip for, if any is close.
std::optional<std::string> nearest_name(std::string_view word, const std::vector<std::string>& candidates);
/// "; did you mean 'x'?", or the candidates when none is close. For the end of a message.
std::string suggestion(std::string_view word, const std::vector<std::string>& candidates);

}  // namespace simrun::core
