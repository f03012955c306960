#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "core/units/units.hpp"
#include "study/evaluators/member_evaluator.hpp"
#include "study/execution/bands.hpp"
#include "study/instances/model_cache.hpp"

namespace simrun::study {

/// What a study's table holds.
struct TableLayout {
  enum class Kind : std::uint8_t { members, trajectories, bands };

  /// A row for each member: `member`, the factors, `status`, the results, `warnings` and `reason`.
  TableLayout(const ModelCache& model_cache, std::vector<std::size_t> which_factors,
              const std::vector<OutputVariable>& results);

  /// Applies those of `output.columns` and `output.units` that are about members. Throws `InputError`.
  void choose(const std::vector<ConfigNode>& chosen_columns, const std::vector<ConfigNode>& chosen_units);
  /// Makes one heading stand for all the elements of each array. It must show all the results, with no units.
  void join_elements(const std::vector<WholeArray>& arrays);
  /// Makes it the members' own tables, one after another.
  void use_trajectories(const std::vector<ColumnInfo>& own);
  void use_bands(const std::vector<ColumnInfo>& own, BandGrid band_grid);
  /// All that figures may draw: `status` becomes `outcome`, which also tells of warnings.
  std::vector<ColumnInfo> trace() const;
  /// The heading of one of `factors`, with any unit. The table must show it.
  const ColumnInfo& factor_heading(std::size_t factor) const;

  Kind kind = Kind::members;
  std::vector<std::size_t> factors;
  std::map<std::size_t, std::size_t> factor_columns;  ///< each factor's position in `all`
  std::vector<ColumnInfo> all;
  std::vector<ColumnInfo> headings;
  std::vector<std::size_t> shown;  ///< positions in `all`
  std::vector<std::optional<Unit>> units;
  std::size_t own_width = 0;  ///< of a member's own table
  BandGrid grid;
};

/// Writes a study's table during one run.
class MemberTable {
 public:
  MemberTable(const TableLayout& layout, const Sinks& sinks);

  /// Takes the members in order.
  void add(const Batch& batch, std::size_t i);
  void finish();

  /// The last member's number, factors and results.
  std::vector<double> values() const;

 private:
  void fill_in_text(std::span<const MemberMessage> messages);
  std::span<const double> own_rows(const Batch& batch, std::size_t i);
  void set_text(std::size_t column, std::size_t index, const std::string& text);

  const TableLayout& layout_;
  Sinks sinks_;
  std::size_t status_column_;
  std::vector<double> cells_;
  std::vector<double> row_;
  std::size_t next_own_row_ = 0;
  std::map<std::string, std::size_t> warning_labels_;
  std::optional<Bands> bands_;
};

}  // namespace simrun::study
