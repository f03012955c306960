#include "ode/constraints/matching.hpp"

#include <algorithm>
#include <utility>

namespace simrun::ode {

void Matching::maximize(const Incidence& incidence) {
  std::vector<std::uint32_t> reached_from(row_of.size());
  std::vector<std::uint32_t> search_of(row_of.size(), none);
  const auto find_free_column = [&](std::uint32_t start) {
    std::vector<std::uint32_t> queue{start};
    for (std::size_t next = 0; next < queue.size(); ++next) {
      for (const std::uint32_t column : incidence[queue[next]]) {
        if (std::exchange(search_of[column], start) == start) continue;
        reached_from[column] = queue[next];
        if (row_of[column] == none) return column;
        queue.push_back(row_of[column]);
      }
    }
    return none;
  };
  for (std::uint32_t start = 0; start < column_of.size(); ++start) {
    for (std::uint32_t column = column_of[start] == none ? find_free_column(start) : none; column != none;) {
      row_of[column] = reached_from[column];
      column = std::exchange(column_of[reached_from[column]], column);
    }
  }
}

Submatrix Matching::overdetermined(const Incidence& incidence) const {
  Submatrix part;
  for (std::uint32_t row = 0; row < column_of.size(); ++row) {
    if (column_of[row] == none) part.rows.push_back(row);
  }
  std::vector<bool> is_reached(row_of.size());
  for (std::size_t next = 0; next < part.rows.size(); ++next) {
    for (const std::uint32_t column : incidence[part.rows[next]]) {
      if (is_reached[column]) continue;
      is_reached[column] = true;
      part.columns.push_back(column);
      part.rows.push_back(row_of[column]);
    }
  }
  std::ranges::sort(part.rows);
  std::ranges::sort(part.columns);
  return part;
}

Submatrix Matching::underdetermined(const Incidence& incidence) const {
  Incidence transposed(row_of.size());
  for (std::uint32_t row = 0; row < incidence.size(); ++row) {
    for (const std::uint32_t column : incidence[row]) transposed[column].push_back(row);
  }
  Matching mirror = *this;
  mirror.row_of.swap(mirror.column_of);
  Submatrix part = mirror.overdetermined(transposed);
  part.rows.swap(part.columns);
  return part;
}

/// Tarjan's strong components, with a stack of its own, since a chain may be long.
std::vector<Submatrix> Matching::blocks(const Incidence& incidence) const {
  struct Visit {
    std::uint32_t row;
    std::size_t depth;  ///< in `open`
    std::size_t next_column = 0;
  };
  constexpr std::size_t unseen = SIZE_MAX;
  constexpr std::size_t closed = SIZE_MAX - 1;
  std::vector<Submatrix> found;
  std::vector<std::size_t> lowest(column_of.size(), unseen);
  std::vector<std::uint32_t> open;
  std::vector<Visit> path;
  const auto enter = [&](std::uint32_t row) {
    path.push_back({row, lowest[row] = open.size()});
    open.push_back(row);
  };
  const auto close_from = [&](std::size_t depth) {
    Submatrix& block = found.emplace_back();
    for (; open.size() > depth; open.pop_back()) {
      lowest[open.back()] = closed;
      block.rows.push_back(open.back());
      block.columns.push_back(column_of[open.back()]);
    }
    std::ranges::sort(block.rows);
    std::ranges::sort(block.columns);
  };
  for (std::uint32_t start = 0; start < column_of.size(); ++start) {
    if (lowest[start] == unseen) enter(start);
    while (!path.empty()) {
      Visit& visit = path.back();
      if (visit.next_column == incidence[visit.row].size()) {
        if (lowest[visit.row] == visit.depth) close_from(visit.depth);
        path.pop_back();
      } else if (const std::uint32_t read = row_of[incidence[visit.row][visit.next_column]]; lowest[read] == unseen) {
        enter(read);
      } else {
        lowest[visit.row] = std::min(lowest[visit.row], lowest[read]);
        ++visit.next_column;
      }
    }
  }
  return found;
}

}  // namespace simrun::ode
