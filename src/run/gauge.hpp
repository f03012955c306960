#pragma once

#include <map>
#include <span>
#include <vector>

#include "expr/kernel.hpp"
#include "ode/tolerant_evaluator.hpp"

namespace simrun {

/// Reads some expressions at any snapshot, compiling them once for each view.
class Gauge {
 public:
  /// `expressions` must belong to the model, since its address names the compiled code.
  Gauge(const Exprs& expressions, std::span<const double> parameters, Backend backend)
      : expressions_(expressions), parameters_(parameters), backend_(backend), values_(expressions.size()) {}

  /// Good until the next reading.
  std::span<double> read(const Snapshot& at) {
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

  void use(const View& view) {
    const auto compile = [&] { return Kernel(in_order(view.values(expressions_)), backend_); };
    view_ = &view;
    code_ = &codes_.try_emplace(&view, view.cache.get({&expressions_, 0}, compile), parameters_).first->second;
  }

  const Exprs& expressions_;
  std::span<const double> parameters_;
  Backend backend_;
  std::vector<double> values_;
  std::map<const View*, ViewCode> codes_;
  const View* view_ = nullptr;
  ViewCode* code_ = nullptr;
};

}  // namespace simrun
