#include "models/analysis/steady_start.hpp"

#include "models/analysis/steady_search.hpp"
#include "sim/analysis.hpp"

namespace simrun::models {
namespace {

class SearchedStart final : public SteadyStart {
 public:
  SearchedStart(const System& system, const ImplicitEquations& implicit, Expr time)
      : equations_(system, implicit, time), state_count_(system.states.size()) {}

  RealVector state(std::span<const double> parameters) const override {
    RealVector found = SteadySearch(equations_, parameters).find();
    found.resize(state_count_);
    return found;
  }

  std::optional<std::vector<RealVector>> sensitivities(std::span<const double> parameters,
                                                       const std::vector<Exprs>& handles) const override {
    SteadySearch search(equations_, parameters);
    search.find();
    std::vector<RealVector> all;
    for (const Exprs& group : handles) {
      const std::optional<RealVector> rates = search.tangent(direction_of(group, parameters.size()));
      if (!rates) return std::nullopt;
      all.emplace_back(*rates).resize(state_count_);
    }
    return all;
  }

 private:
  DescriptorSystem equations_;
  std::size_t state_count_;
};

}  // namespace

std::shared_ptr<const SteadyStart> make_steady_start(const System& system, const ImplicitEquations& implicit,
                                                     Expr time) {
  return std::make_shared<const SearchedStart>(system, implicit, time);
}

}  // namespace simrun::models
