#include "core/diagnostic.hpp"

#include <algorithm>

#include "core/limits.hpp"
#include "core/text.hpp"

namespace simrun::core {
namespace {

std::string excerpt_with_caret(std::string_view text, std::size_t caret) {
  constexpr std::size_t reach = 60;
  caret = std::min(caret, text.size());
  const std::size_t first = character_start(text, caret > reach ? caret - reach : 0);
  const std::size_t last = character_start(text, std::min(text.size(), caret + reach));
  const std::string before = (first > 0 ? "..." : "") + printable(text.substr(first, caret - first));
  const std::string after = printable(text.substr(caret, last - caret)) + (last < text.size() ? "..." : "");
  return "\n    " + before + after + "\n    " + std::string(character_count(before), ' ') + "^";
}

std::string all_to_string(const std::vector<Diagnostic>& diagnostics) {
  std::string text;
  for (const Diagnostic& diagnostic : diagnostics) text += (text.empty() ? "" : "\n") + to_string(diagnostic);
  return text;
}

}  // namespace

std::string to_string(const Diagnostic& diagnostic) {
  std::string text;
  if (diagnostic.location.file) {
    text = *diagnostic.location.file +
           (diagnostic.location.line > 0 ? ":" + std::to_string(diagnostic.location.line) : "") + ": ";
  }
  if (!diagnostic.path.empty()) text += diagnostic.path + ": ";
  text = printable(text + diagnostic.message);
  return diagnostic.excerpt.empty() ? text : text + excerpt_with_caret(diagnostic.excerpt, diagnostic.caret);
}

InputError::InputError(std::vector<Diagnostic> diagnostics)
    : Error(Kind::invalid_input, all_to_string(diagnostics)), diagnostics_(std::move(diagnostics)) {}

void DiagnosticList::add(Diagnostic diagnostic) {
  const auto same = [&](const Diagnostic& other) {
    return other.path == diagnostic.path && other.message == diagnostic.message;
  };
  if (diagnostics_.size() < limits::diagnostics && std::ranges::none_of(diagnostics_, same))
    diagnostics_.push_back(std::move(diagnostic));
  if (diagnostics_.size() == limits::diagnostics) throw InputError(diagnostics_);
}

void DiagnosticList::throw_if_any() const {
  if (!diagnostics_.empty()) throw InputError(diagnostics_);
}

void fail_run(const std::string& message) { throw Error(Error::Kind::failed, message); }

}  // namespace simrun::core
