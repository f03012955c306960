#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "core/namespaces.hpp"

namespace simrun::study {

/// The uniform variate in (0, 1) of each replication for one sampled path, with random access by replication.
class Sampler {
 public:
  enum class Method : std::uint8_t { random, latin_hypercube, sobol };
  static constexpr std::size_t max_sobol_dimensions = 1000;

  /// `dimension` counts the sampled paths. The random numbers depend on `path` and not on that.
  Sampler(Method method, std::uint64_t seed, const std::string& path, std::size_t dimension, std::uint64_t count);

  /// Above 0 and below 1.
  double fraction(std::uint64_t replication) const;

 private:
  std::uint64_t stratum(std::uint64_t replication) const;

  Method method_;
  std::uint64_t seed_;
  std::string purpose_;
  std::uint64_t count_;
  std::array<std::uint64_t, 8> keys_{};
  std::array<std::uint64_t, 32> directions_{};  ///< of the Sobol sequence, one for each bit of the replication
};

}  // namespace simrun::study
