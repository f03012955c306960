#include "models/sbml/libsbml.hpp"

#include <dlfcn.h>

#include <unordered_map>

namespace simrun::models::sbml {

void* library_symbol(const char* name) {
  const auto or_fail = [](void* found) {
    if (found != nullptr) return found;
    throw Error(Error::Kind::invalid_input,
                "SBML is read by libSBML, which cannot be loaded (" + text_of(dlerror()) + "); install libsbml5");
  };
  static void* const library = or_fail(dlopen("libsbml.so.5", RTLD_LAZY | RTLD_LOCAL));
  static std::unordered_map<const char*, void*> symbols;
  void*& symbol = symbols[name];
  if (symbol == nullptr) symbol = or_fail(dlsym(library, name));
  return symbol;
}

}  // namespace simrun::models::sbml
