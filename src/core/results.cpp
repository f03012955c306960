#include "simrun/results.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "simrun/error.hpp"

namespace simrun {

using namespace core;

std::optional<double> Results::at(std::string_view name) const {
  const auto found = std::ranges::find(values, name, &Result::name);
  if (found != values.end()) return found->value;
  throw Error(Error::Kind::misuse, "there is no result " + quote(name) + suggestion(name, names_of(values)));
}

bool Results::checks_passed() const { return std::ranges::all_of(checks, &Check::passed); }

}  // namespace simrun
