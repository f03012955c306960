#pragma once

#include "scenario/json/document.hpp"
#include "simrun/scenario.hpp"

namespace simrun {

struct Scenario::Data {
  scenario::Document document;
};

}  // namespace simrun
