#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "ode/rhs.hpp"
#include "ode/sensitivity/recorded_trajectory.hpp"

namespace simrun::ode {
struct ButcherTableau;
}

namespace simrun::ode::sensitivity {

/// Indices into a tangent vector: the states, the time of the current event, then the parameters.
struct TangentLayout {
  std::uint32_t state_count;
  std::uint32_t parameter_count;

  std::uint32_t time() const { return state_count; }
  std::uint32_t parameter(std::size_t j) const { return state_count + 1 + static_cast<std::uint32_t>(j); }
  std::uint32_t end() const { return parameter(parameter_count); }
};

/// The structurally nonzero entries of a Jacobian, in compressed sparse rows.
struct SparseJacobianKernel {
  Kernel kernel;  ///< gives the expressions' values, then the derivatives
  std::vector<std::uint32_t> row_starts;
  std::vector<std::uint32_t> slots;
};

enum class AdMode : std::uint8_t { forward, adjoint };

/// The variational or adjoint equations over one recorded step: an ODE, or in discrete time a linear map.
///
/// The unknowns are s in forward mode, and lambda then mu in adjoint mode (see linear_tape.hpp). The recorded step is
/// passed in `mode_buffer`, after the mode's own branch indices.
struct VariationalSystem {
  /// The fraction of the step at time 0 and its rate, then the step's own start and length.
  enum Header : std::uint8_t { first_fraction, fraction_rate, start_time, length, header_size };

  std::size_t header = 0;
  std::size_t dense_output = 0;  ///< the states at both ends, then the dense-output coefficients
  std::size_t direction = 0;     ///< going forward, the change of each parameter
  std::size_t mode_buffer_size = 0;
  System system;
  std::unique_ptr<Rhs> rhs{};
  std::optional<Kernel> map{};
};

/// How a system's states go from one recorded step to the next.
struct TransitionKind {
  enum class Kind : std::uint8_t {
    flow,        ///< by the equations, whatever method followed them
    recurrence,  ///< by each state's `derivative`, as its next value
    runge_kutta  ///< by one step of `tableau`, so that the derivative is that of the method's own answer
  };

  Kind kind = Kind::flow;
  const ButcherTableau* tableau = nullptr;
  double direction = 1;
};

/// Compiles the derivatives of one system by some parameters, as runs ask for them. Any threads can share it.
class Linearizer {
 public:
  /// Each element of `handles` is the graph's parameters that move as one.
  Linearizer(const System& of, TransitionKind how, const std::vector<Exprs>& handles);

  /// `make` gives the expressions, and is called once for each key. Variables of the time buffer get the slots from
  /// `first_of_time_buffer` on, or that of the time.
  template <class Make>
  const SparseJacobianKernel& jacobian_kernel(CodeCache::Key key, const Make& make,
                                              std::optional<std::uint32_t> first_of_time_buffer = {}) const {
    return cache_.get(key, [&] { return differentiate(make(), first_of_time_buffer.value_or(slots.time())); });
  }
  const VariationalSystem& variational_system(const CompiledMode* compiled_mode, AdMode ad_mode,
                                              std::size_t dense) const;
  /// The next state of a recurrence.
  const Kernel& recurrence() const;

  const System& system;
  TransitionKind motion;
  TangentLayout slots;
  std::vector<Exprs> parameter_handles;

 private:
  /// Which parameter a leaf is, if it is one of those that move.
  std::optional<std::uint32_t> parameter_of(const Node& leaf) const;
  SparseJacobianKernel differentiate(const Exprs& roots, std::uint32_t first_of_time_buffer) const;
  Exprs step_of(const CompiledMode* compiled_mode, Expr length) const;
  Exprs linearized(const Exprs& roots, AdMode ad_mode, std::size_t direction) const;
  VariationalSystem make_variational_system(const CompiledMode* compiled_mode, AdMode ad_mode, std::size_t dense) const;

  std::unordered_map<std::uint32_t, std::uint32_t> parameters_;
  CodeCache cache_;
  CodeCache systems_;
};

}  // namespace simrun::ode::sensitivity
