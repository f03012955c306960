#pragma once

#include <map>
#include <span>
#include <vector>

#include "expr/eval/kernel.hpp"
#include "ode/tolerant_evaluator.hpp"

namespace simrun::observe {

/// Evaluates expressions at any `StateView`, compiling them once for each `ExprContext`.
class OutputEvaluator {
 public:
  /// `expressions` must belong to the model, since its address names the compiled code.
  OutputEvaluator(const Exprs& expressions, std::span<const double> parameters, Backend backend)
      : expressions_(expressions), parameters_(parameters), backend_(backend), values_(expressions.size()) {}

  /// Call it once the parameters have new values.
  void reload_parameters() {
    for (auto& [view, code] : codes_) {
      code.evaluate.set_parameters(parameters_);
      code.tolerant.reload_parameters();
    }
  }

  /// Valid until the next evaluation.
  std::span<double> read(const StateView& at) {
    if (at.view != view_) use(*at.view);
    code_->evaluate(&at.time, at.state, nullptr, values_.data());
    code_->tolerant.mend(at, values_);
    return values_;
  }

 private:
  struct ViewCode {
    ViewCode(const Kernel& kernel, std::span<const double> parameters)
        : evaluate(kernel, parameters), tolerant(kernel.program(), parameters) {}

    Evaluator evaluate;
    TolerantEvaluator tolerant;
  };

  void use(const ExprContext& view) {
    const auto compile = [&] { return Kernel(in_order(view.values(expressions_)), backend_); };
    view_ = &view;
    code_ = &codes_.try_emplace(&view, view.cache.get({&expressions_, 0}, compile), parameters_).first->second;
  }

  const Exprs& expressions_;
  std::span<const double> parameters_;
  Backend backend_;
  std::vector<double> values_;
  std::map<const ExprContext*, ViewCode> codes_;
  const ExprContext* view_ = nullptr;
  ViewCode* code_ = nullptr;
};

}  // namespace simrun::observe
