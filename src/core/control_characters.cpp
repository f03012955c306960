#include "core/control_characters.hpp"

#include <algorithm>
#include <string_view>

namespace simrun::core {

void blank_control_characters(std::span<char> text) {
  for (std::size_t i = 0; i < text.size(); ++i) {
    const std::string_view rest(&text[i], text.size() - i);
    const auto first = static_cast<unsigned char>(rest[0]);
    std::size_t length = (first < ' ' && first != '\n' && first != '\t') || first == 0x7F ? 1 : 0;
    if (first == 0xC2 && rest.size() > 1 && (static_cast<unsigned char>(rest[1]) & 0xE0U) == 0x80) length = 2;
    if (first == 0xEF && (rest.starts_with("\uFFFE") || rest.starts_with("\uFFFF"))) length = 3;
    std::fill_n(&text[i], length, ' ');
  }
}

}  // namespace simrun::core
