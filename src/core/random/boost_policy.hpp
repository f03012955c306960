#pragma once

#include <boost/math/policies/policy.hpp>

#include "core/namespaces.hpp"

namespace simrun::core {

/// Boost.Math in plain doubles, giving NaN or infinity where it would throw.
using BoostPolicy =
    boost::math::policies::policy<boost::math::policies::promote_double<false>,
                                  boost::math::policies::domain_error<boost::math::policies::ignore_error>,
                                  boost::math::policies::overflow_error<boost::math::policies::ignore_error>,
                                  boost::math::policies::evaluation_error<boost::math::policies::ignore_error>>;

}  // namespace simrun::core
