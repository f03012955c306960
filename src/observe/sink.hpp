#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/units/dimension.hpp"

namespace simrun::observe {

/// The range that a column of positions stays in, such as one side of a box.
struct Extent {
  double min = 0;
  double max = 0;
  bool is_periodic = false;
};

struct ElementRange;

struct ColumnInfo {
  std::string name;
  std::vector<std::string> labels{};  ///< of a column of text, whose cells are positions in this list
  std::optional<Extent> extent{};
  /// For the axes of plots. Without it, they take that of the output schema's column or result of this name.
  std::optional<Dimension> dimension{};
  /// In a table with several rows at each time, it has one value in all of them.
  bool is_shared = false;
  /// Of the time: the date of t = 0, in seconds since 1970.
  std::optional<double> origin{};
  /// Of the ids of bodies: the mass of each, for a format that carries masses whatever the columns are.
  std::function<double(std::size_t)> mass_of{};
  /// If set, the heading stands for a cell for each element, whose subscripts go after the array's name in `name`.
  /// Only a scenario that is compiled with `ArrayOutput::whole` has such headings.
  std::shared_ptr<const ElementRange> elements{};
};

/// A small table that is only for plots.
struct Dataset {
  std::string name{};
  std::vector<ColumnInfo> headings{};
  std::vector<double> cells{};  ///< row after row, in SI
};

/// Takes a table, one row at a time. It may throw to end the run.
class Sink {
 public:
  virtual ~Sink() = default;
  virtual void begin(const std::vector<ColumnInfo>& headings) = 0;
  virtual void row(std::span<const double> cells) = 0;
  /// Sets one label of a column that began with some, for the rows from here on. `index` may be new or in use.
  virtual void label(std::size_t /*column*/, std::size_t /*index*/, std::string_view /*text*/) {}
  virtual void end() = 0;
};

/// Where a run's tables go. One that is null is not computed.
struct Sinks {
  Sink* table = nullptr;
  Sink* events = nullptr;
  /// Takes the rows that the model's figure set declares. It has begun already, so a run only calls `row`.
  Sink* trace = nullptr;
  /// A run adds here what else its figures draw, by the time that it has finished.
  std::vector<Dataset>* datasets = nullptr;
  /// Takes a row for each visit of a customer to a station.
  Sink* customers = nullptr;
  /// False if only still pictures read the trace, so that it may leave out what is only for animation.
  bool is_played = true;
};

}  // namespace simrun::observe
