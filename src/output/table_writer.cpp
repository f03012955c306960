#include "output/table_writer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/text.hpp"
#include "scenario/json.hpp"

namespace simrun {
namespace {

/// Writes each row as its cells, each after a fixed piece of text.
class RowWriter : public Sink {
 public:
  void row(std::span<const double> cells) final {
    char* out = file_.reserve(longest_row_);
    if (!std::exchange(first_row_, false)) out = append(out, between_rows_);
    for (std::size_t k = 0; k < cells.size(); ++k) {
      const Cell& cell = cells_[k];
      out = append(out, cell.lead);
      if (!cell.labels.empty()) {
        out = append(out, cell.labels[static_cast<std::size_t>(cells[k])]);
      } else {
        out = std::isfinite(cells[k]) ? write_number(out, cells[k]) : append(out, no_value_);
      }
    }
    file_.wrote(append(out, row_end_));
  }

  void end() override {}

 protected:
  RowWriter(OutputFile& file, std::string between_rows, std::string row_end, std::string no_value)
      : file_(file),
        between_rows_(std::move(between_rows)),
        row_end_(std::move(row_end)),
        no_value_(std::move(no_value)) {}

  template <class Quote>
  void add_cell(std::string lead, const Heading& heading, const Quote& quoted) {
    Cell& cell = cells_.emplace_back(Cell{std::move(lead), {}});
    std::size_t longest = max_number_length;
    for (const std::string& label : heading.labels)
      longest = std::max(longest, cell.labels.emplace_back(quoted(label)).size());
    longest_row_ += cell.lead.size() + longest;
  }

  OutputFile& file_;

 private:
  struct Cell {
    std::string lead;
    std::vector<std::string> labels;
  };

  static char* append(char* out, const std::string& text) {
    if (text.size() == 1) *out = text.front();  // the usual case, without a call
    if (text.size() > 1) std::ranges::copy(text, out);
    return out + text.size();
  }

  std::string between_rows_;
  std::string row_end_;
  std::string no_value_;
  std::vector<Cell> cells_;
  std::size_t longest_row_ = between_rows_.size() + row_end_.size();
  bool first_row_ = true;
};

class SeparatedWriter final : public RowWriter {
 public:
  SeparatedWriter(OutputFile& file, char separator) : RowWriter(file, "", "\n", ""), separator_(1, separator) {}

  void begin(const std::vector<Heading>& headings) override {
    std::string header;
    for (const Heading& heading : headings) {
      const std::string lead = header.empty() ? "" : separator_;
      header += lead + as_cell(heading.name);
      add_cell(lead, heading, [&](const std::string& label) { return as_cell(label); });
    }
    file_.write(header + "\n");
  }

 private:
  /// Text that a spreadsheet would take for a formula gets an apostrophe.
  std::string as_cell(std::string text) const {
    if (text.find_first_of("=+-@\t\r") == 0) text.insert(0, "'");
    if (text.find_first_of(separator_ + "\"\r\n") == std::string::npos) return text;
    std::string quoted = "\"";
    for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
    return quoted + '"';
  }

  std::string separator_;
};

/// An object for each row: in one array, or one on each line.
class JsonWriter final : public RowWriter {
 public:
  JsonWriter(OutputFile& file, bool as_array)
      : RowWriter(file, as_array ? ",\n" : "", as_array ? "}" : "}\n", "null"), as_array_(as_array) {}

  void begin(const std::vector<Heading>& headings) override {
    for (const Heading& heading : headings)
      add_cell((&heading == headings.data() ? "{" : ",") + json_string(heading.name) + ":", heading, json_string);
    if (as_array_) file_.write("[\n");
  }

  void end() override {
    if (as_array_) file_.write("\n]\n");
  }

 private:
  bool as_array_;
};

class Preview final : public Sink {
 public:
  Preview(std::unique_ptr<Sink> whole, OutputFile& file) : whole_(std::move(whole)), file_(file) {}

  void begin(const std::vector<Heading>& headings) override { whole_->begin(headings); }

  void row(std::span<const double> cells) override {
    if (++count_ <= edge) return whole_->row(cells);
    held_[count_ % held_.size()].assign(cells.begin(), cells.end());
  }

  void end() override {
    const bool cut = count_ > edge + held_.size();
    if (cut)
      file_.write(
          fmt::format("... {} more rows; '-o -' shows them all, and '-o FILE' saves them ...\n", count_ - 2 * edge));
    for (std::size_t i = cut ? count_ - edge : edge; i < count_; ++i) whole_->row(held_[(i + 1) % held_.size()]);
    whole_->end();
  }

 private:
  static constexpr std::size_t edge = 8;

  std::unique_ptr<Sink> whole_;
  OutputFile& file_;
  std::size_t count_ = 0;
  std::vector<std::vector<double>> held_ = std::vector<std::vector<double>>(4 * edge);
};

template <class Writer, auto option>
std::unique_ptr<Sink> make(OutputFile& file) {
  return std::make_unique<Writer>(file, option);
}

}  // namespace

const std::vector<TableFormat>& table_formats() {
  static const std::vector<TableFormat> formats{
      {"csv", {".csv"}, make<SeparatedWriter, ','>},
      {"tsv", {".tsv", ".tab"}, make<SeparatedWriter, '\t'>},
      {"json", {".json"}, make<JsonWriter, true>},
      {"jsonl", {".jsonl", ".ndjson"}, make<JsonWriter, false>},
  };
  return formats;
}

const TableFormat& table_format(const std::string& name, const std::string& path) {
  const auto is_its_extension = [&](const std::string& extension) { return lowercase(path).ends_with(extension); };
  for (const TableFormat& format : table_formats()) {
    if (name.empty() ? std::ranges::any_of(format.extensions, is_its_extension) : format.name == lowercase(name))
      return format;
  }
  return table_formats().front();
}

std::unique_ptr<Sink> make_preview(std::unique_ptr<Sink> whole, OutputFile& file) {
  return std::make_unique<Preview>(std::move(whole), file);
}

}  // namespace simrun
