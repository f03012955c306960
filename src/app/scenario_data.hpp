#pragma once

#include "scenario/document.hpp"
#include "simrun/scenario.hpp"

namespace simrun {

struct Scenario::Data {
  Document document;
};

}  // namespace simrun
