#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>

#include "expr/passes/switches.hpp"

namespace simrun::ode {

/// Dry friction on many bodies, as branches of one right-hand side (Karnopp's model, with no dead band). Sliding would
/// need a new mode, and so new code for all the states, whenever one body stuck or slipped.
///
/// A contact is an equation v' = f that is affine in sign(v - c), has no other jump that a state causes, and is the
/// only equation that jumps with v. With f+ and f- its values on either side, it becomes
///
///   v' = max(f+, 0) + min(f-, 0)   while v = c,
///
/// which is Filippov's motion. So the body rests on the switch's branch 0, and the corners of max and min release it.
class Stiction {
 public:
  /// With fewer contacts, modes are few, and cost less to watch.
  static constexpr std::size_t min_contacts = 16;

  /// It finds no contacts unless `is_allowed`.
  Stiction(Exprs derivatives, bool is_allowed);

  const Exprs& derivatives() const { return derivatives_; }
  /// Expressions in which the sign of a held body has the value that balances the forces, as it has in a slide.
  Exprs values(Exprs roots) const;
  /// The state of the contact whose switch this is.
  std::optional<std::uint32_t> state_of(const Switch& identity) const;

 private:
  struct Contact {
    std::uint32_t state = 0;
    Expr above{};  ///< f+
    Expr below{};  ///< f-
  };

  const Contact* contact_of(const Switch& identity) const;

  Exprs derivatives_;
  std::map<NodeId, Contact> contacts_;  ///< by the switch's argument
};

}  // namespace simrun::ode
