#include <fmt/core.h>

#include <algorithm>
#include <pugixml.hpp>

#include "core/text.hpp"
#include "models/actors/routes/map_files.hpp"
#include "scenario/tables/iso_time.hpp"

namespace simrun::models::actors {
namespace {

/// Without the prefix of its namespace.
std::string_view tag_of(const pugi::xml_node& node) {
  const std::string_view name = node.name();
  return name.substr(name.find(':') + 1);
}

std::string_view text_of_child(const pugi::xml_node& node, std::string_view tag) {
  return trimmed(node.find_child([&](const pugi::xml_node& child) { return tag_of(child) == tag; }).child_value());
}

class GpxParser {
 public:
  GpxParser(const std::string& text, const std::string& file)
      : text_(text), location_{std::make_shared<const std::string>(file), 1} {}

  std::vector<MapTrack> parse() {
    pugi::xml_document document;
    const pugi::xml_parse_result result =
        document.load_buffer(text_.data(), text_.size(), pugi::parse_default, pugi::encoding_utf8);
    if (!result) {
      go_to(result.offset);
      fail("this is not well-formed XML: " + lowercase(result.description()));
    }
    const pugi::xml_node root = document.document_element();
    if (tag_of(root) != "gpx")
      fail("this is XML of the kind " + quote(tag_of(root)) + "; save it as GPX, GeoJSON or CSV");
    std::vector<MapTrack> tracks;
    for (const pugi::xml_node& node : root) {
      const std::string name(text_of_child(node, "name"));
      if (tag_of(node) == "wpt") add_point(node, tracks.emplace_back(MapTrack{name, MapTrack::Kind::one_mark}));
      if (tag_of(node) == "rte")
        add_points(node, "rtept", tracks.emplace_back(MapTrack{name, MapTrack::Kind::planned}));
      if (tag_of(node) != "trk") continue;
      tracks.push_back({name, MapTrack::Kind::recorded});
      for (const pugi::xml_node& segment : node) add_points(segment, "trkpt", tracks.back());
    }
    return tracks;
  }

 private:
  /// Goes only forward.
  void go_to(std::ptrdiff_t offset) {
    offset = std::clamp(offset, offset_, std::ssize(text_));
    location_.line += static_cast<int>(std::count(text_.begin() + offset_, text_.begin() + offset, '\n'));
    offset_ = offset;
  }

  [[noreturn]] void fail(const std::string& message) const { throw InputError(Diagnostic{location_, "", message}); }

  double number(std::string_view text, std::string_view what) const {
    if (text.empty()) fail(fmt::format("this point has no {}", what));
    const auto value = parse_number(text);
    if (!value) fail(fmt::format("{} is {}, where a number with a decimal point should be", what, quote(text)));
    return *value;
  }

  void add_points(const pugi::xml_node& parent, std::string_view tag, MapTrack& track) {
    for (const pugi::xml_node& node : parent) {
      if (tag_of(node) == tag) add_point(node, track);
    }
  }

  void add_point(const pugi::xml_node& node, MapTrack& track) {
    go_to(node.offset_debug());
    const std::string_view height = text_of_child(node, "ele");
    track.points.positions.push_back({number(trimmed(node.attribute("lat").value()), "lat"),
                                      number(trimmed(node.attribute("lon").value()), "lon"),
                                      height.empty() ? not_a_number : number(height, "ele")});
    track.points.locations.push_back(location_);
    const std::string_view written = text_of_child(node, "time");
    const auto time = written.empty() ? not_a_number : parse_iso_time(written);
    if (!time) fail("the time " + quote(written) + " is not of the form 2024-05-01T14:30:00Z");
    track.points.times.push_back(*time);
    track.points.are_dated = true;
  }

  const std::string& text_;
  std::ptrdiff_t offset_ = 0;
  Location location_;
};

}  // namespace

std::vector<MapTrack> parse_gpx(const std::string& text, const std::string& file) {
  return GpxParser(text, file).parse();
}

}  // namespace simrun::models::actors
