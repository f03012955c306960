#include "scenario/data_table.hpp"

#include <gmock/gmock.h>

#include "core/fault.hpp"
#include "scenario/text_file.hpp"
#include "support/messages.hpp"

namespace simrun {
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
  for (const char* text : {"time [ms],u (ft)\n1,2\n", "# time [ms] u [ft]\n1 2\n"}) {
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
}

}  // namespace
}  // namespace simrun
