#pragma once

#include <string>
#include <string_view>

#include "core/diagnostic.hpp"

namespace simrun::scenario {

/// Bytes as UTF-8 with LF line ends. Takes UTF-8 with or without a byte-order mark, UTF-16, and Windows-1252.
std::string decode_text(std::string_view bytes);

/// A file's decoded text; "-" is standard input. Throws `TextError` with the reason.
std::string read_text_file(const std::string& path);

struct DecodedText {
  std::string text;
  std::string encoding;
};

/// The same, with the encoding that it was found to have.
DecodedText read_and_decode(const std::string& path);

/// A file's name, taken as relative to the file in which it was written.
std::string path_relative_to(const Location& where, const std::string& name);

}  // namespace simrun::scenario
