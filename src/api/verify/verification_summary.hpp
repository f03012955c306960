#pragma once

#include <string>

#include "api/verify/verification.hpp"

namespace simrun::api {

/// For the summary's key `verification`.
Json verification_json(const Verification& verification);

/// The same in a few lines, for a person. Both leave out the warnings.
std::string readable_verification(const Verification& verification);

}  // namespace simrun::api
