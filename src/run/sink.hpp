#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace simrun {

/// The range that a column of positions stays in, such as one side of a box.
struct Extent {
  double least = 0;
  double most = 0;
  bool is_periodic = false;
};

struct Heading {
  std::string name;
  std::vector<std::string> labels{};  ///< of a column of text, whose cells are positions in this list
  std::optional<Extent> extent{};
};

/// Takes a table, one row at a time. It may throw to end the run.
class Sink {
 public:
  virtual ~Sink() = default;
  virtual void begin(const std::vector<Heading>& headings) = 0;
  virtual void row(std::span<const double> cells) = 0;
  virtual void end() = 0;
};

/// Where a run's tables go. One that is null is not computed.
struct Sinks {
  Sink* table = nullptr;
  Sink* events = nullptr;
};

}  // namespace simrun
