#pragma once

#include <exception>
#include <functional>
#include <string>
#include <vector>

#include "observe/sink.hpp"
#include "simrun/table.hpp"

namespace simrun::api {

/// The sink behind a simulation's table or event log. It keeps the columns, calls a function with each row, or both.
class TableRecorder final : public Sink {
 public:
  void begin(const std::vector<ColumnInfo>& given) override;
  void row(std::span<const double> cells) override;
  void label(std::size_t column, std::size_t index, std::string_view text) override;
  void end() override {}

  /// Null if nothing wants the rows.
  Sink* sink() { return keeps_rows || callback ? this : nullptr; }
  const OutputTable& table() const { return table_; }

  bool keeps_rows = false;
  std::function<void(const OutputRow&)> callback;
  /// What the callback threw. It is held here, because a solver cannot be unwound in the middle of a step and go on.
  std::exception_ptr thrown;

 private:
  OutputTable table_;
  std::vector<std::string> names_;
  std::vector<std::vector<std::string>> labels_;
  std::vector<double> values_;
  std::vector<std::string> text_;
};

}  // namespace simrun::api
