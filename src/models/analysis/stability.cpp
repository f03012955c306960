#include "models/analysis/stability.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/math/elementary.hpp"
#include "models/analysis/pencil.hpp"
#include "ode/constraints/matching.hpp"

namespace simrun::models {
namespace {

using DelayRow = DescriptorSystem::Delay;

/// Those that feed back into what they delay. The others make no roots.
std::vector<DelayRow> delays_in_loops(const Pencil& pencil, std::vector<DelayRow> delays) {
  Incidence incidence(pencil.size);
  for (const MatrixEntries* entries : {&pencil.jacobian, &pencil.mass}) {
    for (const auto& entry : *entries) incidence[entry.row].push_back(entry.column);
  }
  Matching matching(pencil.size, pencil.size);
  matching.maximize(incidence);
  if (std::ranges::count(matching.column_of, Matching::none) > 0) return delays;
  std::vector<bool> is_alone(pencil.size);
  for (const Submatrix& block : matching.blocks(incidence)) is_alone[block.rows.front()] = block.rows.size() == 1;
  std::erase_if(delays, [&](const DelayRow& delay) { return is_alone[delay.row]; });
  return delays;
}

/// Makes a delay the equation of transport, u_t = u_s for s from -lag to 0, collocated at Chebyshev points (Breda,
/// Maset and Vermiglio). Point 0 is the subject, and point `order` the delayed value.
void collocate(const DelayRow& delay, std::uint32_t order, Pencil& pencil) {
  const auto first_new = static_cast<std::uint32_t>(pencil.size);
  pencil.size += order - 1;
  const auto in_row = [&](const auto& entry) { return entry.row == delay.row; };
  MatrixEntries subject;
  std::ranges::copy_if(pencil.jacobian, std::back_inserter(subject), in_row);
  std::erase_if(subject, [&](const auto& entry) { return entry.column == delay.variable; });
  std::erase_if(pencil.jacobian, in_row);
  const auto variable = [&](std::uint32_t k) { return k == order ? delay.variable : first_new + k - 1; };
  const auto point = [&](std::uint32_t k) { return elementary().cos(std::numbers::pi * k / order) * delay.lag / 2; };
  const auto weight = [&](std::uint32_t k) { return (k % 2 == 0 ? 1 : -1) * (k % order == 0 ? 0.5 : 1); };
  for (std::uint32_t j = 1; j <= order; ++j) {
    const std::uint32_t row = j == order ? delay.row : variable(j);
    double diagonal = 0;
    for (std::uint32_t k = 0; k <= order; ++k) {
      const double slope = k != j ? weight(k) / weight(j) / (point(j) - point(k)) : 0;
      diagonal -= slope;
      if (k > 0) pencil.jacobian.push_back({row, variable(k), slope});
      if (k > 0) continue;
      for (const auto& entry : subject) pencil.jacobian.push_back({row, entry.column, slope * entry.value});
    }
    pencil.jacobian.push_back({row, variable(j), diagonal});
    pencil.mass.push_back({row, variable(j), 1});
  }
}

/// A root in the right half plane is about as fast, at most, as the eigenvalues without the delays.
void expand_delays(const std::vector<DelayRow>& delays, std::size_t wanted, Pencil& pencil) {
  const std::vector<DelayRow> in_loops = delays_in_loops(pencil, delays);
  std::erase_if(pencil.mass,
                [&](const auto& entry) { return std::ranges::count(delays, entry.row, &DelayRow::row) > 0; });
  double fastest = 0;
  for (const ComplexNumber value : eigenvalues_of(pencil, wanted).value_or(std::vector<ComplexNumber>{}))
    fastest = std::max(fastest, std::abs(value));
  for (const DelayRow& delay : in_loops)
    collocate(delay, static_cast<std::uint32_t>(std::min(32 + 1.5 * fastest * delay.lag, 160.0)), pencil);
}

void remove_nearest_to_zero(std::vector<ComplexNumber>& values) {
  if (!values.empty()) values.erase(std::ranges::min_element(values, {}, [](ComplexNumber z) { return std::abs(z); }));
}

/// Real parts that differ only by rounding count as equal.
void sort_eigenvalues(std::vector<ComplexNumber>& values) {
  std::ranges::sort(values, std::greater{}, [](ComplexNumber z) { return z.real(); });
  for (auto first = values.begin(); first != values.end();) {
    const auto last = std::find_if(first, values.end(), [&](ComplexNumber z) {
      return first->real() - z.real() > 1e-11 * std::max(std::abs(z), std::abs(*first));
    });
    std::stable_sort(first, last, [](ComplexNumber a, ComplexNumber b) { return a.imag() > b.imag(); });
    first = last;
  }
}

}  // namespace

std::optional<Stability> stability_of(SteadySearch& search, std::size_t wanted) {
  const RealVector& v = search.point();
  const std::vector<DelayRow>& delays = search.equations.system.delays;
  Pencil pencil{v.size(), search.rate_jacobian(v), search.store_jacobian(v)};
  if (!delays.empty()) {
    // A total then counts what is on its way through a delay, so it cannot stand in for its row.
    pencil = {v.size(), search.equations.rate_jacobian(v), search.equations.store_jacobian(v)};
    for (MatrixEntries* entries : {&pencil.jacobian, &pencil.mass})
      std::erase_if(*entries, [&](const auto& entry) { return entry.column >= v.size(); });
    expand_delays(delays, wanted, pencil);
  }
  std::optional<std::vector<ComplexNumber>> found = eigenvalues_of(pencil, wanted);
  if (!found) return std::nullopt;
  std::vector<ComplexNumber>& values = *found;
  for (std::size_t k = 0; !delays.empty() && k < search.totals.size(); ++k) remove_nearest_to_zero(values);
  if (search.is_multiple_root && !values.empty()) {
    remove_nearest_to_zero(values);
    values.emplace_back();
  }
  double largest = 0;
  for (const ComplexNumber value : values) largest = std::max(largest, std::abs(value));
  for (ComplexNumber& value : values) {
    if (std::abs(value.real()) <= 1e-12 * std::abs(value) + 1e-15 * largest) value.real(0);
  }
  const bool is_stable = std::ranges::all_of(values, [](ComplexNumber value) { return value.real() < 0; });
  values.resize(values.size() + search.totals.size());
  sort_eigenvalues(values);
  return Stability{std::move(values), is_stable};
}

}  // namespace simrun::models
