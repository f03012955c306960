#include "output/plot/svg/markup.hpp"

#include "core/text.hpp"

namespace simrun::plot {

std::string escaped(std::string_view text) {
  std::string safe;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (std::string_view("<>&\"'").find(c) != std::string_view::npos) {
      safe += "&#" + std::to_string(static_cast<int>(c)) + ";";
    } else if (text.substr(i, 3) == "\xEF\xBF\xBE" || text.substr(i, 3) == "\xEF\xBF\xBF") {
      safe += ' ';
      i += 2;
    } else {
      safe += static_cast<unsigned char>(c) < ' ' && c != '\n' ? ' ' : c;
    }
  }
  return safe;
}

std::string shortened(std::string_view text, std::size_t max_length) {
  if (character_count(text) <= max_length) return std::string(text);
  std::size_t end = 0;
  for (std::size_t count = 1; count < max_length; ++count) {
    for (++end; character_start(text, end) != end;) ++end;
  }
  return std::string(text.substr(0, end)) + "…";
}

}  // namespace simrun::plot
