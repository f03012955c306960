#include "scenario/tables/text_file.hpp"

#include <fmt/core.h>
#include <iconv.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <memory>
#include <optional>
#include <utility>

#include "core/limits.hpp"
#include "core/text.hpp"

namespace simrun::scenario {
namespace {

/// Nothing if `bytes` are not valid in that encoding, unless `bad_length` says how many of them one '?' may replace.
std::optional<std::string> converted(std::string_view bytes, const std::string& encoding, std::size_t bad_length) {
  iconv_t opened = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<std::intptr_t>(opened) == -1)
    throw TextError("this system's iconv cannot decode " + encoding, 0);
  const std::unique_ptr<std::remove_pointer_t<iconv_t>, int (*)(iconv_t)> converter(opened, iconv_close);
  std::string text;
  std::array<char, 16384> block{};
  char* in = const_cast<char*>(bytes.data());  // iconv does not write to it
  for (std::size_t in_left = bytes.size(); in_left > 0;) {
    char* out = block.data();
    std::size_t out_left = block.size();
    const bool is_bad = iconv(opened, &in, &in_left, &out, &out_left) == SIZE_MAX && errno != E2BIG;
    text.append(block.data(), out);
    if (!is_bad) continue;
    if (bad_length == 0) return std::nullopt;
    if (in_left < bad_length) break;
    text += '?';
    in += bad_length;
    in_left -= bad_length;
  }
  return text;
}

DecodedText to_utf8(std::string_view bytes) {
  const bool is_little = bytes.starts_with("\xFF\xFE") || (bytes.size() > 1 && bytes[0] != 0 && bytes[1] == 0);
  const bool is_big = bytes.starts_with("\xFE\xFF") || (bytes.size() > 1 && bytes[0] == 0 && bytes[1] != 0);
  if (is_little || is_big) return {converted(bytes, is_little ? "UTF-16LE" : "UTF-16BE", 2).value_or(""), "UTF-16"};
  // Opening a converter takes longer than many whole runs.
  const bool is_ascii = std::ranges::all_of(bytes, [](char c) { return static_cast<unsigned char>(c) < 0x80; });
  if (auto text = is_ascii ? std::string(bytes) : converted(bytes, "UTF-8", 0)) return {std::move(*text), "UTF-8"};
  return {converted(bytes, "CP1252", 1).value_or(""), "Windows-1252"};
}

DecodedText decoded(std::string_view bytes) {
  DecodedText result = to_utf8(bytes);
  std::string& text = result.text;
  std::size_t from = 0;
  while (text.compare(from, 3, "\xEF\xBB\xBF") == 0) from += 3;
  std::size_t to = 0;
  for (; from < text.size(); ++from) {
    if (text[from] != '\r' || text[from + 1] != '\n') text[to++] = text[from] == '\r' ? '\n' : text[from];
  }
  text.resize(to);
  return result;
}

}  // namespace

std::string decode_text(std::string_view bytes) { return decoded(bytes).text; }

std::string read_text_file(const std::string& path) { return read_and_decode(path).text; }

DecodedText read_and_decode(const std::string& path) {
  const auto fail = [&](const std::string& reason) {
    throw TextError("cannot read " + quote(path) + ": " + reason, 0);
  };
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> opened(path == "-" ? nullptr : std::fopen(path.c_str(), "rb"),
                                                               std::fclose);
  std::FILE* const file = path == "-" ? stdin : opened.get();
  if (file == nullptr) fail(std::strerror(errno));
  const std::string too_large = fmt::format("it is larger than the limit of {} MiB", limits::file_bytes >> 20U);
  struct stat status{};
  if (fstat(fileno(file), &status) == 0 && std::cmp_greater(status.st_size, limits::file_bytes)) fail(too_large);
  std::string bytes;
  std::array<char, 16384> block{};
  while (std::feof(file) == 0) {
    const std::size_t count = std::fread(block.data(), 1, block.size(), file);
    if (std::ferror(file) != 0) fail(std::strerror(errno));
    if (bytes.size() + count > limits::file_bytes) fail(too_large);
    bytes.append(block.data(), count);
  }
  if (bytes.starts_with("PK\x03\x04") || bytes.starts_with("\xD0\xCF\x11\xE0") || bytes.starts_with("\x1F\x8B"))
    fail("it is a spreadsheet or an archive, not text; save it as CSV");
  return decoded(bytes);
}

std::string path_relative_to(const Location& where, const std::string& name) {
  if (!where.file || where.line == 0 || name.starts_with('/')) return name;
  return where.file->substr(0, where.file->rfind('/') + 1) + name;
}

}  // namespace simrun::scenario
