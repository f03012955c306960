#include "scenario/json/json_reader.hpp"

#include <gmock/gmock.h>

#include "core/limits.hpp"
#include "scenario/tables/text_file.hpp"
#include "support/messages.hpp"

namespace simrun::tests {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;
using namespace std::string_literals;

Json json_in(const std::string& text) { return parse_json(text, "a.json"); }

std::string json_fault_in(const std::string& text) {
  return message_from<InputError>([&] { json_in(text); });
}

TEST(JsonReader, TakesCommentsAndTrailingCommas) {
  EXPECT_EQ(to_text(json_in("// \"a\n{/* b,\n */\"a\": [1, 2, /**/ ], // c\n \"b\": {\"c\": null,},} // end")),
            to_text(json_in(R"({"a": [1, 2], "b": {"c": null}})")));
}

TEST(JsonReader, TakesPastedSpacesAndMinusSigns) {
  EXPECT_EQ(to_text(json_in("[\u00A0−1.5,\u2009\u200B–2,\u3000\"−\"]")), "[-1.5, -2, \"−\"]");
  EXPECT_THAT(json_fault_in(R"({"c": 0,4})"), HasSubstr("decimals take a point"));
  EXPECT_THAT(json_fault_in("```json\n{}\n```"), HasSubstr("Markdown"));
}

TEST(JsonReader, LeavesTextAlone) {
  const Json json = json_in(R"(["a//b /* c */ ,]", "\"//", "\\", "\u03b8"])");
  EXPECT_EQ(json.items()[0].text(), "a//b /* c */ ,]");
  EXPECT_EQ(json.items()[1].text(), "\"//");
  EXPECT_EQ(json.items()[2].text(), "\\");
  EXPECT_EQ(json.items()[3].text(), "θ");
}

TEST(JsonReader, KeepsTheOrderAndLinesOfMembers) {
  const Json json = json_in("{\"z\": 1\n, /* two\nlines */ \"a\":\n[\n1\n,\n2\n]}");
  ASSERT_THAT(json.keys(), ElementsAre("z", "a"));
  EXPECT_EQ(json.items()[0].location.line, 1);
  EXPECT_EQ(json.items()[1].location.line, 3);
  EXPECT_EQ(json.items()[1].items()[0].location.line, 5);
  EXPECT_EQ(json.items()[1].items()[1].location.line, 7);
}

TEST(JsonReader, RefusesEveryRepeatedKeyWithBothLines) {
  EXPECT_THAT(json_fault_in("{\"a\": 1,\n\"a\": {\"b\": 1,\n\"b\": 2}}"),
              AllOf(HasSubstr("a.json:2: the key 'a' is repeated; it is also on line 1"),
                    HasSubstr("a.json:3: the key 'b' is repeated; it is also on line 2")));
}

TEST(JsonReader, FindsTheKeysOfALargeObjectAfterOneIsErased) {
  Json json = Json::object();
  for (int i = 0; i < 200; ++i) json.set(std::to_string(i), Json(static_cast<double>(i)));
  json.erase("7");
  EXPECT_EQ(json.find("7"), nullptr);
  ASSERT_NE(json.find("150"), nullptr);
  EXPECT_EQ(json.find("150")->number(), 150);
}

TEST(JsonReader, ExplainsCommonSlipsOnTheirLine) {
  for (const auto& [text, words] :
       std::initializer_list<std::pair<const char*, const char*>>{{"{\"a\": 1\n\"b\": 2}", "comma"},
                                                                  {"{\n'a': 1}", "double quotes"},
                                                                  {"{\n“a”: 1}", "double quotes"},
                                                                  {"{\na: 1}", "double quotes"},
                                                                  {"{\n\"a\": [1\n\n", "ends too soon"},
                                                                  {"{\n\"a\": \"b\n}", "closing quote"},
                                                                  {"{\n\"a\": 1e999}", "too large"},
                                                                  {"{\n# note\n}", "//"},
                                                                  {"{\n/* note\n}", "never closed"},
                                                                  {"{\n\"a\": \"C:\\data\"}", "backslash"},
                                                                  {"{}\n{}", "after the end"},
                                                                  {"[\n,]", "expected a value"},
                                                                  {"[1,\n,]", "expected a value"},
                                                                  {"{\n\"a\": }", "expected a value"}}) {
    EXPECT_THAT(json_fault_in(text), AllOf(StartsWith("a.json:2: "), HasSubstr(words))) << text;
  }
  EXPECT_THAT(json_fault_in(" // nothing\n"), HasSubstr("empty"));
}

TEST(JsonReader, LimitsTheDepth) {
  const auto nested = [](std::size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  EXPECT_EQ(json_fault_in(nested(limits::json_depth)), "accepted");
  EXPECT_THAT(json_fault_in(nested(limits::json_depth + 1)), HasSubstr("too deep"));
  EXPECT_THAT(json_fault_in(nested(100'000)), HasSubstr("too deep"));
}

TEST(JsonReader, ReadsWhatTheWriterWrites) {
  const std::string text = "quote \" slash \\ line \n bell \a θ";
  EXPECT_EQ(json_in(json_string(text)).text(), text);
  EXPECT_EQ(json_in(to_text(Json(0.1 + 0.2))).number(), 0.1 + 0.2);
}

TEST(TextDecoding, EveryEncodingBecomesUtf8) {
  for (const std::string& bytes : {"5°€"s, "\xEF\xBB\xBF"s + "5°€", "5\xB0\x80"s, "\xFF\xFE\x35\0\xB0\0\xAC\x20"s,
                                   "\xFE\xFF\0\x35\0\xB0\x20\xAC"s, "5\0\xB0\0\xAC\x20"s}) {
    EXPECT_EQ(decode_text(bytes), "5°€");
  }
  EXPECT_EQ(decode_text("\xFF\xFE\x35\xD8\x65\xDC"), "\U0001D465");
}

TEST(TextDecoding, EveryLineEndBecomesLf) { EXPECT_EQ(decode_text("a\r\nb\rc\nd\r"), "a\nb\nc\nd\n"); }

}  // namespace
}  // namespace simrun::tests
