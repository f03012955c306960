#include "output/table_writer.hpp"

#include <gmock/gmock.h>

#include "core/clock.hpp"
#include "support/temp_folder.hpp"

namespace simrun {
namespace {

namespace fs = std::filesystem;
using Cells = std::vector<std::vector<double>>;

std::string written(const std::string& name, const std::vector<Heading>& headings, const Cells& rows,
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
  const std::vector<Heading> headings{{"t"}, {"x [ft]"}};
  const Cells rows{{0, 0.3}, {1e-20, not_a_number}};
  EXPECT_EQ(written("a.csv", headings, rows), "t,x [ft]\n0,0.3\n1e-20,\n");
  EXPECT_EQ(written("a.txt", headings, rows), written("a.csv", headings, rows));
  EXPECT_EQ(written("a.TSV", headings, rows), "t\tx [ft]\n0\t0.3\n1e-20\t\n");
  EXPECT_EQ(written("a.jsonl", headings, rows), "{\"t\":0,\"x [ft]\":0.3}\n{\"t\":1e-20,\"x [ft]\":null}\n");
  EXPECT_EQ(written("a.json", headings, rows), "[\n{\"t\":0,\"x [ft]\":0.3},\n{\"t\":1e-20,\"x [ft]\":null}\n]\n");
}

TEST(TableWriter, LabelsAreQuotedAndNeverFormulas) {
  const std::vector<Heading> headings{{"who", {"a,\"b\"", "=1"}}};
  EXPECT_EQ(written("a.csv", headings, {{0}, {1}}), "who\n\"a,\"\"b\"\"\"\n'=1\n");
  EXPECT_EQ(written("a.jsonl", headings, {{0}}), "{\"who\":\"a,\\\"b\\\"\"}\n");
}

TEST(TableWriter, ARowMayBeLongerThanTheBuffer) {
  constexpr std::size_t width = 10'000;
  const std::string text =
      written("a.csv", std::vector<Heading>(width, {"x"}), Cells(2, std::vector(width, -2.2250738585072014e-308)));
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
}  // namespace simrun
