#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "output/plot/collector.hpp"
#include "sim/presentation.hpp"

namespace simrun::plot {

/// A study's members, as a report lists them.
struct MemberList {
  struct Row {
    std::vector<std::string> cells;
    std::string remark;  ///< why it stands out, or nothing
    bool is_failing = false;
  };

  std::vector<std::string> headings;
  std::vector<Row> rows;  ///< those that stand out come first
  std::size_t count = 0;  ///< of all the members
  std::optional<double> best;
};

/// Takes the trace of a study, which has the member, the factors, `outcome`, and the results.
class MemberCollector final : public Collector {
 public:
  /// It lists the factors, and the results that are drawn or checked. The arguments must outlive it.
  MemberCollector(const Columns& columns, const std::vector<Figure>& figures, const Presentation& presentation);

  static bool takes(const Columns& columns);

  void add(std::span<const double> row) override;
  /// Marks the best member in a chart, once `finish` has found it.
  void draw(Chart& chart, Palette& palette) override;
  const MemberList& finish(const Results& results);

 private:
  using Cells = std::vector<double>;

  const Cells* best_of(const Results& results) const;
  MemberList::Row row_of(const Cells& cells, const std::string& remark) const;
  Result shown(std::size_t k, double value) const;

  const Presentation& presentation_;
  std::vector<ColumnAccessor> listed_;
  std::size_t outcome_ = 0;  ///< its position among those
  std::vector<Cells> kept_;
  std::size_t failing_ = 0;
  /// The members with the least and the greatest of the first result.
  Cells min_;
  Cells greatest_;
  MemberList list_;
};

}  // namespace simrun::plot
