#include "core/fault.hpp"

#include <algorithm>

#include "core/limits.hpp"
#include "core/text.hpp"

namespace simrun {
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

std::string all_to_string(const std::vector<Fault>& faults) {
  std::string text;
  for (const Fault& fault : faults) text += (text.empty() ? "" : "\n") + to_string(fault);
  return text;
}

}  // namespace

std::string to_string(const Fault& fault) {
  std::string text;
  if (fault.location.file) {
    text = *fault.location.file + (fault.location.line > 0 ? ":" + std::to_string(fault.location.line) : "") + ": ";
  }
  if (!fault.path.empty()) text += fault.path + ": ";
  text = printable(text + fault.message);
  return fault.excerpt.empty() ? text : text + excerpt_with_caret(fault.excerpt, fault.caret);
}

InputError::InputError(std::vector<Fault> faults)
    : Error(Kind::invalid_input, all_to_string(faults)), faults_(std::move(faults)) {}

void Faults::add(Fault fault) {
  const auto same = [&](const Fault& other) { return other.path == fault.path && other.message == fault.message; };
  if (faults_.size() < limits::faults && std::ranges::none_of(faults_, same)) faults_.push_back(std::move(fault));
  if (faults_.size() == limits::faults) throw InputError(faults_);
}

void Faults::throw_if_any() const {
  if (!faults_.empty()) throw InputError(faults_);
}

void fail_run(const std::string& message) { throw Error(Error::Kind::failed, message); }

}  // namespace simrun
