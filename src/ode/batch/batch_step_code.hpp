#pragma once

#include "ode/batch/terminal_events.hpp"
#include "ode/methods/explicit/embedded_scheme.hpp"

namespace simrun::ode {

/// An embedded pair, traced for a batch. The parts share one work array, which is the scheme's and then these elements.
struct BatchStepCode {
  BatchStepCode(const EmbeddedScheme& scheme, double direction, const TerminalEvents* events);

  std::size_t is_new;        ///< the run has just been loaded, with its state in the scheme's `end`
  std::size_t guess;         ///< see `StartingStep`
  std::size_t first_length;  ///< NaN if the run cannot start
  std::size_t follows_step;  ///< the attempt starts from the end of the last
  std::size_t error;         ///< squared, or NaN if the attempt broke down
  std::size_t is_clear;      ///< no switch can change in the attempt
  std::size_t event_slots;   ///< the first of the `TerminalEvents`' own
  std::size_t size;

  LaneCode start;
  LaneCode attempt;
  std::optional<LaneCode> dense_output;  ///< if there are events

 private:
  Exprs variables(const EmbeddedScheme& scheme) const;
  Program trace_start(const EmbeddedScheme& scheme, double direction) const;
  Program trace_attempt(const EmbeddedScheme& scheme, const TerminalEvents* events) const;
  Expr trace_is_clear(const EmbeddedScheme& scheme, const TerminalEvents& events, const Exprs& w) const;
  Program trace_dense_output(const EmbeddedScheme& scheme) const;
};

}  // namespace simrun::ode
