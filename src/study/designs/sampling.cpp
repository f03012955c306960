#include "study/designs/sampling.hpp"

#include <algorithm>
#include <bit>
#include <boost/random/sobol.hpp>
#include <utility>

#include "core/random/random.hpp"

namespace simrun::study {
namespace {

/// Every bit of the answer depends on every bit of `x` (the finaliser of SplitMix64).
std::uint64_t mixed(std::uint64_t x) {
  x = (x ^ x >> 30U) * 0xBF58476D1CE4E5B9U;
  x = (x ^ x >> 27U) * 0x94D049BB133111EBU;
  return x ^ x >> 31U;
}

}  // namespace

Sampler::Sampler(Method method, std::uint64_t seed, const std::string& path, std::size_t dimension, std::uint64_t count)
    : method_(method), seed_(seed), purpose_("sample " + path), count_(count) {
  RandomStream stream({seed}, "scramble " + path);
  std::ranges::generate(keys_, [&] { return stream.bits(); });
  if (method != Method::sobol) return;
  // Boost counts in Gray code, and leaves out point 0. Point 2^(bit + 1) - 1 is then that bit's direction alone.
  boost::random::sobol sequence(dimension + 1);
  for (std::size_t bit = 0; bit < directions_.size(); ++bit) {
    sequence.seed((std::uint64_t{2} << bit) - 2);
    for (std::size_t d = 0; d <= dimension; ++d) directions_[bit] = sequence();
  }
}

/// A shuffle that needs no memory: a Feistel network, applied again until it lands among the strata.
std::uint64_t Sampler::stratum(std::uint64_t replication) const {
  const auto half = std::max<std::uint64_t>(3, (std::bit_width(count_) + 1) / 2);
  const std::uint64_t mask = (std::uint64_t{1} << half) - 1;
  std::uint64_t permuted = replication;
  do {
    std::uint64_t high = permuted >> half;
    std::uint64_t low = permuted & mask;
    for (const std::uint64_t key : keys_) high = std::exchange(low, high ^ (mixed(low + key) & mask));
    permuted = high << half | low;
  } while (permuted >= count_);
  return permuted;
}

double Sampler::fraction(std::uint64_t replication) const {
  constexpr double below_one = 1 - 0x1p-53;
  if (method_ == Method::sobol) {
    // The random shift keeps the points' balance, and makes each of them uniform.
    std::uint64_t bits = keys_.front();
    for (std::uint64_t rest = replication; rest != 0; rest &= rest - 1)
      bits ^= directions_[static_cast<std::size_t>(std::countr_zero(rest))];
    return (static_cast<double>(bits >> 12U) + 0.5) * 0x1p-52;
  }
  const double uniform = RandomStream({seed_, replication}, purpose_).uniform();
  if (method_ == Method::random) return uniform;
  return std::min(below_one, (static_cast<double>(stratum(replication)) + uniform) / static_cast<double>(count_));
}

}  // namespace simrun::study
