#include "output/tables/table_writer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/text.hpp"
#include "observe/element_range.hpp"
#include "output/tables/track_writers.hpp"
#include "output/tables/xyz_writer.hpp"
#include "scenario/json/json.hpp"

namespace simrun::output {
namespace {

/// Writes each row as its cells, each after a fixed piece of text.
class RowWriter : public Sink {
 public:
  void row(std::span<const double> cells) final {
    if (has_ranges_) return wide_row(cells);
    char* out = file_.reserve(longest_row_);
    if (!std::exchange(first_row_, false)) out = append(out, between_rows_);
    for (const Cell* cell = cells_.data(); const double value : cells) {
      out = append_value(append(out, cell->lead), *cell, value);
      ++cell;
    }
    file_.wrote(append(out, row_end_));
  }

  void label(std::size_t column, std::size_t index, std::string_view text) final {
    Cell& cell = cells_[column];
    if (index >= cell.labels.size()) cell.labels.resize(index + 1, no_value_);
    cell.labels[index] = as_cell(text);
    const std::size_t longest = std::max(cell.longest, cell.labels[index].size());
    longest_row_ += longest - std::exchange(cell.longest, longest);
  }

  void end() override {}

 protected:
  RowWriter(OutputFile& file, std::string between_rows, std::string row_end, std::string no_value)
      : file_(file),
        between_rows_(std::move(between_rows)),
        row_end_(std::move(row_end)),
        no_value_(std::move(no_value)) {}

  virtual std::string as_cell(std::string_view text) const = 0;

  void add_cell(std::string lead, const ColumnInfo& heading, bool shows_infinity = false) {
    longest_row_ += lead.size() + max_number_length;
    cells_.push_back({std::move(lead), shows_infinity, heading.elements});
    has_ranges_ = has_ranges_ || heading.elements;
    for (std::size_t i = 0; i < heading.labels.size(); ++i) label(cells_.size() - 1, i, heading.labels[i]);
  }

  /// Spells `text` for each element, if it has the array's name in it.
  static std::optional<ElementSpeller> speller_of(std::string_view text, const ElementRange& range) {
    const std::size_t start = text.find(range.array);
    if (start == std::string_view::npos) return std::nullopt;
    const std::size_t end = start + range.array.size();
    return ElementSpeller(text.substr(0, end), range.box, text.substr(end));
  }

  OutputFile& file_;

 private:
  struct Cell {
    std::string lead;
    bool shows_infinity = false;
    std::shared_ptr<const ElementRange> elements{};
    std::vector<std::string> labels{};
    std::size_t longest = max_number_length;
  };

  static char* append(char* out, const std::string& text) {
    if (text.size() > 1) [[unlikely]]
      return std::ranges::copy(text, out).out;
    *out = text[0];  // the usual case, without a call; a row has room for the terminator of an empty text
    return out + text.size();
  }

  char* append_value(char* out, const Cell& cell, double value) const {
    return cell.labels.empty() && std::isfinite(value) ? write_number(out, value) : append_text(out, cell, value);
  }

  [[gnu::noinline]] char* append_text(char* out, const Cell& cell, double value) const {
    if (std::isfinite(value)) return append(out, cell.labels[static_cast<std::size_t>(value)]);
    return append(out, cell.shows_infinity && std::isinf(value) ? exact_text(value) : no_value_);
  }

  /// A row with whole arrays may be far longer than the file's buffer. The run can be stopped only before it.
  void wide_row(std::span<const double> cells) {
    if (file_.on_flush) file_.on_flush();
    auto on_flush = std::exchange(file_.on_flush, nullptr);
    if (!std::exchange(first_row_, false)) file_.write(between_rows_);
    for (const Cell& cell : cells_) {
      const std::size_t count = cell.elements ? cell.elements->size() : 1;
      std::optional<ElementSpeller> leads = cell.elements ? speller_of(cell.lead, *cell.elements) : std::nullopt;
      for (const double value : cells.first(count)) {
        const std::string_view lead = leads ? leads->next() : cell.lead;
        char* const out = file_.reserve(lead.size() + cell.longest);
        file_.wrote(append_value(std::ranges::copy(lead, out).out, cell, value));
      }
      cells = cells.subspan(count);
    }
    file_.write(row_end_);
    file_.on_flush = std::move(on_flush);
  }

  std::string between_rows_;
  std::string row_end_;
  std::string no_value_;
  std::vector<Cell> cells_;
  std::size_t longest_row_ = between_rows_.size() + row_end_.size() + 1;
  bool first_row_ = true;
  bool has_ranges_ = false;
};

bool starts_formula(std::string_view text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \"")));
  const auto signs = {"=", "+", "-", "@", "\t", "\r", "＝", "＋", "－", "＠"};
  return std::ranges::any_of(signs, [&](const char* sign) { return text.starts_with(sign); });
}

/// Puts an apostrophe before whatever a spreadsheet could take for a formula. One that expects another separator than
/// the file's starts cells in the middle of the text, so those places are guarded too.
std::string without_formulas(std::string_view text) {
  if (parse_number(text)) return std::string(text);
  std::string safe;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool may_start_cell = i == 0 || std::string_view(",;\t\r\n").find(text[i - 1]) != std::string_view::npos;
    if (may_start_cell && (i == 0 || text[i] != ' ') && starts_formula(text.substr(i))) safe += '\'';
    safe += text[i];
  }
  return safe;
}

class SeparatedWriter final : public RowWriter {
 public:
  SeparatedWriter(OutputFile& file, char separator) : RowWriter(file, "", "\n", ""), separator_(1, separator) {}

  void begin(const std::vector<ColumnInfo>& headings) override {
    for (const ColumnInfo& heading : headings) {
      const std::string lead = &heading == headings.data() ? "" : separator_;
      const std::string text = lead + as_cell(heading.name);
      std::optional<ElementSpeller> names = heading.elements ? speller_of(text, *heading.elements) : std::nullopt;
      for (std::size_t k = cell_count(heading); k > 0; --k) file_.write(names ? names->next() : text);
      const auto& extent = heading.extent;
      add_cell(lead, heading, extent && std::isinf(extent->max));
    }
    file_.write("\n");
  }

 private:
  std::string as_cell(std::string_view given) const override {
    std::string text = without_formulas(given);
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

  void begin(const std::vector<ColumnInfo>& headings) override {
    for (const ColumnInfo& heading : headings)
      add_cell((&heading == headings.data() ? "{" : ",") + json_string(heading.name) + ":", heading);
    if (as_array_) file_.write("[\n");
  }

  void end() override {
    if (as_array_) file_.write("\n]\n");
  }

 private:
  std::string as_cell(std::string_view text) const override { return json_string(text); }

  bool as_array_;
};

class Preview final : public Sink {
 public:
  Preview(std::unique_ptr<Sink> whole, OutputFile& file) : whole_(std::move(whole)), file_(file) {}

  void begin(const std::vector<ColumnInfo>& headings) override { whole_->begin(headings); }

  void row(std::span<const double> cells) override {
    if (++count_ <= edge) return whole_->row(cells);
    BufferedRow& buffered = buffered_[count_ % buffered_.size()];
    pass_on(buffered.labels);
    buffered.labels.swap(new_labels_);
    buffered.cells.assign(cells.begin(), cells.end());
  }

  void label(std::size_t column, std::size_t index, std::string_view text) override {
    if (count_ < edge) return whole_->label(column, index, text);
    new_labels_.push_back({column, index, std::string(text)});
  }

  void end() override {
    const bool cut = count_ > edge + buffered_.size();
    if (cut)
      file_.write(
          fmt::format("... {} more rows; '-o -' shows them all, and '-o FILE' saves them ...\n", count_ - 2 * edge));
    for (std::size_t i = cut ? count_ - buffered_.size() : edge; i < count_; ++i) {
      BufferedRow& buffered = buffered_[(i + 1) % buffered_.size()];
      pass_on(buffered.labels);
      if (!cut || i >= count_ - edge) whole_->row(buffered.cells);
    }
    whole_->end();
  }

 private:
  static constexpr std::size_t edge = 8;

  struct Label {
    std::size_t column;
    std::size_t index;
    std::string text;
  };

  struct BufferedRow {
    std::vector<Label> labels;  ///< set just before it
    std::vector<double> cells;
  };

  void pass_on(std::vector<Label>& labels) {
    for (const Label& each : labels) whole_->label(each.column, each.index, each.text);
    labels.clear();
  }

  std::unique_ptr<Sink> whole_;
  OutputFile& file_;
  std::size_t count_ = 0;
  std::vector<BufferedRow> buffered_ = std::vector<BufferedRow>(4 * edge);
  std::vector<Label> new_labels_;
};

template <class Writer, auto option>
std::unique_ptr<Sink> make(OutputFile& file) {
  return std::make_unique<Writer>(file, option);
}

}  // namespace

const std::vector<TableFormat>& table_formats() {
  static const std::vector<TableFormat> formats{
      {"csv", {".csv"}, make<SeparatedWriter, ','>},  {"tsv", {".tsv", ".tab"}, make<SeparatedWriter, '\t'>},
      {"json", {".json"}, make<JsonWriter, true>},    {"jsonl", {".jsonl", ".ndjson"}, make<JsonWriter, false>},
      {"geojson", {".geojson"}, make_geojson_writer}, {"gpx", {".gpx"}, make_gpx_writer},
      {"xyz", {".xyz", ".extxyz"}, make_xyz_writer},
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

}  // namespace simrun::output
