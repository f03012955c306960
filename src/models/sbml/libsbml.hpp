#pragma once

#include <sbml/SBMLTypes.h>

#include "models/sbml/document.hpp"

/// A function of libSBML's C interface. The library and what it needs take many times longer to load than a small
/// scenario takes to run, so it is not linked, but loaded at its first use.
#define SIMRUN_SBML(name) (::simrun::models::sbml::library_function<decltype(&(name))>(#name))

namespace simrun::models::sbml {

#ifdef LIBSBML_USE_CPP_NAMESPACE  // as in conda-forge's build
using namespace libsbml;
#endif

/// `name` is a literal. Throws `Error` if libSBML is not installed. Calls must not overlap.
void* library_symbol(const char* name);

template <class Function>
Function library_function(const char* name) {
  return reinterpret_cast<Function>(library_symbol(name));
}

/// libSBML gives null for text that is not set.
inline std::string text_of(const char* text) { return text != nullptr ? text : ""; }

/// Copies a model that has no submodels into `document`, which has its file and level.
void extract(Model_t* model, SbmlDocument& document);

}  // namespace simrun::models::sbml
