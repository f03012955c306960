#include "scenario/tables/data_table.hpp"

#include <gmock/gmock.h>

#include "core/diagnostic.hpp"
#include "core/text.hpp"
#include "scenario/tables/iso_time.hpp"
#include "scenario/tables/text_file.hpp"
#include "support/messages.hpp"

namespace simrun::tests {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

DataTable read(const std::string& text) { return parse_data_table(decode_text(text), "u.csv", {{"t", "time"}, {"u"}}); }

std::string fault_in(const std::string& text) {
  return message_from<InputError>([&] { read(text); });
}

TEST(DataTables, DoNotTakeASpreadsheetErrorForAComment) {
  EXPECT_THAT(fault_in("t,u\n0,1\n#N/A,2\n"), AllOf(StartsWith("u.csv:3"), HasSubstr("#N/A")));
  EXPECT_THAT(read("t,u\n0,1\n# NOTE\n#1,2\n3,4\n").columns[1].values, ElementsAre(1, 4));
}

TEST(DataTables, AreReadAsCommonProgramsSaveThem) {
  for (const auto& [source, text] : std::initializer_list<std::pair<const char*, const char*>>{
           {"plain", "t,u\n0,1.5\n2,-3"},
           {"Excel", "\xEF\xBB\xBFTime,U,\r\n0,1.5,\r\n2,-3,\r\n,,\r\n"},
           {"Excel with decimal commas", "t;u\r\n0;1,5\r\n2;-3\r\n"},
           {"Excel with a separator line", "sep=;\nt;u\n0;1,5\n2;-3\n"},
           {"quoted decimal commas", "t,u\n0,\"1,5\"\n2,-3\n"},
           {"tabs", "t\tnote\tu\n0\t\t1.5\n2\ta b\t-3\n"},
           {"padding", "  U , TIME \n 1.5 , 0\n\n -3 , 2\n"},
           {"a row of no units", "t,u\n-,-\n0,1.5\n2,-3\n"},
           {"Markdown", "```csv\nt,u\n0,1.5\n2,-3\n```\n"},
           {"numpy", "# t u\n0.000e+00 1.500e+00\n2.000e+00 -3.000e+00\n"},
           {"numpy with commas", "# t,u\n0.0e+00,1.5e+00\n2.0e+00,-3.0e+00\n"},
           {"pandas", ",t,u\n0,0,1.5\n1,2,-3\n"},
           {"R write.csv", "\"\",\"t\",\"u\"\n\"1\",0,1.5\n\"2\",2,-3\n"},
           {"R write.csv2", "\"\";\"t\";\"u\"\n\"1\";0;1,5\n\"2\";2;-3\n"},
           {"R write.table", "\"t\" \"u\"\n\"1\" 0 1.5\n\"2\" 2 -3\n"},
           {"R write.table of a subset", "\"t\" \"u\"\n\"4\" 0 1.5\n\"5\" 2 -3\n"},
           {"R write.table with commas", "\"t\",\"u\"\n\"1\",0,1.5\n\"2\",2,-3\n"},
           {"a title", "Plot of u against t\n\nt u\n0 1.5\n# pause\n2 -3\n"},
           {"quoted notes", "t,note,u\n0,\"a, \"\"b\"\"\nc\",1.5\n2,,-3\n"}}) {
    SCOPED_TRACE(source);
    const std::string verdict = fault_in(text);
    EXPECT_EQ(verdict, "accepted");
    if (verdict != "accepted") continue;
    EXPECT_THAT(read(text).columns[0].values, ElementsAre(0, 2));
    EXPECT_THAT(read(text).columns[1].values, ElementsAre(1.5, -3));
  }
}

TEST(DataTables, HeadersMayGiveUnits) {
  for (const char* text : {"time [ms],u (ft)\n1,2\n", "# time [ms] u [ft]\n1 2\n", "t,u\nms,ft\n1,2\n",
                           "t u\n[ms] [ft]\n1 2\n", "t;u [ft];note\n(ms);;\n1;2;x\n"}) {
    const DataTable table = read(text);
    EXPECT_EQ(table.columns[0].unit.value_or(Unit{}).to_si(1), 0.001) << text;
    EXPECT_EQ(table.columns[1].unit.value_or(Unit{}).to_si(1), 0.3048) << text;
  }
}

TEST(DataTables, AnExactHeaderBeatsOneInAnotherCase) {
  EXPECT_THAT(read("T,t,u\n300,1,2\n").columns[0].values, ElementsAre(1));
}

TEST(DataTables, FaultsNameTheLine) {
  EXPECT_THAT(fault_in("t,u\n0,1\n1,NA\n"), AllOf(StartsWith("u.csv:3:"), HasSubstr("'NA'")));
  EXPECT_THAT(fault_in("t,u\n0,1\n\n1,\n"), AllOf(StartsWith("u.csv:4:"), HasSubstr("empty")));
  EXPECT_THAT(fault_in("t,u\n0,1,5\n"), AllOf(StartsWith("u.csv:2:"), HasSubstr("3 cells")));
  EXPECT_THAT(fault_in("t,u [fet]\n0,1\n"), AllOf(StartsWith("u.csv:1:"), HasSubstr("unknown unit")));
  EXPECT_THAT(fault_in("t,volts\n0,1\n"), AllOf(HasSubstr("'u'"), HasSubstr("volts")));
  EXPECT_THAT(fault_in("t,u,u\n0,1,2\n"), HasSubstr("more than one"));
  EXPECT_THAT(fault_in("t,u\n"), HasSubstr("no rows"));
}

TEST(DataTables, ACommaThatMayMarkThousandsIsNotGuessed) {
  EXPECT_THAT(fault_in("t,u\n0,\"1,500\"\n"), HasSubstr("thousands"));
  EXPECT_THAT(fault_in("t;u\n0;1.500\n1;2,5\n"), HasSubstr("decimal mark"));
  EXPECT_THAT(fault_in("t;u\n0;750\n1;1.500\n"), AllOf(StartsWith("u.csv:3"), HasSubstr("'1.500'")));
  EXPECT_THAT(fault_in("t\tu\n0.5\t1,500\n"), HasSubstr("thousands"));
  EXPECT_THAT(fault_in("t;u\n0;1,234.5\n1;2,5\n"), HasSubstr("decimal mark"));
  for (const char* cell : {"12,34.5", "1,2345,678", "1 23", "0,123.5", "1,234,5", "1.234,5.6"})
    EXPECT_THAT(fault_in(std::string("t;u\n0;") + cell), HasSubstr("plain number")) << cell;
}

TEST(DataTables, ThousandsAreReadWhereTheTableSettlesThem) {
  for (const char* text :
       {"t,u\n0,\"1,001\"\n1,\"-12,345.5\"\n", "t;u\n0;1.001\n1;-12.345,5\n", "t;u\n0;1\u202F001\n1;-12 345,5\n",
        "t;u\n0;1'001\n1;-12’345.5\n", "t,u\n0,\"1,001\"\n1,-12345.5\n"})
    EXPECT_THAT(read(text).columns[1].values, ElementsAre(1001, -12345.5)) << text;
  EXPECT_THAT(read("t;u\n0;1.500\n1;1.000.000\n").columns[1].values, ElementsAre(1500, 1e6));
  for (const char* text : {"t,u\n0,1.500\n", "t;u\n0;1,500\n", "t;u\n0.000;1.500\n", "t\tu\n0,5\t1,500\n"})
    EXPECT_THAT(read(text).columns[1].values, ElementsAre(1.5)) << text;
}

TEST(DataTables, DatesAreSecondsSinceTheFirstRow) {
  for (const char* text : {"time,u\n2024-02-28,1\n2024-03-01 00:30:00,2\n",
                           "time (UTC),u\n2024-02-28T00:00:00.000Z,1\n2024-03-01T02:00+01:30,2\n",
                           "time u\n2024-02-28 00:00:00 1\n2024-03-01 00:30:00 2\n",
                           "time;u\nyyyy/mm/dd;m\n2024/02/28 0:00;1\n2024/03/01 0:30;2\n"}) {
    const DataColumn times = read(text).columns[0];
    EXPECT_THAT(times.values, ElementsAre(0, 2 * 86400 + 1800)) << text;
    EXPECT_EQ(times.first_date, 1709078400) << text;
  }
  EXPECT_THAT(read("t,u\n2024-01-01 00:00:00,1\n2024-01-01 00:00:00.001,1").columns[0].values, ElementsAre(0, 0.001));
  EXPECT_THAT(read("t,u\n0:00:05,1\n25:01:00.5,1").columns[0].values, ElementsAre(5, 90060.5));
}

TEST(DataTables, DatesThatCouldBeMisreadAreRefused) {
  for (const char* cell : {"01/02/2024", "1.2.2024", "2023-02-29", "01-02-2024 10:00"})
    EXPECT_THAT(fault_in(std::string("t,u\n") + cell + ",1"), HasSubstr("year-month-day")) << cell;
  EXPECT_THAT(fault_in("t,u\n40:15,1"), HasSubstr("hours:minutes:seconds"));
  EXPECT_THAT(fault_in("t,u\n2024-01-01,1\n45293,2"), AllOf(StartsWith("u.csv:3"), HasSubstr("only dates")));
  EXPECT_THAT(fault_in("t,u\n2024-01-01T00:00Z,1\n2024-01-01T05:00,2"), HasSubstr("time zone"));
}

TEST(IsoTimes, MatchKnownUnixTimes) {
  EXPECT_EQ(parse_iso_time("2001-09-09T01:46:40Z"), 1e9);
  EXPECT_EQ(parse_iso_time("2038-01-18 22:14:07.5-0500"), 2147483647.5);
  EXPECT_EQ(parse_iso_time("1969-12-31"), -86400);
  for (const char* text : {"", "2024", "2024-13-01", "2024-01/01", "2024-01-01T25:00", "2024-01-01 13:00 PM"})
    EXPECT_EQ(parse_iso_time(text), std::nullopt) << text;
}

TEST(DataTables, ARowOfUnitsIsNotMistakenForAGap) {
  EXPECT_THAT(fault_in("t,u\nN/A,N/A\n1,2\n"), StartsWith("u.csv:2"));
  EXPECT_THAT(fault_in("t,u\ns,fet\n1,2\n"), AllOf(StartsWith("u.csv:2"), HasSubstr("unknown unit")));
  EXPECT_THAT(fault_in("t [ms],u\ns,m\n1,2\n"), HasSubstr("another here"));
}

TEST(DataTables, OptionalColumnsMayBeAbsentAndDoNotTakeAnothersPlace) {
  const DataTable table =
      parse_data_table("t,fixed\n1,TRUE\n2,false\n", "", {{"t"}, {"T"}, {"fixed"}}, {.required = 1});
  EXPECT_THAT(table.columns[1].values, ElementsAre());
  EXPECT_THAT(table.columns[2].values, ElementsAre(1, 0));
}

TEST(DataTables, ACallerMayReadCellsAndHeadersItself) {
  const auto length = [](std::size_t column, const std::string& cell) {
    return column == 1 ? std::optional(static_cast<double>(cell.size())) : std::nullopt;
  };
  const DataTable table = parse_data_table("d(x)/d(k),status\n1,done\n2,\n", "", {{"d(x)/d(k)"}, {"status"}},
                                           {.special = length, .whole_headers = true});
  EXPECT_EQ(table.columns[0].name, "d(x)/d(k)");
  EXPECT_THAT(table.columns[1].values, ElementsAre(4, 0));
}

TEST(DataTables, EveryColumnCanBeReadWithoutKnowingItsName) {
  for (const char* text :
       {"cg[0] [in],Method\n1.5,rk4\n2,7\n", "Designs\n\ncg[0] (in);Method\n1,5;rk4\n2;7\n",
        "# made by hand, in May\n,cg[0],Method\n,in,\n0,1.5,rk4\n1,2,7\n", "# cg[0] [in] Method\n1.5 rk4\n2 7\n"}) {
    const DataTable table = parse_data_table(text, "", {}, {.keeps_text = true});
    ASSERT_THAT(names_of(table.columns), ElementsAre("cg[0]", "Method")) << text;
    EXPECT_THAT(table.columns[0].values, ElementsAre(1.5, 2));
    EXPECT_EQ(table.columns[0].unit.value_or(Unit{}).to_si(1), 0.0254);
    EXPECT_THAT(table.columns[1].texts, ElementsAre("rk4", ""));
  }
  EXPECT_THAT(parse_data_table("My designs\nk\n1,5\n", "", {}).columns[0].values, ElementsAre(1.5));
  EXPECT_THAT(message_from<InputError>([] { parse_data_table("1,2\n3,4\n", "", {}); }), HasSubstr("no header"));
}

}  // namespace
}  // namespace simrun::tests
