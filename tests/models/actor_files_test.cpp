#include "models/actor_scenes.hpp"
#include "output/tables/table_writer.hpp"
#include "support/messages.hpp"
#include "support/temp_folder.hpp"

namespace simrun::tests {
namespace {

class ActorFiles : public testing::Test {
 protected:
  std::string actor(const std::string& name, const std::string& text, const std::string& more = "") {
    folder.write(name, text);
    return fmt::format(R"({{"name": "{}", "file": "{}", "step": 1e6, {}}},)", name.substr(0, 1), folder.path(name),
                       more);
  }

  static std::string gpx(const std::string& inner) { return "<?xml version='1.0'?>\n<gpx>\n" + inner + "</gpx>"; }

  static std::string fix(double lon, const std::string& time) {
    return fmt::format("<trkpt lat='1' lon='{}'><ele>7</ele><time>{}</time></trkpt>\n", lon, time);
  }

  static std::string track(const std::string& fixes) { return "<trk><trkseg>" + fixes + "</trkseg></trk>"; }

  TempFolder folder;
};

TEST_F(ActorFiles, EveryFormatGivesTheSameRun) {
  const Outcome plain =
      run(globe(R"({"name": "a", "waypoints": [[1, 2, 7], [1, 2.1, 7]], "times": [0, 90.5], "step": 1e6})"));
  for (const std::string& text : {
           gpx("<wpt lat='9' lon='9'/><trk><trkseg>" + fix(2, "2024-02-29T23:59:00Z") + "</trkseg><trkseg>" +
               fix(2.1, "2024-03-01T02:00:30.5+02:00") + "</trkseg></trk>"),
           std::string(
               "\xEF\xBB\xBF<g:gpx xmlns:g='x'><g:rte><g:rtept lat=' 1 ' lon='2'><g:time>2024-01-01T00:00:00Z</g:time>"
               "</g:rtept>\r\n<g:rtept lat='1' lon='2.1'><g:ele>7</g:ele><g:time>2024-01-01T00:01:30.5Z</g:time>"
               "</g:rtept></g:rte></g:gpx>"),
           std::string(
               R"({"type": "Feature", "properties": {"coordTimes": ["2024-01-01T00:00:00Z", "2024-01-01T00:01:30.5Z"]},
                           "geometry": {"type": "LineString", "coordinates": [[2, 1, 7], [2.1, 1, 7]]}})"),
           std::string("Longitude [deg];Latitude;alt [cm];time\n2;1;700;0\n2,1;1;700;90,5\n"),
           std::string("timestamp,lat,lng,ele,note\n1700000000,1,2,7,home\n1700000090.5,1,2.1,,\n"),
           std::string("time,lat,lon,alt\n2024-01-01 10:00:00,1,2,7\n2024-01-01 10:01:30.5,1,2.1,7\n"),
       })
    EXPECT_EQ(run(globe(actor("a.txt", text))).table.rows, plain.table.rows) << text;
}

TEST_F(ActorFiles, RecordingsKeepInStepUnlessGivenAStartOrASpeed) {
  const std::string early = actor("a.gpx", gpx(track(fix(0, "2024-01-01T10:00:00Z") + fix(1, "2024-01-01T10:01:00Z"))));
  const std::string late =
      gpx(track(fix(0, "2024-01-01T10:00:20Z") + fix(0.5, "2024-01-01T10:00:20Z") + fix(0, "2024-01-01T10:02:00Z")));
  const Outcome both = run(globe(early + actor("b.gpx", late)));
  EXPECT_EQ(both["b.finish_time"], 120);
  EXPECT_THAT(both.warning_codes(), ElementsAre("repeated_time"));
  EXPECT_EQ(run(globe(early + actor("b.gpx", late, R"("start": 1)")))["b.finish_time"], 101);
  const Outcome paced = run(globe(actor("b.gpx", late, R"("speed": 5)")));
  EXPECT_DOUBLE_EQ(paced["finish_time"], paced["b.distance"] / 5);
}

TEST_F(ActorFiles, FaultsNameTheFileAndTheLine) {
  const auto of = [&](const std::string& text, const std::string& more = "") {
    return refusal(globe(actor("a.dat", text, more)));
  };
  const std::string first = fix(0, "2024-01-01T10:00:00Z");
  EXPECT_THAT(of(gpx(track(first + fix(1, "2024-01-01T09:00:00Z")))),
              AllOf(HasSubstr("a.dat:4: actor 'a', waypoint 1"), HasSubstr("backward")));
  EXPECT_THAT(of(gpx(track(first + fix(1, "")))), HasSubstr("has no time"));
  EXPECT_THAT(of(gpx(track(fix(0, "noon")))), HasSubstr("a.dat:3: the time 'noon'"));
  EXPECT_THAT(of(gpx("<trk>\n")), HasSubstr("not well-formed"));
  EXPECT_THAT(of("<kml/>"), HasSubstr("save it as GPX"));
  EXPECT_THAT(of(gpx(track(first) + track(first))), HasSubstr("has 2 tracks"));
  EXPECT_EQ(of(gpx(track(first) + track(first)), R"("track": "1")"), "accepted");
  EXPECT_THAT(of(R"({"type": "Point", "coordinates": [37, -122]})"), HasSubstr("swapped"));
  EXPECT_THAT(of(R"({"type": "LineString", "coordinates": [[1, 2], ["3", 4]]})"), HasSubstr("expected the numbers"));
  EXPECT_THAT(of("lat,lon\n0,0\n95,0\n"), HasSubstr("a.dat:3"));
  EXPECT_THAT(of("\n"), HasSubstr("is empty"));
}

TEST_F(ActorFiles, APolygonMayHaveHoles) {
  const auto fenced = [&](const std::string& rings) {
    folder.write("zone.geojson",
                 "// a comment\n"
                 R"({"type": "Polygon", "coordinates": [)" +
                     rings + "]}");
    return globe(
        R"({"name": "a", "waypoints": [[0, 0], [0, 10]], "times": [0, 10]})",
        fmt::format(R"({{"name": "it", "type": "inside", "actor": "a", "file": "{}"}})", folder.path("zone.geojson")));
  };
  const std::string ring = "[[2, -1], [5, -1], [5, 1], [2, 1], [2, -1]]";
  EXPECT_NEAR(run(fenced(ring))["it.duration"], 3, 1e-9);
  const Outcome holed = run(fenced(ring + ", [[3, -0.5], [3.5, -0.5], [3.5, 0.5], [3, 0.5], [3, -0.5]]"));
  EXPECT_NEAR(holed["it.duration"], 2.5, 1e-9);
  EXPECT_EQ(holed["it.count"], 2);
  EXPECT_THAT(holed.events.column("lon"), Pointwise(DoubleNear(1e-9), {2.0, 3.0, 3.5, 5.0, 10.0}));
  EXPECT_THAT(refusal(fenced(ring + ", [[3, 0], [4, 0], [3, 0]]")), HasSubstr("three corners"));
}

TEST_F(ActorFiles, AGeoJsonEdgeIsAParallel) {
  const auto fenced = [&](const std::string& parts, const std::string& waypoints) {
    folder.write("zone.geojson", R"({"type": "MultiPolygon", "coordinates": [)" + parts + "]}");
    return run(globe(
        fmt::format(R"({{"name": "a", "waypoints": [{}], "times": [0, 10], "step": 10}})", waypoints),
        fmt::format(R"({{"name": "it", "type": "inside", "actor": "a", "file": "{}"}})", folder.path("zone.geojson"))));
  };
  // The geodesic bulges to the north of the box, and comes back.
  const Outcome bulge = fenced("[[[-60, 40], [60, 40], [60, 51], [-60, 51], [-60, 40]]]", "[50, -30], [50, 30]");
  EXPECT_EQ(bulge["it.count"], 2);
  EXPECT_NEAR(bulge.events.column("lat")[1], 51, 1e-9);
  const std::string halves =
      "[[[178, -1], [180, -1], [180, 1], [178, 1]]], [[[-180, -1], [-177, -1], [-177, 1], [-180, 1]]]";
  for (const std::string& parts : {halves, std::string("[[[178, -1], [183, -1], [183, 1], [178, 1]]]")}) {
    const Outcome across = fenced(parts, "[0, 175], [0, -175]");
    EXPECT_NEAR(across["it.duration"], 5, 1e-8);
    EXPECT_EQ(across["it.count"], 1);
  }
  const Outcome polar = fenced("[[[-180, 89], [180, 89], [180, 90], [-180, 90]]]", "[88, 10], [88, -170]");
  EXPECT_NEAR(polar["it.duration"], 5, 1e-3);
  EXPECT_EQ(polar["it.count"], 1);
}

TEST_F(ActorFiles, WhatIsWrittenReadsBack) {
  const Outcome first = run(globe(R"({"name": "b", "waypoints": [[3, 4]]},
      {"name": "a", "waypoints": [[0, 179, 5], [0, -178, 5]], "times": [0, 10], "step": 3})"));
  for (const std::string format : {"gpx", "geojson"}) {
    OutputFile file(folder.path("written"));
    const std::unique_ptr<Sink> sink = table_format(format, "").make(file);
    sink->begin(first.table.headings);
    for (const std::vector<double>& row : first.table.rows) sink->row(row);
    sink->end();
    file.commit();
    const Outcome again = run(globe(actor("a.in", folder.read("written")) + actor("b.in", folder.read("written"))));
    EXPECT_NEAR(again["a.distance"], 3 * equator_degree, 1e-4) << format;
    EXPECT_EQ(again["a.finish_time"], 10);
    EXPECT_EQ(again["final.b.lon"], 4);
  }
}

}  // namespace
}  // namespace simrun::tests
