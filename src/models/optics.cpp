#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/text.hpp"
#include "models/ray_diagram.hpp"
#include "models/ray_tracing.hpp"
#include "sim/graph/graph_model_builder.hpp"

namespace simrun::models {
namespace {

using Kind = OpticalElement::Kind;

/// The ray's number, then x and y of the start and of the end.
using Segment = std::array<double, 5>;

struct Trace {
  std::vector<Segment> segments;
  std::optional<Image> image;
  std::vector<Warning> warnings;
};

class SegmentList final : public DiscreteProcess {
 public:
  SegmentList(const Trace& trace, const ProcessSetup& setup) : DiscreteProcess(setup), segments_(trace.segments) {
    std::ranges::copy(segments_.front(), state_.begin());
  }

 private:
  bool is_done() override { return n_ + 1 >= static_cast<double>(segments_.size()); }
  void find_next(std::vector<double>& next) override {
    std::ranges::copy(segments_[static_cast<std::size_t>(n_) + 1], next.begin());
  }

  const std::vector<Segment>& segments_;
};

/// Each ray meets the elements in their listed order. Its last segment is drawn as far as a real image, or else as long
/// as the scene is wide.
Trace trace_rays(Point source, const std::vector<double>& angles, const std::vector<OpticalElement>& elements) {
  Trace trace;
  std::vector<std::vector<Ray>> paths;
  std::vector<Ray> leaving;
  std::vector<std::string> misses;
  for (const double angle : angles) {
    std::vector<Ray>& path = paths.emplace_back(1, Ray{source, {elementary().cos(angle), elementary().sin(angle)}});
    for (const OpticalElement& element : elements) {
      const auto next = element.deflect(path.back());
      if (!next) break;
      path.push_back(*next);
    }
    if (path.size() > elements.size()) leaving.push_back(path.back());
    if (path.size() <= elements.size())
      misses.push_back(fmt::format("rays[{}] misses elements[{}]", paths.size() - 1, path.size() - 1));
  }
  trace.image = misses.empty() ? meeting_point(leaving) : std::nullopt;
  if (!misses.empty())
    trace.warnings.push_back({"ray_missed", listed(misses) + ", so no image is given; aim the rays at the elements"});
  if (misses.empty() && !trace.image)
    trace.warnings.push_back({"no_image", "the rays leave parallel, or there is only one, so they meet nowhere"});

  double scene = 0;
  for (const OpticalElement& element : elements) scene = std::max(scene, length(element.point - source));
  for (std::size_t r = 0; r < paths.size(); ++r) {
    for (std::size_t k = 0; k < paths[r].size(); ++k) {
      const Ray& ray = paths[r][k];
      const double reach = trace.image && !trace.image->is_virtual ? length(trace.image->point - ray.origin) : scene;
      const Point end = k + 1 < paths[r].size() ? paths[r][k + 1].origin : ray.origin + reach * ray.direction;
      trace.segments.push_back({static_cast<double>(r), ray.origin.x, ray.origin.y, end.x, end.y});
    }
  }
  return trace;
}

/// The points that each ray passes.
std::vector<std::vector<Point>> corners_of(const std::vector<Segment>& segments) {
  std::vector<std::vector<Point>> rays;
  for (const auto& [ray, x0, y0, x1, y1] : segments) {
    if (ray == static_cast<double>(rays.size())) rays.emplace_back(1, Point{x0, y0});
    rays.back().push_back({x1, y1});
  }
  return rays;
}

Point read_point(BuildContext& reader, const ConfigNode& entry) {
  const Exprs values = reader.vector(entry);
  return {values[0].specialize(), values[1].specialize()};
}

OpticalElement read_element(BuildContext& reader, const ConfigNode& entry) {
  const std::string& type = entry.form().name;
  OpticalElement element{Kind::plane_mirror, read_point(reader, entry["point"]), read_point(reader, entry["normal"])};
  if (!(length(element.normal) > 0)) entry["normal"].fail("has no direction; give one such as [1, 0]");
  element.normal = (1 / length(element.normal)) * element.normal;
  element.aperture = reader.number_or(entry["aperture"], infinity);
  if (type == "plane_mirror") return element;

  element.kind = type == "thin_lens" ? Kind::thin_lens : Kind::spherical_mirror;
  if (element.kind == Kind::spherical_mirror && entry["radius"].given() == entry["focal_length"].given())
    entry.fail("needs either 'radius' or 'focal_length'");
  const ConfigNode size = entry["radius"] ? entry["radius"] : entry["focal_length"];
  element.power = (entry["radius"] ? 2 : 1) / reader.number(size);
  if (!std::isfinite(element.power)) size.fail("must not be 0");
  return element;
}

std::unique_ptr<Model> read_optics(BuildContext& reader, const ConfigNode& scenario) {
  const ConfigNode section = scenario["model"];
  GraphModelBuilder model(reader, scenario, GraphModelBuilder::Time::discrete);
  Point source{};
  std::vector<double> angles;
  std::vector<OpticalElement> elements;
  reader.diagnostics.attempt([&] { source = read_point(reader, section["source"]); });
  for (const ConfigNode& ray : section["rays"].items()) angles.push_back(reader.value_or_nan(ray).specialize());
  for (const ConfigNode& entry : section["elements"].items())
    reader.diagnostics.attempt([&] { elements.push_back(read_element(reader, entry)); });
  const auto trace = std::make_shared<const Trace>(trace_rays(source, angles, elements));

  const Expr zero = reader.graph().constant(0);
  model.add_column("ray", {model.system.add_state("ray", zero)});
  for (const char* name : {"x0", "y0", "x1", "y1"})
    model.add_column(name, with_dimension(model.system.add_state(name, zero), dimensions::length));
  model.end_default_columns();
  for (const char* name : {"image.x", "image.y", "image.spread"}) model.add_result(name, dimensions::length);
  model.add_result("image.virtual", dimensions::none);
  model.process = [trace](const ProcessSetup& setup) { return std::make_unique<SegmentList>(*trace, setup); };
  model.finalize = [trace](FinalizeContext& ending) {
    std::ranges::copy(trace->warnings, std::back_inserter(ending.report.warnings));
    if (const auto& image = trace->image) {
      ending["image.x"] = image->point.x;
      ending["image.y"] = image->point.y;
      ending["image.spread"] = image->spread;
      ending["image.virtual"] = image->is_virtual ? 1 : 0;
    }
  };
  model.declare_figures = [trace, elements](plot::FigureSet& figure_set) {
    if (!trace->segments.empty()) draw_ray_diagram(corners_of(trace->segments), elements, trace->image, figure_set);
  };
  return model.build();
}

FieldSchemas optics_keys() {
  const FieldSchemas placement{
      field::vector("point", dimensions::length, 2, 2, "The element's centre, on its axis.").required(),
      field::vector("normal", std::nullopt, 2, 2, "The direction of its axis. A curved mirror faces this way.")
          .required(),
      field::value("aperture", dimensions::length, "Its width. By default it has no edge.").positive(),
  };
  const FieldSchema focal_length =
      field::value("focal_length", dimensions::length, "Positive if it gathers rays, negative if it spreads them.");
  const FieldSchema radius =
      field::value("radius", dimensions::length, "Of the curvature, twice the focal length: positive if concave.");
  FieldSchemas types{
      field::object("plane_mirror", placement, "A flat mirror."),
      field::object("spherical_mirror", placement + FieldSchemas{radius, focal_length},
                    "A mirror that is an arc of a circle, traced exactly."),
      field::object("thin_lens", placement + FieldSchemas{FieldSchema(focal_length).required()}, "An ideal thin lens."),
  };
  return {
      field::vector("source", dimensions::length, 2, 2, "Where the rays start.")
          .required()
          .with_sample(R"(["-30 cm", "2 cm"])"),
      field::list("rays", field::angle("", ""), "The angle of each ray, anticlockwise from +x.")
          .between(1)
          .required()
          .with_sample(R"(["-5 deg", "0 deg", "5 deg"])"),
      field::list("elements", field::tagged("", "type", std::move(types), ""),
                  "In the order in which the rays meet them.")
          .between(1)
          .required()
          .with_sample(R"([{"type": "thin_lens", "point": [0, 0], "normal": [1, 0], "focal_length": "10 cm"}])"),
  };
}

}  // namespace

ModelType optics_model() {
  return {field::object("optics", optics_keys,
                        "Rays in a plane, through mirrors and thin lenses, and the image that they form."),
          read_optics};
}

}  // namespace simrun::models
