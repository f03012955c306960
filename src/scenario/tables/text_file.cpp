#include "scenario/tables/text_file.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <utility>

#include "core/limits.hpp"
#include "core/text.hpp"

namespace simrun::scenario {
namespace {

unsigned byte_at(std::string_view bytes, std::size_t i) { return static_cast<unsigned char>(bytes[i]); }

void append_utf8(std::string& text, unsigned code) {
  constexpr std::array<unsigned, 4> lead{0x00, 0xC0, 0xE0, 0xF0};
  constexpr std::array<unsigned, 3> starts{0x80, 0x800, 0x10000};
  auto more = static_cast<unsigned>(std::ranges::upper_bound(starts, code) - starts.begin());
  text += static_cast<char>(lead[more] | code >> (6 * more));
  while (more-- > 0) text += static_cast<char>(0x80U | (code >> (6 * more) & 0x3FU));
}

std::string from_utf16(std::string_view bytes, bool little_endian) {
  const auto unit = [&](std::size_t i) {
    return byte_at(bytes, i + (little_endian ? 1 : 0)) << 8U | byte_at(bytes, i + (little_endian ? 0 : 1));
  };
  std::string text;
  for (std::size_t i = 0; i + 1 < bytes.size(); i += 2) {
    unsigned code = unit(i);
    if (code >> 10U == 0x36 && i + 3 < bytes.size() && unit(i + 2) >> 10U == 0x37) {
      i += 2;
      code = 0x10000 + ((code & 0x3FFU) << 10U | (unit(i) & 0x3FFU));
    }
    append_utf8(text, code);
  }
  return text;
}

bool is_utf8(std::string_view bytes) {
  for (std::size_t i = 0; i < bytes.size();) {
    const unsigned lead = byte_at(bytes, i++);
    if (lead < 0x80) continue;
    if (lead < 0xC2 || lead > 0xF4) return false;
    for (unsigned bit = 0x40; (lead & bit) != 0; bit >>= 1U) {
      if (i == bytes.size() || byte_at(bytes, i) >> 6U != 2) return false;
      ++i;
    }
  }
  return true;
}

std::string from_windows_1252(std::string_view bytes) {
  constexpr std::u16string_view from_0x80 = u"€?‚ƒ„…†‡ˆ‰Š‹Œ?Ž??‘’“”•–—˜™š›œ?žŸ";
  std::string text;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    const unsigned code = byte_at(bytes, i);
    append_utf8(text, code >= 0x80 && code < 0xA0 ? from_0x80[code - 0x80] : code);
  }
  return text;
}

std::string to_utf8(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE") || (bytes.size() > 1 && bytes[0] != 0 && bytes[1] == 0))
    return from_utf16(bytes, true);
  if (bytes.starts_with("\xFE\xFF") || (bytes.size() > 1 && bytes[0] == 0 && bytes[1] != 0))
    return from_utf16(bytes, false);
  return is_utf8(bytes) ? std::string(bytes) : from_windows_1252(bytes);
}

}  // namespace

std::string decode_text(std::string_view bytes) {
  std::string text = to_utf8(bytes);
  std::size_t from = 0;
  while (text.compare(from, 3, "\xEF\xBB\xBF") == 0) from += 3;
  std::size_t to = 0;
  for (; from < text.size(); ++from) {
    if (text[from] != '\r' || text[from + 1] != '\n') text[to++] = text[from] == '\r' ? '\n' : text[from];
  }
  text.resize(to);
  return text;
}

std::string read_text_file(const std::string& path) {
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
  return decode_text(bytes);
}

std::string path_relative_to(const Location& where, const std::string& name) {
  if (!where.file || where.line == 0 || name.starts_with('/')) return name;
  return where.file->substr(0, where.file->rfind('/') + 1) + name;
}

}  // namespace simrun::scenario
