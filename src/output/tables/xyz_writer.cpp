#include "output/tables/xyz_writer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <functional>

#include "core/text.hpp"
#include "observe/element_range.hpp"
#include "output/tables/named_columns.hpp"

namespace simrun::output {
namespace {

using Axes = std::array<std::optional<std::size_t>, 3>;

Axes axes_named(const std::vector<ColumnInfo>& headings, const std::string& prefix) {
  return {column_named(headings, prefix + "x"), column_named(headings, prefix + "y"),
          column_named(headings, prefix + "z")};
}

/// The format has no way to quote.
std::string as_word(std::string_view text) {
  std::string word(text.empty() ? "_" : text);
  std::ranges::replace_if(word, [](unsigned char c) { return c < 0x80 && std::isalnum(c) == 0; }, '_');
  return word;
}

/// Nothing unless every axis of the table has an extent. One that the table lacks is a slab round 0.
std::string cell_text(const std::vector<ColumnInfo>& headings, const Axes& position) {
  std::array<Extent, 3> sides{};
  for (std::size_t k = 0; k < sides.size(); ++k) {
    const std::optional<std::size_t> column = position[k];
    const std::optional<Extent> extent = column ? headings[*column].extent : Extent{-0.5, 0.5};
    if (!extent) return "";
    sides[k] = *extent;
  }
  const auto length = [&](std::size_t k) { return sides[k].max - sides[k].min; };
  const auto wraps = [&](std::size_t k) { return sides[k].is_periodic ? 'T' : 'F'; };
  return fmt::format(R"(Lattice="{} 0 0 0 {} 0 0 0 {}" Origin="{} {} {}" pbc="{} {} {}" )", length(0), length(1),
                     length(2), sides[0].min, sides[1].min, sides[2].min, wraps(0), wraps(1), wraps(2));
}

class XyzWriter final : public Sink {
 public:
  explicit XyzWriter(OutputFile& file) : file_(file) {}

  void begin(const std::vector<ColumnInfo>& given) override {
    const std::vector<ColumnInfo> headings = with_each_element(given);
    required_column(headings, "x", "XYZ");
    time_ = required_column(headings, "t", "XYZ");
    identity_ = column_named(headings, "id");
    const Axes position = axes_named(headings, "");
    const Axes velocity = axes_named(headings, "v");
    comment_ = cell_text(headings, position) + "Properties=species:S:1:pos:R:3";
    order_.assign(position.begin(), position.end());
    if (velocity != Axes{}) {
      comment_ += ":velo:R:3";
      order_.insert(order_.end(), velocity.begin(), velocity.end());
    }
    labels_.resize(headings.size());
    for (std::size_t k = 0; k < headings.size(); ++k) {
      if (k == time_ || std::ranges::count(order_, std::optional(k)) > 0) continue;
      order_.emplace_back(k);
      for (const std::string& text : headings[k].labels) labels_[k].push_back(as_word(text));
      const char number_type = k == identity_ ? 'I' : 'R';
      comment_ += fmt::format(":{}:{}:1", as_word(without_unit(headings[k])), labels_[k].empty() ? number_type : 'S');
    }
    mass_ = column_named(headings, "mass");
    if (identity_) mass_of_ = headings[*identity_].mass_of;
    if (!mass_ && !mass_of_) return;
    comment_ += ":masses:R:1";
    if (velocity == Axes{}) return;
    comment_ += ":momenta:R:3";
    velocity_.assign(velocity.begin(), velocity.end());
  }

  void label(std::size_t column, std::size_t index, std::string_view text) override {
    if (index >= labels_[column].size()) labels_[column].resize(index + 1, "_");
    labels_[column][index] = as_word(text);
  }

  /// The rows before and after an event share a time, and are told apart by the first body's coming round again.
  void row(std::span<const double> cells) override {
    if (cells[time_] != frame_time_ || (identity_ && cells[*identity_] == first_identity_)) write_frame();
    if (count_++ == 0) {
      frame_time_ = cells[time_];
      first_identity_ = identity_ ? cells[*identity_] : 0;
    }
    frame_ += 'X';
    for (const std::optional<std::size_t>& column : order_) {
      frame_ += ' ';
      column ? append(cells[*column], labels_[*column]) : append(0, {});
    }
    if (mass_ || mass_of_) append_inertia(cells);
    frame_ += '\n';
  }

  void end() override { write_frame(); }

 private:
  /// ASE takes masses and velocities from no other columns than these.
  void append_inertia(std::span<const double> cells) {
    const double mass = mass_ ? cells[*mass_] : mass_of_(static_cast<std::size_t>(cells[identity_.value_or(0)]));
    frame_ += ' ';
    append(mass, {});
    for (const std::optional<std::size_t>& column : velocity_) {
      frame_ += ' ';
      append(column ? mass * cells[*column] : 0, {});
    }
  }

  void append(double value, const std::vector<std::string>& labels) {
    if (!std::isfinite(value)) {
      frame_ += "nan";
    } else if (labels.empty()) {
      std::array<char, max_number_length> digits{};
      frame_.append(digits.data(), write_number(digits.data(), value));
    } else {
      frame_ += labels[static_cast<std::size_t>(value)];
    }
  }

  /// In one piece, so that an interruption cannot leave half a frame.
  void write_frame() {
    if (count_ == 0) return;
    const std::string head = fmt::format("{}\n{} Time={}\n", count_, comment_, exact_text(frame_time_));
    char* const out = file_.reserve(head.size() + frame_.size());
    file_.wrote(std::ranges::copy(frame_, std::ranges::copy(head, out).out).out);
    frame_.clear();
    count_ = 0;
  }

  OutputFile& file_;
  std::size_t time_ = 0;
  std::optional<std::size_t> identity_;
  std::optional<std::size_t> mass_;
  std::function<double(std::size_t)> mass_of_;
  std::vector<std::optional<std::size_t>> velocity_;  ///< empty if no momenta are written
  std::vector<std::optional<std::size_t>> order_;     ///< nothing for an axis that is written as 0
  std::vector<std::vector<std::string>> labels_;
  std::string comment_;
  std::string frame_;
  std::size_t count_ = 0;
  double frame_time_ = 0;
  double first_identity_ = 0;
};

}  // namespace

std::unique_ptr<Sink> make_xyz_writer(OutputFile& file) { return std::make_unique<XyzWriter>(file); }

}  // namespace simrun::output
