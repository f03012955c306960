#pragma once

#include <string>
#include <vector>

#include "expr/eval/kernel.hpp"
#include "ode/system.hpp"

/// Wiener processes that several states share: dx_i = f_i dt + sum over j of g_ij dW_j.
///
/// With L_j = sum over m of g_mj d/dx_m, Milstein's method adds the sum over j and k of (L_j g_ik) I_jk, where I_jk is
/// the double Ito integral. If the noise is commutative, so that L_j g_ik = L_k g_ij, only I_jk + I_kj is needed, and
/// that is dW_j dW_k, less h if j = k.
namespace simrun::ode {

/// The terms of a step that the shared processes give.
struct SharedNoiseTerms {
  /// A coefficient times dW_first, or a correction times dW_first dW_second.
  struct Term {
    std::uint32_t state = 0;
    std::uint32_t first = 0;
    std::uint32_t second = 0;
    bool is_correction = false;
  };

  SharedNoiseTerms(const System& system, bool corrects);

  /// Adds their effect in a step of length h, given the values of the factors and the processes' increments.
  template <class Number>
  void add_to(Number* state, const Number* values, const Number* increments, Number h) const {
    for (const auto& [i, first, second, is_correction] : terms) {
      Number noise = increments[first];
      if (is_correction) noise = first == second ? noise * noise - h : noise * increments[second];
      state[i] += *values++ * noise;
    }
  }

  std::vector<std::string> processes;
  std::vector<Term> terms;
  Exprs factors;      ///< of the terms
  Kernel kernel{{}};  ///< of the factors
};

/// Names a state and two processes for which the noise cannot be shown to be commutative, or nothing.
std::string noncommuting_noise(const System& system);

}  // namespace simrun::ode
