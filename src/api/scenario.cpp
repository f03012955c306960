#include "simrun/scenario.hpp"

#include "api/registry.hpp"
#include "api/scenario_data.hpp"
#include "core/text.hpp"

namespace simrun {

using namespace api;

Scenario::Scenario(Data data) : data_(std::make_shared<Data>(std::move(data))) {}

Scenario Scenario::load(const std::string& path) { return Scenario(Data{Document::load(path, registry().schema)}); }

Scenario Scenario::parse(const std::string& text, const std::string& name) {
  return Scenario(Data{Document::parse(text, name, registry().schema)});
}

void Scenario::set(const std::string& path, const std::string& value) {
  Data edited = *data_;
  edited.document.set(path, value);
  *this = Scenario(std::move(edited));
}

void Scenario::set(const std::string& path, double value) { set(path, exact_text(value)); }

std::string Scenario::json() const { return to_text(data_->document.root); }

}  // namespace simrun
