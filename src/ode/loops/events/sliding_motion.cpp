#include "ode/loops/events/sliding_motion.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/diagnostic.hpp"
#include "core/text.hpp"
#include "expr/graph/math.hpp"
#include "expr/passes/differentiate.hpp"

namespace simrun::ode {
namespace {

Exprs derivatives_and_weights(const SlidingEquations& equations) {
  Exprs roots = equations.derivatives;
  roots.insert(roots.end(), equations.weights.begin(), equations.weights.end());
  return roots;
}

void add_linked(const std::set<std::pair<std::uint32_t, std::uint32_t>>& links, std::uint32_t slot,
                std::set<std::uint32_t>& groups) {
  for (auto each = links.lower_bound({slot, 0}); each != links.end() && each->first == slot; ++each)
    groups.insert(each->second);
}

}  // namespace

SlidingMotion::Shape::Shape(const SlidingEquations& equations, const StepperSetup& small, std::size_t branch_count)
    : derivatives(equations.derivatives),
      kernel(in_order(derivatives_and_weights(equations))),
      evaluate(kernel, small.parameters),
      is_at_rest(std::ranges::all_of(derivatives, [](Expr rate) { return rate.is(0); })),
      path(equations.inputs.size(), branch_count) {
  for (const Expr guard : equations.guards)
    guards.emplace_back(guard_kernels.emplace_back(guard), small.parameters, path);
}

SlidingMotion::SlidingMotion(const CompiledRanges& code, const StepperSetup& small, LoopRhs& rhs, PiecewiseState& state)
    : system_(rhs.system()),
      code_(code),
      small_(small),
      rhs_(rhs),
      state_(state),
      plain_(code.derivatives, state, small) {}

const SlidingSurface* SlidingMotion::surface_of(std::uint32_t number) const {
  if (groups_.empty()) return nullptr;
  const auto found = group_of_member_.find(number);
  if (found == group_of_member_.end()) return nullptr;
  return &*std::ranges::find_if(groups_.at(found->second).surfaces, [&](const SlidingSurface& surface) {
    return std::ranges::count(surface.members, number, &SlidingSurface::Member::number) > 0;
  });
}

void SlidingMotion::refuse(const SlidingSurface& surface, const std::string& what) const {
  fail_run(fmt::format(R"(at t = {} the solution slides along a switch that reads {}, {}, which loops cannot follow; )"
                       R"(smooth it, as tanh(v/0.001) does for sign(v), or set "ranges": "unrolled" in the model)",
                       rounded_text(state_.now(), 10), system_.name_of(*surface.held.begin()), what));
}

void SlidingMotion::link(std::uint32_t id, bool is_linked) {
  const auto mark = [&](auto& owners, std::uint32_t key) {
    is_linked ? void(owners[key] = id) : void(owners.erase(key));
  };
  for (const SlidingSurface& surface : groups_.at(id).surfaces) {
    for (const SlidingSurface::Member& member : surface.members) mark(group_of_member_, member.number);
    for (const std::uint32_t row : surface.rows) mark(group_of_row_, row);
    for (const std::uint32_t i : surface.held)
      is_linked ? void(holders_.emplace(i, id)) : void(holders_.erase({i, id}));
  }
}

std::vector<SlidingSurface> SlidingMotion::dissolve(std::uint32_t id) {
  link(id, false);
  Group group = std::move(groups_.extract(id).mapped());
  for (const Access& input : group.inputs) {
    if (const auto slot = slot_of(system_, input, {})) readers_.erase({static_cast<std::uint32_t>(*slot), id});
  }
  summed_groups_.erase(id);
  nonlocal_groups_.erase(id);
  changed_rows_.insert(changed_rows_.end(), group.rows.begin(), group.rows.end());
  return std::move(group.surfaces);
}

/// Returns a new group, which has taken in all those that the surface pulls on or is pulled by.
std::uint32_t SlidingMotion::join(SlidingSurface surface) {
  constexpr std::size_t max_surfaces = 100;
  std::set<std::uint32_t> met;
  for (const std::set<std::uint32_t>* states : {&surface.rows, &surface.held}) {
    for (const std::uint32_t i : *states) {
      if (const auto found = group_of_row_.find(i); found != group_of_row_.end()) met.insert(found->second);
    }
  }
  for (const std::uint32_t row : surface.rows) add_linked(holders_, row, met);
  std::vector<SlidingSurface> surfaces{std::move(surface)};
  for (const std::uint32_t id : met) std::ranges::move(dissolve(id), std::back_inserter(surfaces));
  if (surfaces.size() > max_surfaces) refuse(surfaces.front(), "and along 100 more that pull on each other");
  std::ranges::sort(surfaces, {}, &SlidingSurface::number);
  groups_.emplace(next_id_, Group{std::move(surfaces)});
  link(next_id_, true);
  return next_id_++;
}

void SlidingMotion::compile(std::uint32_t id) {
  Group& group = groups_.at(id);
  const auto lock = small_.rhs.cache.graph().lock();
  const SlidingEquations equations(system_, code_, group.surfaces);
  std::vector<NodeId> key{static_cast<NodeId>(equations.inputs.size()), static_cast<NodeId>(equations.rows.size())};
  for (const Exprs* roots : {&equations.derivatives, &equations.weights, &equations.guards})
    std::ranges::transform(*roots, std::back_inserter(key), &Expr::id);
  group.shape = &shapes_.try_emplace(key, equations, small_, code_.signal_branch_count).first->second;
  group.inputs = equations.inputs;
  group.rows = equations.rows;
  outputs_.resize(std::max(outputs_.size(), group.rows.size() + group.surfaces.size()));
  changed_rows_.insert(changed_rows_.end(), group.rows.begin(), group.rows.end());
  for (const Access& input : group.inputs) {
    if (const auto slot = slot_of(system_, input, {})) readers_.emplace(*slot, id);
    group.is_local = group.is_local && !is_nonlocal(system_, input);
  }
  note_sums(id);
  if (equations.ambiguous.is(0)) return;
  const Kernel ambiguity(in_order({&equations.ambiguous, 1}), Backend::interpreter);
  Evaluator evaluator(ambiguity, small_.parameters);
  state_.gather(group.inputs, {}, inputs_);
  if (evaluate({{}, {}, &evaluator, 0, true}, state_.now(), inputs_.data()) == 0) return;
  fail_run("at t = " + rounded_text(state_.now()) +
           " the solution is held on several switches that multiply each other, so its motion is not defined; smooth "
           "one of them, as tanh(v/0.001) does for sign(v)");
}

/// A sum takes the weights as they are, so none of them may depend on a sum.
void SlidingMotion::note_sums(std::uint32_t id) {
  const Group& group = groups_.at(id);
  if (!group.is_local) nonlocal_groups_.insert(id);
  for (const SlidingSurface& surface : group.surfaces) {
    if (surface.resting_side != 0) continue;
    std::set<std::uint32_t> others = surface.outer;
    for (const SlidingSurface::Member& member : surface.members) {
      if (!is_summed(member.number) || !declaration(member.number).may_slide) continue;
      summed_groups_.insert(id);
      if (!declaration(member.number).takes_weight || member.branch(1) * member.branch(-1) != -1)
        others.insert(member.number);
    }
    if (std::ranges::any_of(others, [&](std::uint32_t number) { return is_summed(number); }))
      refuse(surface, "and that a long sum reads by floor, mod or another switch");
  }
  if (!summed_groups_.empty() && !nonlocal_groups_.empty())
    refuse(group.surfaces.front(), "and a long sum both reads such a switch and steers one");
}

void SlidingMotion::add(SlidingSurface surface) {
  std::vector<std::uint32_t> moved;
  moved.reserve(surface.members.size());
  for (const SlidingSurface::Member& member : surface.members) moved.push_back(member.number);
  for (std::size_t next = 0; next < moved.size(); ++next) {
    const std::size_t slot = system_.size + moved[next];
    for (const std::uint32_t row : code_.derivative_readers.of(slot)) surface.rows.insert(row);
    for (const std::uint32_t number : code_.switch_readers.of(slot)) {
      if (surface.outer.insert(number).second) moved.push_back(number);
    }
  }
  if (std::ranges::find_first_of(surface.held, surface.rows) == surface.held.end())
    refuse(surface, "and steers it through a long sum");
  compile(join(std::move(surface)));
}

SlidingSurface SlidingMotion::remove(std::uint32_t number) {
  const std::uint32_t first_new = next_id_;
  const std::uint32_t own = surface_of(number)->number();
  SlidingSurface removed;
  for (SlidingSurface& surface : dissolve(group_of_member_.at(number)))
    surface.number() == own ? void(removed = std::move(surface)) : void(join(std::move(surface)));
  for (auto each = groups_.lower_bound(first_new); each != groups_.end(); ++each) compile(each->first);
  return removed;
}

SlidingMotion::Equation SlidingMotion::equation_of(std::size_t state) {
  if (const auto found = group_of_row_.find(static_cast<std::uint32_t>(state)); found != group_of_row_.end()) {
    const Group& group = groups_.at(found->second);
    const auto row = static_cast<std::size_t>(std::ranges::lower_bound(group.rows, state) - group.rows.begin());
    return {group.inputs, {}, &group.shape->evaluate, row, group.is_local};
  }
  const LoopPoint point = code_.derivatives.find(state);
  const PointFunction& function = code_.derivatives[point.function];
  return {function.inputs, point.at, &plain_.evaluator(point.function), 0, function.is_local};
}

double SlidingMotion::evaluate(const Equation& equation, double t, const double* inputs) {
  (*equation.kernel)(&t, inputs, small_.branches, outputs_.data());
  return outputs_[equation.output];
}

double SlidingMotion::derivative(std::size_t state) {
  const Equation equation = equation_of(state);
  state_.gather(equation.inputs, equation.at, inputs_);
  return evaluate(equation, state_.now(), inputs_.data());
}

std::vector<std::uint32_t> SlidingMotion::rows_reading(std::uint32_t slot) const {
  std::vector<std::uint32_t> states;
  if (groups_.empty()) return states;
  std::set<std::uint32_t> ids;
  add_linked(readers_, slot, ids);
  for (const std::uint32_t id : ids) std::ranges::copy(groups_.at(id).rows, std::back_inserter(states));
  return states;
}

void SlidingMotion::run(const Group& group, Evaluator& kernel, double t, const double* state) {
  inputs_.clear();
  for (const Access& input : group.inputs) inputs_.push_back(read_input(rhs_, input, {}, state));
  kernel(&t, inputs_.data(), small_.branches, outputs_.data());
}

void SlidingMotion::mix_summed_branches(double t, const double* state, bool is_mixed) {
  for (const std::uint32_t id : summed_groups_) {
    const Group& group = groups_.at(id);
    if (is_mixed) run(group, group.shape->evaluate, t, state);
    for (std::size_t j = 0; j < group.surfaces.size(); ++j) {
      const SlidingSurface& surface = group.surfaces[j];
      const double weight = outputs_[group.rows.size() + j];
      for (const SlidingSurface::Member& member : surface.members) {
        if (!is_summed(member.number) || surface.resting_side != 0) continue;
        const LoopSystem::Switches& own = declaration(member.number);
        if (!own.takes_weight || own.is_tested_for_equality || (surface.is_held_by_sign && !own.is_read_as_sign))
          continue;
        rhs_.tables()[system_.branch_start + member.number] =
            is_mixed ? LoopSystem::Switches::sliding_branch + (member.branch(1) > 0 ? weight : 1 - weight) : 0;
      }
    }
  }
}

void SlidingMotion::derivatives(double t, const double* state, double* out) {
  mix_summed_branches(t, state, true);
  rhs_.derivative(t, state, out);
  mix_summed_branches(t, state, false);
  for (const auto& [id, group] : groups_) {
    if (!group.shape->is_at_rest) run(group, group.shape->evaluate, t, state);
    for (std::size_t k = 0; k < group.rows.size(); ++k) out[group.rows[k]] = group.shape->is_at_rest ? 0 : outputs_[k];
  }
}

void SlidingMotion::differentiate(Shape& shape, std::size_t input_count) const {
  const auto lock = small_.rhs.cache.graph().lock();
  Exprs roots;
  for (std::size_t row = 0; row < shape.derivatives.size(); ++row) {
    for (const std::uint32_t buffer : {time_buffer, state_buffer}) {
      for (const auto& [k, partial] : gradient(shape.derivatives[row], buffer)) {
        shape.partials.emplace_back(row, buffer == time_buffer ? input_count : k);
        roots.push_back(finite_or_zero(partial));
      }
    }
  }
  shape.jacobian.emplace(shape.jacobian_kernel.emplace(in_order(roots)), small_.parameters);
}

void SlidingMotion::correct_jacobian(double t, const double* state, const SparsePattern& pattern, double* entries) {
  double* const by_time = entries + pattern.columns.size();
  for (const auto& [id, group] : groups_) {
    for (const std::uint32_t row : group.rows) {
      std::fill(entries + pattern.row_starts[row], entries + pattern.row_starts[row + 1], 0);
      by_time[row] = 0;
    }
    Shape& shape = *group.shape;
    if (!shape.jacobian) differentiate(shape, group.inputs.size());
    if (!shape.jacobian || shape.partials.empty()) continue;
    outputs_.resize(std::max(outputs_.size(), shape.partials.size()));
    run(group, *shape.jacobian, t, state);
    for (std::size_t e = 0; e < shape.partials.size(); ++e) {
      const std::uint32_t row = group.rows[shape.partials[e].first];
      const std::size_t k = shape.partials[e].second;
      if (k == group.inputs.size()) by_time[row] = outputs_[e];
      if (k == group.inputs.size() || group.inputs[k].buffer != state_array) continue;
      const auto last = pattern.columns.begin() + pattern.row_starts[row + 1];
      const auto found =
          std::lower_bound(pattern.columns.begin() + pattern.row_starts[row], last, group.inputs[k].offset);
      if (found != last && std::cmp_equal(*found, group.inputs[k].offset))
        entries[found - pattern.columns.begin()] = outputs_[e];
    }
  }
}

SlidingMotion::Release SlidingMotion::release_by(std::uint32_t id, std::size_t guard, double time) const {
  const Group& group = groups_.at(id);
  return {time, group.surfaces[guard / 2].number(), guard % 2 == 0 ? -1.0 : 1.0, id, group.version};
}

std::optional<SlidingMotion::Release> SlidingMotion::overdue_release(std::uint32_t id) {
  const Group& group = groups_.at(id);
  Shape& shape = *group.shape;
  std::copy_n(small_.branches, shape.path.branches.size(), shape.path.branches.begin());
  state_.gather(group.inputs, {}, inputs_);
  const double t = state_.now();
  const auto is_zero = [&](GuardAlongStep& guard) { return guard.at(t, inputs_.data()) == 0; };
  // Neither side pushes, as when an inner switch has made the argument constant.
  if (std::ranges::all_of(shape.guards, is_zero)) return Release{t, group.surfaces[0].number(), 0, id, group.version};
  std::optional<Release> release;
  double lowest = 0;
  for (std::size_t g = 0; g < shape.guards.size(); ++g) {
    const double value = shape.guards[g].at(t, inputs_.data());
    if (!(value < lowest) || -value <= 1e3 * shape.guards[g].noise(t, inputs_.data()) +
                                           1e-9 * std::abs(shape.guards[g ^ 1U].at(t, inputs_.data())))
      continue;
    lowest = value;
    release = release_by(id, g, t);
  }
  return release;
}

std::vector<SlidingMotion::Release> SlidingMotion::overdue_releases(std::span<const std::uint32_t> slots) {
  std::vector<Release> releases;
  std::set<std::uint32_t> ids;
  for (const std::uint32_t slot : slots) add_linked(readers_, slot, ids);
  for (const std::uint32_t id : ids) {
    if (const std::optional<Release> release = overdue_release(id)) releases.push_back(*release);
  }
  return releases;
}

/// Only the first release counts, since it changes the weights of the others.
void SlidingMotion::search(std::uint32_t id) {
  Group& group = groups_.at(id);
  ++group.version;
  if (const std::optional<Release> release = overdue_release(id)) return queue_.push(*release);
  Shape& shape = *group.shape;
  const Interpolant& step = *(shape.path.step = &state_.along(group.inputs, {}, bundle_));
  std::optional<Release> first;
  for (std::size_t g = 0; g < shape.guards.size(); ++g) {
    GuardAlongStep& guard = shape.guards[g];
    const std::optional<Root> root = first_crossing(guard, {0, infinity}, std::max(0.0, -guard.at(0)), 0, 1, effort_);
    if (!root || root->touch) continue;
    const Release own = release_by(id, g, step.time_at(root->theta));
    first = std::min(first.value_or(own), own);
  }
  if (first) queue_.push(*first);
}

void SlidingMotion::search_all() {
  for (const auto& each : groups_) search(each.first);
}

void SlidingMotion::search_readers(std::span<const std::uint32_t> slots) {
  if (groups_.empty()) return;
  std::set<std::uint32_t> ids;
  for (const std::uint32_t slot : slots) add_linked(readers_, slot, ids);
  for (const std::uint32_t id : ids) search(id);
}

double SlidingMotion::next_time() {
  for (; !queue_.empty(); queue_.pop()) {
    const auto found = groups_.find(queue_.top().group);
    if (found != groups_.end() && found->second.version == queue_.top().version) return queue_.top().time;
  }
  return infinity;
}

SlidingMotion::Release SlidingMotion::take_next() {
  const Release next = queue_.top();
  queue_.pop();
  return next;
}

}  // namespace simrun::ode
