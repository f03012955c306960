#pragma once

#include "system.hpp"

namespace reference {

class Stepper {
 public:
  Stepper(const System& system, Perturbation perturbation) : system_(system), perturbation_(perturbation) {}

  // Two steps of the classical Runge-Kutta method. False if a switch may change within them, or they are too long.
  bool try_step(const Sample& start, double t, Sample& middle, Sample& end);
  // For a step so short that it may cross a switch.
  void euler_step(const Sample& start, double t, Sample& end) const;

 private:
  void advance(const Sample& start, double t, const Vector& rate, Sample& end) const;
  bool runge_kutta_step(const Sample& start, double t, Sample& end);

  const System& system_;
  Perturbation perturbation_;
  Sample stage_;
};

}  // namespace reference
