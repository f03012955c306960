#include "simrun/scenario.hpp"

#include "app/registry.hpp"
#include "core/text.hpp"

namespace simrun {

Scenario::Scenario(Document document) : document_(std::make_shared<const Document>(std::move(document))) {}

Scenario Scenario::load(const std::string& path) { return Scenario(Document::load(path, registry().schema)); }

Scenario Scenario::parse(const std::string& text, const std::string& name) {
  return Scenario(Document::parse(text, name, registry().schema));
}

void Scenario::set(const std::string& path, const std::string& value) {
  Document edited = *document_;
  edited.set(path, value);
  *this = Scenario(std::move(edited));
}

void Scenario::set(const std::string& path, double value) { set(path, exact_text(value)); }

std::string Scenario::json() const { return to_text(document_->root); }

}  // namespace simrun
