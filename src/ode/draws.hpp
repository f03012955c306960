#pragma once

#include <string>
#include <vector>

#include "core/random/random.hpp"
#include "expr/parse/typed_expr.hpp"

namespace simrun::ode {

/// One call in an expression that draws random numbers, from a stream of its own.
struct DrawSite {
  RandomVariateKind kind = RandomVariateKind::uniform;
  std::string purpose;
};

/// The streams of some draw sites, during one run.
class DrawStreams {
 public:
  DrawStreams(const std::vector<DrawSite>& sites, RandomKey key) : sites_(sites), values_(sites.size()) {
    for (const DrawSite& site : sites) streams_.emplace_back(key, site.purpose);
  }

  const std::vector<double>& next() {
    for (std::size_t k = 0; k < values_.size(); ++k)
      values_[k] = sites_[k].kind == RandomVariateKind::normal ? streams_[k].normal() : streams_[k].uniform();
    return values_;
  }

 private:
  const std::vector<DrawSite>& sites_;
  std::vector<RandomStream> streams_;
  std::vector<double> values_;
};

/// Adds a site, with a purpose of its own. The sites of one expression must be added together.
inline void add_site(std::vector<DrawSite>& sites, RandomVariateKind kind, std::string purpose) {
  constexpr std::size_t max_primes = 64;  // a sum may draw very many times
  if (!sites.empty() && (sites.back().purpose + "'").starts_with(purpose + "'")) {
    const std::string& last = sites.back().purpose;
    const bool is_short = last.size() < purpose.size() + max_primes;
    purpose = is_short ? last + "'" : last.substr(0, purpose.size() + max_primes) + std::to_string(sites.size());
  }
  sites.push_back({kind, std::move(purpose)});
}

}  // namespace simrun::ode
