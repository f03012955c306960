#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>

#include "output/output_file.hpp"
#include "sim/model.hpp"

namespace simrun::cli {

/// Holds each row back until the wall clock has caught up with its time, and then flushes it.
class RealTimeThrottle {
 public:
  /// `factor` is the run's time for each second. Refuses a table whose first column is not the time.
  RealTimeThrottle(double factor, const OutputSchema& schema);

  /// A sink that paces the rows on their way to `sink`. The throttle and the file must outlive it.
  std::unique_ptr<Sink> paced(std::unique_ptr<Sink> sink, OutputFile& file);
  void wait_for(double time);

  /// Once this gives true, nothing is held back.
  std::function<bool()> is_cut_short;

 private:
  double factor_;
  double start_time_;
  std::optional<std::chrono::steady_clock::time_point> started_;  ///< at the first row
};

}  // namespace simrun::cli
