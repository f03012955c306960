#include "cli/real_time_throttle.hpp"

#include <algorithm>
#include <cmath>
#include <thread>

#include "core/units/units.hpp"

namespace simrun::cli {
namespace {

/// The unit of a heading such as "t [min]".
Unit unit_of(const std::string& heading) {
  const std::size_t bracket = heading.find('[');
  return bracket == std::string::npos ? Unit{} : parse_unit(heading.substr(bracket + 1, heading.size() - bracket - 2));
}

class PacedSink final : public Sink {
 public:
  PacedSink(RealTimeThrottle& throttle, std::unique_ptr<Sink> sink, OutputFile& file)
      : throttle_(throttle), sink_(std::move(sink)), file_(file) {}

  void begin(const std::vector<ColumnInfo>& headings) override {
    if (!headings.empty()) time_unit_ = unit_of(headings.front().name);
    sink_->begin(headings);
    file_.flush();
    file_.publish();
  }
  void row(std::span<const double> cells) override {
    throttle_.wait_for(time_unit_.to_si(cells.front()));
    sink_->row(cells);
    file_.flush();
    if (file_.on_flush) file_.on_flush();
  }
  void label(std::size_t column, std::size_t index, std::string_view text) override {
    sink_->label(column, index, text);
  }
  void end() override { sink_->end(); }

 private:
  RealTimeThrottle& throttle_;
  std::unique_ptr<Sink> sink_;
  OutputFile& file_;
  Unit time_unit_;
};

}  // namespace

RealTimeThrottle::RealTimeThrottle(double factor, const OutputSchema& schema)
    : factor_(factor), start_time_(schema.span.start) {
  const std::string first = schema.table.empty() ? "" : schema.table.front().name;
  const std::string name = first.substr(0, first.find(" ["));
  if (name != "t" && name != "n")
    throw Error(Error::Kind::invalid_input,
                "--pace needs a table whose rows follow the time, but this study has a row for each member");
}

std::unique_ptr<Sink> RealTimeThrottle::paced(std::unique_ptr<Sink> sink, OutputFile& file) {
  return std::make_unique<PacedSink>(*this, std::move(sink), file);
}

void RealTimeThrottle::wait_for(double time) {
  using Seconds = std::chrono::duration<double>;
  if (!started_) started_ = std::chrono::steady_clock::now();
  const auto started = *started_;
  const Seconds due(std::abs(time - start_time_) / factor_);
  while (!(is_cut_short && is_cut_short())) {
    const Seconds left = due - (std::chrono::steady_clock::now() - started);
    if (!(left.count() > 0)) return;
    std::this_thread::sleep_for(std::min(left, Seconds(0.05)));
  }
}

}  // namespace simrun::cli
