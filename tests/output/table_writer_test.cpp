#include "output/tables/table_writer.hpp"

#include <gmock/gmock.h>

#include "core/constants.hpp"
#include "scenario/json/json_reader.hpp"
#include "support/messages.hpp"
#include "support/temp_folder.hpp"

namespace simrun::tests {
namespace {

namespace fs = std::filesystem;
using Cells = std::vector<std::vector<double>>;

std::string written(const std::string& name, const std::vector<ColumnInfo>& headings, const Cells& rows,
                    bool preview = false) {
  const TempFolder folder;
  OutputFile file(folder.path(name));
  std::unique_ptr<Sink> sink = table_format("", name).make(file);
  if (preview) sink = make_preview(std::move(sink), file);
  sink->begin(headings);
  for (const std::vector<double>& row : rows) sink->row(row);
  sink->end();
  file.commit();
  return folder.read(name);
}

Cells counting_to(int count) {
  Cells rows;
  for (int i = 1; i <= count; ++i) rows.push_back({static_cast<double>(i)});
  return rows;
}

TEST(TableWriter, EachExtensionHasItsLayout) {
  const std::vector<ColumnInfo> headings{{"t"}, {"x [ft]"}};
  const Cells rows{{0, 0.3}, {1e-20, not_a_number}};
  EXPECT_EQ(written("a.csv", headings, rows), "t,x [ft]\n0,0.3\n1e-20,\n");
  EXPECT_EQ(written("a.txt", headings, rows), written("a.csv", headings, rows));
  EXPECT_EQ(written("a.TSV", headings, rows), "t\tx [ft]\n0\t0.3\n1e-20\t\n");
  EXPECT_EQ(written("a.jsonl", headings, rows), "{\"t\":0,\"x [ft]\":0.3}\n{\"t\":1e-20,\"x [ft]\":null}\n");
  EXPECT_EQ(written("a.json", headings, rows), "[\n{\"t\":0,\"x [ft]\":0.3},\n{\"t\":1e-20,\"x [ft]\":null}\n]\n");
}

TEST(TableWriter, LabelsAreQuotedAndNeverFormulas) {
  const std::vector<ColumnInfo> headings{{"who", {"a,\"b\"", "=1"}}};
  EXPECT_EQ(written("a.csv", headings, {{0}, {1}}), "who\n\"a,\"\"b\"\"\"\n'=1\n");
  EXPECT_EQ(written("a.jsonl", headings, {{0}}), "{\"who\":\"a,\\\"b\\\"\"}\n");
}

TEST(TableWriter, NoHeaderOrPartOfACellStartsAFormula) {
  EXPECT_EQ(written("a.csv", {{"=a"}, {" @b"}, {"＝c"}, {"-d"}}, {}), "'=a,' @b,'＝c,'-d\n");
  EXPECT_EQ(written("a.tsv", {{"a;=1"}, {"b,+1"}, {"c\n=1"}}, {}), "a;'=1\tb,'+1\t\"c\n'=1\"\n");
  EXPECT_EQ(written("a.tsv", {{"-1.5"}, {"[1, -2]"}, {"a-b"}}, {}), "-1.5\t[1, -2]\ta-b\n");
}

TEST(TableWriter, TextWithNoValueIsEmpty) {
  const std::vector<ColumnInfo> headings{{"n"}, {"why", {"a"}}};
  EXPECT_EQ(written("a.csv", headings, {{1, not_a_number}}), "n,why\n1,\n");
  EXPECT_EQ(written("a.jsonl", headings, {{1, not_a_number}}), "{\"n\":1,\"why\":null}\n");
}

/// Row i has the text "=i", set again under one index before every third row.
std::string relabelled(int count, bool preview) {
  const TempFolder folder;
  OutputFile file(folder.path("a.csv"));
  std::unique_ptr<Sink> sink = table_format("csv", "").make(file);
  if (preview) sink = make_preview(std::move(sink), file);
  sink->begin({{"why", {"none"}}});
  for (int i = 0; i < count; ++i) {
    if (i % 3 == 0) sink->label(0, 1, "=" + std::to_string(i));
    sink->row(std::vector{1.0});
  }
  sink->end();
  file.commit();
  return folder.read("a.csv");
}

TEST(TableWriter, ALabelCanChangeDuringTheRun) {
  EXPECT_EQ(relabelled(4, false), "why\n'=0\n'=0\n'=0\n'=3\n");
  for (int count = 0; count <= 40; ++count) EXPECT_EQ(relabelled(count, true), relabelled(count, false));
  EXPECT_THAT(relabelled(100, true), testing::EndsWith("...\n'=90\n'=93\n'=93\n'=93\n'=96\n'=96\n'=96\n'=99\n"));
}

TEST(TrackWriter, GeoJsonHasAFeatureForEachActor) {
  const std::vector<ColumnInfo> headings{{"t"}, {"actor", {"car", "ma\"st"}}, {"lat"}, {"lon"}};
  const Json all =
      parse_json(written("a.geojson", headings, {{0, 0, 1, 2}, {0, 1, 5, 6}, {1, 0, 3, 4}, {1, 1, 5, 6}}), "");
  const std::vector<Json>& features = all.find("features")->items();
  ASSERT_EQ(features.size(), 2);
  EXPECT_EQ(to_text(*features[0].find("geometry")),
            to_text(parse_json(R"({"type": "LineString", "coordinates": [[2, 1], [4, 3]]})", "")));
  EXPECT_EQ(to_text(*features[1].find("geometry")),
            to_text(parse_json(R"({"type": "Point", "coordinates": [6, 5]})", "")));
  EXPECT_EQ(features[1].find("properties")->find("name")->text(), "ma\"st");
}

TEST(TrackWriter, GeoJsonIsCutAtTheAntimeridian) {
  const auto of = [](const Cells& rows) { return written("a.geojson", {{"t"}, {"lat"}, {"lon"}}, rows); };
  EXPECT_THAT(
      of({{0, 0, 179}, {4, 8, -177}}),
      testing::AllOf(testing::HasSubstr(R"("MultiLineString","coordinates":[[[179,0],[180,2]],[[-180,2],[-177,8]]])"),
                     testing::HasSubstr(R"("times":[[0,1],[1,4]])")));
  EXPECT_THAT(of({{0, 0, -179}, {1, 1, 180}, {2, 2, 179}}),
              testing::HasSubstr("[[[-179,0],[-180,1]],[[180,1],[179,2]]]"));
  EXPECT_THAT(of({{0, 0, 180}, {1, 1, -179}}), testing::HasSubstr(R"("LineString","coordinates":[[-180,0],[-179,1]])"));
  EXPECT_THAT(of({{0, 0, 190}, {1, 1, 191}}), testing::HasSubstr("[[-170,0],[-169,1]]"));
}

TEST(TrackWriter, GpxHasPlainDecimalsDatesAndEscapedNames) {
  const std::vector<ColumnInfo> headings{{"t"}, {"actor", {"<a&b>"}}, {"lat"}, {"lon"}, {"alt"}};
  EXPECT_THAT(written("a.gpx", headings, {{-0.25, 0, 1e-7, 180, 10}, {86400 * 59 + 61, 0, 2, 3, 0}}),
              testing::HasSubstr(R"(<trk><name>&lt;a&amp;b&gt;</name><trkseg>
<trkpt lat="0.0000001" lon="-180"><ele>10</ele><time>1969-12-31T23:59:59.75Z</time></trkpt>
<trkpt lat="2" lon="3"><ele>0</ele><time>1970-03-01T00:01:01Z</time></trkpt>
</trkseg></trk>)"));
}

TEST(TableWriter, AFormatRefusesATableWithoutItsColumns) {
  const auto refusal = [](const std::string& name, const std::vector<ColumnInfo>& headings) {
    return message_from<Error>([&] { written(name, headings, {}); });
  };
  EXPECT_THAT(refusal("a.gpx", {{"t"}, {"x"}}), testing::HasSubstr("GPX needs the column 'lat'"));
  EXPECT_THAT(refusal("a.geojson", {{"t"}, {"lat"}, {"lon"}, {"alt [ft]"}}), testing::HasSubstr("output.units"));
  EXPECT_THAT(refusal("a.xyz", {{"t"}, {"energy"}}), testing::HasSubstr("XYZ needs the column 'x'"));
}

TEST(XyzWriter, EachInstantIsAFrameInItsBox) {
  const std::vector<ColumnInfo> headings{
      {"t"}, {"id"}, {"x", {}, Extent{-1, 3, true}}, {"y", {}, Extent{0, 2, false}}, {"vx"}, {"vy"}, {"radius"}};
  const std::string comment = R"(Lattice="4 0 0 0 2 0 0 0 1" Origin="-1 0 -0.5" pbc="T F F" )"
                              "Properties=species:S:1:pos:R:3:velo:R:3:id:I:1:radius:R:1 Time=";
  EXPECT_EQ(
      written("a.xyz", headings,
              {{0, 0, 1, 2, 3, 4, 0.5}, {0, 1, 0, 1, 0, 0, 0.25}, {0, 0, 1, 2, -3, 4, 0.5}, {2, 1, 1, 1, 0, 0, 0.25}}),
      "2\n" + comment + "0\nX 1 2 0 3 4 0 0 0.5\nX 0 1 0 0 0 0 1 0.25\n" + "1\n" + comment +
          "0\nX 1 2 0 -3 4 0 0 0.5\n" + "1\n" + comment + "2\nX 1 1 0 0 0 0 1 0.25\n");
}

TEST(XyzWriter, GivesMassesAndMomenta) {
  const ColumnInfo id{.name = "id", .mass_of = [](std::size_t body) { return body == 0 ? 2.0 : 5.0; }};
  EXPECT_EQ(
      written("a.xyz", {{"t"}, id, {"x"}, {"vx"}}, {{0, 1, 7, 3}}),
      "1\nProperties=species:S:1:pos:R:3:velo:R:3:id:I:1:masses:R:1:momenta:R:3 Time=0\nX 7 0 0 3 0 0 1 5 15 0 0\n");
}

TEST(TableWriter, ARowMayBeLongerThanTheBuffer) {
  constexpr std::size_t width = 10'000;
  const std::string text =
      written("a.csv", std::vector<ColumnInfo>(width, {"x"}), Cells(2, std::vector(width, -2.2250738585072014e-308)));
  EXPECT_EQ(text.size(), width * (sizeof "x" + 2 * sizeof "-2.2250738585072014e-308"));
}

TEST(TableWriter, APreviewCutsOnlyTheMiddleOfALongTable) {
  for (int count = 0; count <= 40; ++count) {
    EXPECT_EQ(written("a.csv", {{"n"}}, counting_to(count), true), written("a.csv", {{"n"}}, counting_to(count)));
  }
  EXPECT_THAT(written("a.csv", {{"n"}}, counting_to(100), true),
              testing::AllOf(testing::StartsWith("n\n1\n2\n3\n4\n5\n6\n7\n8\n... 84 more rows"),
                             testing::EndsWith("...\n93\n94\n95\n96\n97\n98\n99\n100\n")));
}

TEST(ReplacedFile, KeepsItsOldContentUnlessCommitted) {
  const TempFolder folder;
  folder.write("a.csv", "old");
  {
    OutputFile file(folder.path("a.csv"));
    file.write("new");
    file.flush();
  }
  EXPECT_EQ(folder.read("a.csv"), "old");
  EXPECT_EQ(folder.file_count(), 1);
}

TEST(ReplacedFile, KeepsItsPermissionsAndLinks) {
  const TempFolder folder;
  constexpr fs::perms private_file = fs::perms::owner_read | fs::perms::owner_write;
  folder.write("a.csv", "old");
  fs::permissions(folder.path("a.csv"), private_file);
  fs::create_symlink("a.csv", folder.path("link.csv"));
  OutputFile file(folder.path("link.csv"));
  file.write("new");
  file.commit();
  EXPECT_EQ(folder.read("a.csv"), "new");
  EXPECT_TRUE(fs::is_symlink(folder.path("link.csv")));
  EXPECT_EQ(fs::status(folder.path("a.csv")).permissions(), private_file);
}

}  // namespace
}  // namespace simrun::tests
