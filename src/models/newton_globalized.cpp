#include "models/newton_globalized.hpp"

#include <fmt/core.h>

#include "core/diagnostic.hpp"
#include "models/analysis/steady_search.hpp"

namespace simrun::models {
namespace {

class GlobalizedNewton final : public DiscreteProcess {
 public:
  GlobalizedNewton(const DescriptorSystem& equations, const ProcessSetup& setup)
      : DiscreteProcess(setup), search_(equations, setup.parameters) {
    search_.path = &path_;
  }

 private:
  bool is_done() override {
    while (search_.advance()) {
    }
    if (!search_.is_found()) fail_run("no root was found; " + search_.describe_failure());
    if ((path_.empty() ? state_ : path_.back()) != search_.point()) path_.push_back(search_.point());
    return static_cast<std::size_t>(n_) == path_.size();
  }

  void find_next(std::vector<double>& next) override { next = path_[static_cast<std::size_t>(n_)]; }

  SteadySearch search_;
  std::vector<RealVector> path_;
};

}  // namespace

ProcessMaker globalized_newton(System system, const Exprs& equations) {
  for (std::size_t i = 0; i < equations.size(); ++i) system.states[i].derivative = equations[i];
  const auto motion = std::make_shared<DescriptorSystem>(system, ImplicitEquations{}, system.graph->constant(0));
  for (std::size_t i = 0; i < equations.size(); ++i) motion->row_names[i] = fmt::format("equations[{}]", i);
  return [motion](const ProcessSetup& setup) { return std::make_unique<GlobalizedNewton>(*motion, setup); };
}

}  // namespace simrun::models
