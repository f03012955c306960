#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "core/random.hpp"
#include "expr/term.hpp"

namespace simrun {

/// One place in an expression that draws random numbers, from a stream of its own.
struct DrawSite {
  Draw kind = Draw::uniform;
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
      values_[k] = sites_[k].kind == Draw::normal ? streams_[k].normal() : streams_[k].uniform();
    return values_;
  }

 private:
  const std::vector<DrawSite>& sites_;
  std::vector<RandomStream> streams_;
  std::vector<double> values_;
};

/// Adds a site, with a purpose that no earlier one has.
inline void add_site(std::vector<DrawSite>& sites, Draw kind, std::string purpose) {
  while (std::ranges::count(sites, purpose, &DrawSite::purpose) > 0) purpose += "'";
  sites.push_back({kind, std::move(purpose)});
}

}  // namespace simrun
