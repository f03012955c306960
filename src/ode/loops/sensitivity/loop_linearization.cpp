#include "ode/loops/sensitivity/loop_linearization.hpp"

#include <algorithm>
#include <set>

namespace simrun::ode::sensitivity {

LoopLinearization::LoopLinearization(const ProjectedSystem& of, const System& small, const Rhs* small_rhs,
                                     const std::vector<Exprs>& handles, Exprs read_values, Exprs read_integrands)
    : system(of),
      linearizer(small, {}, handles),
      values(std::move(read_values)),
      integrands(std::move(read_integrands)),
      small_rhs_(small_rhs),
      cache_(*of.loops.graph) {
  for (std::uint32_t j = 0; j < handles.size(); ++j) {
    for (const Expr handle : handles[j]) parameters_[handle.node().tag] = j;
  }
  for (std::size_t k = 0; k < of.loops.signals.size(); ++k)
    signals.push_back(small_rhs != nullptr ? small_rhs->derivatives()[of.signal_states[k]]
                                           : of.loops.signals[k].source);
}

std::optional<std::uint32_t> LoopLinearization::parameter_of(const Node& leaf) const {
  const auto found = leaf.op == Op::parameter ? parameters_.find(leaf.tag) : parameters_.end();
  return found != parameters_.end() ? std::optional(found->second) : std::nullopt;
}

std::vector<bool> LoopLinearization::are_moved(const Exprs& roots) const {
  const auto lock = linearizer.system.graph->lock();
  const Tape tape = linearizer.system.graph->tape(roots);
  const std::vector<bool> depends = dependents(tape, [&](const Node& leaf) { return parameter_of(leaf).has_value(); });
  std::vector<bool> moved;
  moved.reserve(roots.size());
  for (const NodeId root : tape.roots) moved.push_back(depends[root]);
  return moved;
}

const Kernel& LoopLinearization::signal_kernel() const {
  return small_rhs_ != nullptr ? frozen_signal_kernel(system, *small_rhs_) : discrete_signal_kernel(system.loops);
}

const LoopLinearization::Code& LoopLinearization::code() const {
  return cache_.get({this, 0}, [&] {
    const LoopSystem& loops = system.loops;
    std::set<std::int64_t> moved_parameters;
    std::set<std::size_t> moved_lists;
    const auto add_moved = [&](Sources& sources, const Exprs& roots,
                               const std::function<Access(std::size_t)>& place_of) {
      const std::vector<bool> is_moved = are_moved(roots);
      for (std::size_t k = 0; k < roots.size(); ++k) {
        if (!is_moved[k]) continue;
        sources.values.push_back(roots[k]);
        const Access& place = sources.places.emplace_back(place_of(k));
        if (place.buffer == parameter_array) moved_parameters.insert(place.offset);
      }
    };
    Sources fixed;
    Sources varying;
    add_moved(fixed, loops.constant_sources,
              [&](std::size_t k) { return Access{parameter_array, loops.constants[k].node().tag}; });
    add_moved(varying, signals,
              [&](std::size_t k) { return Access{parameter_array, loops.signals[k].value.node().tag}; });
    for (const LoopSystem::List& list : loops.lists) {
      const std::size_t before = fixed.values.size();
      const auto start = static_cast<std::int64_t>(list.start);
      add_moved(fixed, list.values,
                [&](std::size_t k) { return Access{table_array, start + static_cast<std::int64_t>(k)}; });
      if (fixed.values.size() > before) moved_lists.insert(list.start);
    }
    // A computed table may be filled by several loops, so once any of them moves, all such tables are taken to.
    bool computed_tables_move = false;
    const auto moves = [&](const Access& input) {
      if (input.buffer != table_array)
        return input.buffer != parameter_array || moved_parameters.contains(input.offset);
      const auto address = static_cast<std::size_t>(input.address_at(input.offset));
      if (loops.switch_count > 0 && address >= loops.branch_start) return false;
      const auto list = std::ranges::find_if(loops.lists, [&](const LoopSystem::List& each) {
        return each.start <= address && address < each.start + each.values.size();
      });
      return list != loops.lists.end() ? moved_lists.contains(list->start) : computed_tables_move;
    };
    const auto on_output = [&](const Access& output) {
      computed_tables_move = computed_tables_move || output.buffer == table_array;
    };
    LinearLoops start({&loops.tables, &loops.initial}, moves, on_output);
    return Code{std::move(fixed), std::move(varying), std::move(start),
                LinearLoops({&loops.sums, &loops.derivatives}, moves, on_output)};
  });
}

LoopTangents::Rows::Rows(const SparseJacobianKernel& jacobian, std::span<const double> parameters)
    : code(jacobian),
      evaluate(jacobian.kernel, parameters),
      numbers(jacobian.row_starts.size() + jacobian.slots.size()) {}

LoopTangents::LoopTangents(const LoopLinearization& linearization, LoopReplay& replay,
                           std::span<const double> parameters)
    : linearization_(linearization),
      code_(linearization.code()),
      slots_(linearization.linearizer.slots),
      replay_(replay),
      rate_runner_(code_.rates.loops(), true),
      fixed_(linearization.jacobian_of(code_.fixed.values), parameters),
      signals_(linearization.jacobian_of(code_.signals.values), parameters),
      values_(linearization.jacobian_of(linearization.values), parameters),
      integrands_(linearization.jacobian_of(linearization.integrands), parameters),
      small_state_(slots_.state_count),
      parameters_(replay.rhs().parameters().size()),
      tables_(linearization.system.loops.table_size),
      sums_(linearization.system.loops.sum_size),
      scalars_(replay.history().scalar_count),
      gradient_(slots_.parameter_count) {
  constexpr std::size_t max_partials = std::size_t{1} << 28U;
  const std::size_t count = std::max(code_.start.partial_count(), code_.rates.partial_count());
  if (count > max_partials) throw NotDifferentiable("the partial derivatives of the loops would fill more than 2 GiB");
  partials_.resize(count);
  fixed_.evaluate(nullptr, nullptr, nullptr, fixed_.numbers.data());
}

void LoopTangents::set_sources(const LoopLinearization::Sources& sources, const Rows& rows) {
  const LoopVectors changes = vectors(nullptr, nullptr);
  for (std::size_t k = 0; k < sources.places.size(); ++k) {
    double& change = changes[sources.places[k].buffer][sources.places[k].offset] = 0;
    for (std::size_t e = rows.code.row_starts[k]; e < rows.code.row_starts[k + 1]; ++e)
      change += rows.code.slots[e] == slots_.parameter(direction_) ? rows.partial(e) : 0;
  }
}

void LoopTangents::gather_sources(const LoopLinearization::Sources& sources, const Rows& rows) {
  const LoopVectors adjoints = vectors(nullptr, nullptr);
  for (std::size_t k = 0; k < sources.places.size(); ++k) {
    const double adjoint = std::exchange(adjoints[sources.places[k].buffer][sources.places[k].offset], 0);
    for (std::size_t e = rows.code.row_starts[k]; e < rows.code.row_starts[k + 1] && adjoint != 0; ++e) {
      if (rows.code.slots[e] > slots_.time())
        gradient_[rows.code.slots[e] - slots_.parameter(0)] += adjoint * rows.partial(e);
    }
  }
}

void LoopTangents::linearize_start() {
  LoopRunner runner(code_.start.loops(), true);
  replay_.rhs().evaluate(runner, 0, replay_.initial_state().data(), partials_.data());
}

std::vector<double> LoopTangents::begin_forward(std::size_t parameter) {
  direction_ = parameter;
  begin_adjoint();
  set_sources(code_.fixed, fixed_);
  std::vector<double> change(replay_.size());
  linearize_start();
  code_.start.push_forward(partials_.data(), vectors(nullptr, change.data()));
  return change;
}

void LoopTangents::begin_adjoint() {
  for (std::vector<double>* numbers : {&parameters_, &tables_, &scalars_, &gradient_}) std::ranges::fill(*numbers, 0);
}

std::vector<double> LoopTangents::end_adjoint(std::vector<double> adjoint) {
  linearize_start();
  code_.start.pull_back(partials_.data(), vectors(nullptr, adjoint.data()), false);
  gather_sources(code_.fixed, fixed_);
  return gradient_;
}

void LoopTangents::linearize(double t, const double* state) {
  replay_.rhs().evaluate(rate_runner_, t, state, partials_.data());
  signals_.evaluate(&t, nullptr, replay_.branches(), signals_.numbers.data());
}

void LoopTangents::push_forward(const double* change, double* out) {
  set_sources(code_.signals, signals_);
  std::ranges::fill(sums_, 0);
  std::fill_n(out, replay_.size(), 0);
  code_.rates.push_forward(partials_.data(), vectors(const_cast<double*>(change), out));  // no loop writes the states
}

void LoopTangents::pull_back(const double* adjoint, double* out, bool gathers) {
  std::ranges::fill(sums_, 0);
  std::fill_n(out, replay_.size(), 0);
  code_.rates.pull_back(partials_.data(), vectors(out, const_cast<double*>(adjoint)),
                        !gathers);  // no loop reads the results
  if (gathers) gather_sources(code_.signals, signals_);
}

void LoopTangents::take_gathered(std::span<double> sums) {
  for (auto sum = sums.begin(); std::vector<double> * numbers : {&gradient_, &parameters_, &tables_}) {
    for (double& number : *numbers) *sum++ += std::exchange(number, 0);
  }
}

void LoopTangents::add_gathered(std::span<const double> sums) {
  for (auto sum = sums.begin(); std::vector<double> * numbers : {&gradient_, &parameters_, &tables_}) {
    for (double& number : *numbers) number += *sum++;
  }
}

double& LoopTangents::at(LoopInstant::Place place, double* state) {
  const std::array spaces{state, tables_.data(), gradient_.data(), scalars_.data()};
  return spaces[place.space][place.index];
}

/// A change of 0 stays 0, even where a factor is infinite.
void LoopTangents::push_through(const LoopInstant& instant, double* change) {
  for (std::size_t e = 0; const LoopInstant::Update& update : instant.updates) {
    double sum = update.adds ? at(update.target, change) : 0;
    for (; e < update.end_term; ++e) {
      const auto [source, factor] = instant.terms[e];
      const double own = source.space == LoopInstant::Place::parameter ? static_cast<double>(source.index == direction_)
                                                                       : at(source, change);
      if (own != 0) sum += factor * own;
    }
    at(update.target, change) = sum;
  }
}

void LoopTangents::pull_through(const LoopInstant& instant, double* adjoint) {
  for (std::size_t k = instant.updates.size(); k-- > 0;) {
    const LoopInstant::Update& update = instant.updates[k];
    const double weight = at(update.target, adjoint);
    if (!update.adds) at(update.target, adjoint) = 0;
    for (std::size_t e = k > 0 ? instant.updates[k - 1].end_term : 0; e < update.end_term && weight != 0; ++e)
      at(instant.terms[e].source, adjoint) += weight * instant.terms[e].factor;
  }
}

void LoopTangents::linearize_subjects(bool integrands, double t, const double* state) {
  const std::vector<std::uint32_t>& elements = linearization_.system.elements;
  for (std::size_t i = 0; i < elements.size(); ++i)
    small_state_[i] = elements[i] != ProjectedSystem::no_element ? state[elements[i]] : 0;
  subjects_ = integrands ? &integrands_ : &values_;
  subjects_->evaluate(&t, small_state_.data(), nullptr, subjects_->numbers.data());
}

double LoopTangents::change_of(std::size_t subject, const double* change) const {
  const SparseJacobianKernel& code = subjects_->code;
  double sum = 0;
  for (std::size_t e = code.row_starts[subject]; e < code.row_starts[subject + 1]; ++e) {
    const std::uint32_t slot = code.slots[e];
    const double own = slot < slots_.state_count ? change[linearization_.system.elements[slot]]
                                                 : static_cast<double>(slot == slots_.parameter(direction_));
    if (own != 0) sum += subjects_->partial(e) * own;
  }
  return sum;
}

void LoopTangents::add_adjoint_of(std::size_t subject, double weight, double* adjoint, bool gathers) {
  const SparseJacobianKernel& code = subjects_->code;
  for (std::size_t e = code.row_starts[subject]; e < code.row_starts[subject + 1]; ++e) {
    const std::uint32_t slot = code.slots[e];
    if (slot < slots_.state_count && adjoint != nullptr)
      adjoint[linearization_.system.elements[slot]] += weight * subjects_->partial(e);
    if (slot > slots_.time() && gathers) gradient_[slot - slots_.parameter(0)] += weight * subjects_->partial(e);
  }
}

}  // namespace simrun::ode::sensitivity
