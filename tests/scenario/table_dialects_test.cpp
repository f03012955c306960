#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "core/diagnostic.hpp"
#include "scenario/tables/data_table.hpp"
#include "scenario/tables/iso_time.hpp"
#include "scenario/tables/numeric_dates.hpp"
#include "scenario/tables/text_file.hpp"
#include "support/messages.hpp"

namespace simrun::tests {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// Writes a table of three columns as some program might, with every choice drawn from a seed.
class DialectWriter {
 public:
  explicit DialectWriter(unsigned seed) : draws_(seed) {}

  bool has_header() const { return has_header_; }

  std::string bytes(const std::vector<std::vector<double>>& columns) {
    std::string text = pick(2) == 0 ? "" : "Pump test" + line_end_ + line_end_;
    if (has_header_) {
      text += std::vector<std::string>{"", "# ", "# columns: "}[quotes_ ? 0 : pick(3)];
      text += line({"a", "b", "c"}, "");
      if (pick(3) == 0) text += line({"s", "m", "V"}, "");
    }
    for (std::size_t row = 0; row < columns[0].size(); ++row) {
      text +=
          line({number(columns[0][row]), number(columns[1][row]), number(columns[2][row])}, row == 0 ? "" : "remark");
      if (pick(5) == 0) text += (pick(2) == 0 ? "# pause" : "") + line_end_;
    }
    return encoded(text);
  }

 private:
  std::size_t pick(std::size_t count) { return draws_() % count; }

  std::string number(double value) const {
    std::string text = fmt::format("{:.2f}", value);
    if (groups_ && std::abs(value) >= 1000) text.insert(text.size() - 6, "G");
    std::ranges::replace(text, '.', has_decimal_comma_ ? ',' : '.');
    std::ranges::replace(text, 'G', has_decimal_comma_ ? '.' : ',');
    return text;
  }

  std::string line(std::vector<std::string> cells, const std::string& remark) {
    if (has_unnamed_column_) cells.push_back(pick(2) == 0 ? remark : "");
    for (std::string& cell : cells) {
      if (quotes_ || cell.find(separator_) != std::string::npos) cell = fmt::format("\"{}\"", cell);
    }
    return fmt::format("{}{}", fmt::join(cells, std::string(1, separator_)), line_end_);
  }

  std::string encoded(const std::string& text) {
    const std::size_t encoding = pick(4);
    if (encoding < 2) return (encoding == 0 ? "" : "\xEF\xBB\xBF") + text;
    std::string wide = encoding == 2 ? "\xFF\xFE" : "\xFE\xFF";
    for (const char c : text) wide += encoding == 2 ? std::string{c, '\0'} : std::string{'\0', c};
    return wide;
  }

  std::minstd_rand draws_;
  char separator_ = ",;\t| "[pick(5)];
  std::string line_end_ = std::vector<std::string>{"\n", "\r\n", "\r"}[pick(3)];
  bool has_decimal_comma_ = pick(2) == 0;
  bool groups_ = pick(2) == 0;
  bool quotes_ = pick(3) == 0;
  bool has_header_ = pick(4) != 0;
  bool has_unnamed_column_ = separator_ != ' ' && pick(3) == 0;
};

TEST(TableDialects, ATableReadsBackTheSameInAnyOfThem) {
  std::minstd_rand draws(1);
  for (unsigned seed = 1; seed <= 400; ++seed) {
    std::vector<std::vector<double>> columns(3, std::vector<double>(1 + draws() % 5));
    for (std::vector<double>& column : columns)
      std::ranges::generate(column, [&] { return (static_cast<double>(draws() % 600'000) - 300'000) / 100; });
    DialectWriter writer(7919 * seed);
    const std::string text = decode_text(writer.bytes(columns));
    SCOPED_TRACE(text);
    const auto expect_same = [&](const std::vector<std::vector<std::string>>& wanted, const TableOptions& options) {
      DataTable table;
      ASSERT_EQ(message_from<InputError>([&] { table = parse_data_table(text, "", wanted, options); }), "accepted");
      ASSERT_EQ(table.columns.size(), 3);
      for (std::size_t k = 0; k < 3; ++k) EXPECT_EQ(table.columns[k].values, columns[k]);
    };
    expect_same({{}, {}, {}}, {.columns = {{1}, {2}, {3}}});
    if (!writer.has_header()) continue;
    expect_same({{"a"}, {"b"}, {"c"}}, {});
    expect_same({}, {});
  }
}

DataTable t_and_u(const std::string& text, const TableOptions& options = {}) {
  return parse_data_table(text, "u.csv", {{"t"}, {"u"}}, options);
}

std::string why_refused(const std::string& text, const TableOptions& options = {}) {
  return message_from<InputError>([&] { t_and_u(text, options); });
}

TEST(TableDialects, ColumnsDoNotShift) {
  for (const char* text :
       {"t;u;\n1;10;0.5\n2;20;0.7\n", "# columns: t u v\n1 10 5\n2 20 7\n", "Data:  u  t\n 10 1\n 20 2\n",
        "% t u v\n1 10 5\n2 20 7\n", "#\tt\tu\tv\n1\t10\t5\n2\t20\t7\n", "n,t,u\nA,1,10\n\"#2\",2,20\n",
        "t,u,Start,Step,\nsecond,Volt,-1e-3,2e-5\n1,10,\n2,20,\n"})
    EXPECT_THAT(t_and_u(text).columns[1].values, ElementsAre(10, 20)) << text;
  EXPECT_THAT(why_refused("# logged t u v\n1 10 5\n2 20 7\n"), HasSubstr("4 names"));
}

TEST(TableDialects, EachGuessIsNoted) {
  EXPECT_THAT(t_and_u("\nt,u\n1,1.500\n").notes, IsEmpty());
  EXPECT_THAT(
      t_and_u("Test\nt;u\ns;m\n1;1,500\n# pause\n2;3\n").notes,
      ElementsAre(HasSubstr("line 1 is skipped"), HasSubstr("units"), HasSubstr("line 5"), HasSubstr("decimal")));
  EXPECT_THAT(t_and_u("t u\n1 0 5\n2 1 6\n").notes, ElementsAre(HasSubstr("row's name")));
  EXPECT_THAT(t_and_u("t,u\n1,\"1,200.5\"\n").notes, ElementsAre(HasSubstr("thousands")));
}

TEST(TableDialects, APositionNeedsNoHeaderButUsesOne) {
  const TableOptions second{.columns = {{2}}};
  for (const char* text :
       {"5,1\n6,2\n", "Run 7 of 9\n5 1\n6 2\n", "x-axis,1\nsecond,Volt\n5,1\n6,2\n", "a;b\nx;1,0\ny;2,0\n"})
    EXPECT_THAT(parse_data_table(text, "", {{}}, second).columns[0].values, ElementsAre(1, 2)) << text;
  EXPECT_THAT(message_from<InputError>([&] { parse_data_table("5,about 1\n6,2\n", "", {{}}, second); }),
              HasSubstr("'about 1'"));
  EXPECT_EQ(parse_data_table("five,1\n6,2\n", "", {{}, {}}, {.columns = {{1}, {2}}}).warnings.size(), 1);
  EXPECT_EQ(parse_data_table("a,b [ms]\n5,1\n", "", {{}}, second).columns[0].unit.value_or(Unit{}).to_si(1), 0.001);
  EXPECT_THAT(message_from<InputError>([&] { parse_data_table("1\n2\n", "", {{}}, second); }), HasSubstr("column 2"));
}

TEST(TableDialects, WhereKeepsTheMatchingRows) {
  const std::string text = "id,dose [mg],t,u\nA,5,0,1\nB,5.0,0,2\nB,10,1,3\nC,10,1,oops\n";
  EXPECT_THAT(t_and_u(text, {.where = {{"ID", "B"}}}).columns[1].values, ElementsAre(2, 3));
  EXPECT_THAT(t_and_u(text, {.where = {{"dose", "", 5}}}).columns[1].values, ElementsAre(1, 2));
  EXPECT_THAT(t_and_u(text, {.where = {{"1", "B"}, {"dose", "", 1e-5, dimensions::mass}}}).columns[1].values,
              ElementsAre(3));
  EXPECT_THAT(why_refused(text, {.where = {{"id", "D"}}}), AllOf(HasSubstr("no row"), HasSubstr("'A', 'B' and 'C'")));
  EXPECT_THAT(why_refused(text, {.where = {{"does", "", 5}}}), HasSubstr("'does'"));
}

TEST(TableDialects, TwoPartTimesGoByTheirHeader) {
  EXPECT_THAT(t_and_u("t [mm:ss],u\n10:15.5,1\n").columns[0].values, ElementsAre(615.5));
  EXPECT_THAT(t_and_u("t [hh:mm],u\n10:15,1\n").columns[0].values, ElementsAre(36900));
  EXPECT_THAT(t_and_u("t [hh:mm],u\n10:15,1\n").warnings, IsEmpty());
  EXPECT_EQ(t_and_u("t,u\n10:15,1\n10:16,1\n").warnings.size(), 1);
  EXPECT_THAT(t_and_u("t u\n12:15 AM 1\n1:00:30 PM 1\n").columns[0].values, ElementsAre(900, 46830));
}

TEST(TableDialects, DatesAreReadInTheirCommonSpellings) {
  for (const char* text : {"20010909T014640Z", "20010909T034640+0200", "9 Sep 2001 01:46:40", "09-Sep-2001 1:46:40 AM",
                           "September 9, 2001 1:46:40", "2001-09-08 9:46:40 PM -04:00"})
    EXPECT_EQ(parse_iso_time(text), 1e9) << text;
  for (const char* text : {"20010909", "31 Feb 2001", "9 Sap 2001", "9 Sep 01"})
    EXPECT_EQ(parse_iso_time(text), std::nullopt) << text;
}

TEST(TableDialects, NumbersThatCanOnlyBeDatesAreNotSeconds) {
  const auto recognized = [](const std::string& name, const std::vector<double>& values) {
    DataTable table{{{name, {}, values}}, {}};
    recognize_numeric_dates(table.columns[0], table);
    return table;
  };
  // 14:30 on 1 May 2024, and a minute later.
  for (const std::vector<double>& values : std::vector<std::vector<double>>{{1714573800e3, 1714573860e3},
                                                                            {1714573800e6, 1714573860e6},
                                                                            {45413.6041666667, 45413.6048611111},
                                                                            {20240501143000, 20240501143100}}) {
    const DataTable table = recognized("t", values);
    EXPECT_THAT(table.columns[0].values, ElementsAre(0, 60));
    EXPECT_EQ(table.columns[0].first_date, 1714573800);
    EXPECT_THAT(table.notes, Contains(HasSubstr("is read as")));
  }
  EXPECT_THAT(recognized("Date", {45413, 45414}).columns[0].values, ElementsAre(0, 86400));
  EXPECT_THAT(recognized("t", {45413, 45414}).columns[0].values, ElementsAre(45413, 45414));
  EXPECT_EQ(recognized("t", {45413, 45414}).warnings.size(), 1);
  EXPECT_THAT(recognized("t", {0, 1.7e12}).columns[0].values, ElementsAre(0, 1.7e12));
}

TEST(TableDialects, BytesThatAreNoCharacterDoNotStopTheReading) {
  EXPECT_EQ(decode_text("\xB0\x81\x80"), "°?€");
  EXPECT_EQ(decode_text(std::string("\xFF\xFE\x35\xD8"
                                    "a\0b",
                                    7)),
            "?a");
}

}  // namespace
}  // namespace simrun::tests
