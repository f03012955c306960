#include <fmt/core.h>
#include <gmock/gmock.h>

#include "core/diagnostic.hpp"
#include "core/units/units.hpp"
#include "support/messages.hpp"
#include "support/scenarios.hpp"

namespace simrun::tests {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

double in_si(const char* text) { return parse_quantity(text).value_or(Quantity{not_a_number, {}}).value; }

TEST(Quantities, MayBeFractionsOrClockTimes) {
  for (const auto& [text, value] : std::initializer_list<std::pair<const char*, double>>{{"3/4 in", 0.01905},
                                                                                         {"4 3/8 in", 0.111125},
                                                                                         {"-4-3/8in", -0.111125},
                                                                                         {"4⅜ in", 0.111125},
                                                                                         {"½ h", 1800},
                                                                                         {"09:00", 32400},
                                                                                         {"17:30:15", 63015},
                                                                                         {"36:00:00.25", 129600.25},
                                                                                         {"6 1/min", 0.1}})
    EXPECT_EQ(in_si(text), value) << text;
  for (const char* text : {"3/4", "1/0 in", "4 9/8 in", "1/2/s", "9:60", "9:5", "9:00:", "9:00:5", "9:00 h"})
    EXPECT_FALSE(parse_quantity(text).has_value()) << text;
}

/// From NIST SP 811, the IAU's resolutions and CODATA 2022.
TEST(Quantities, UnitsOfTheSciencesHaveTheirPublishedValues) {
  for (const auto& [text, value] :
       std::initializer_list<std::pair<const char*, double>>{{"760 Torr", 101325},
                                                             {"1 Å", 1e-10},
                                                             {"1 kDa", 1.66053906892e-24},
                                                             {"1 MBq", 1e6},
                                                             {"1 mSv", 1e-3},
                                                             {"2 Gy", 2},
                                                             {"1 nkat", 1e-9},
                                                             {"3 lm", 3},
                                                             {"3 lx", 3},
                                                             {"1 cP", 1e-3},
                                                             {"5 microns", 5e-6},
                                                             {"1 kyr", 3.15576e10},
                                                             {"1 Myr", 3.15576e13},
                                                             {"1 pc", 3.0856775814913673e16},
                                                             {"1 ly", 9460730472580800},
                                                             {"9 delta_degF", 5}})
    EXPECT_DOUBLE_EQ(in_si(text), value) << text;
}

TEST(Quantities, ASuggestedUnitIsTheOneMeant) {
  const auto answer_to = [](const char* unit) { return message_from<TextError>([&] { parse_unit(unit); }); };
  for (const auto& [written, meant] : std::initializer_list<std::pair<const char*, const char*>>{
           {"Nm", "'N m'"}, {"Kg", "'kg'"}, {"m2", "'m^2'"}, {"mpa", "'mPa' or 'MPa'"}, {"kilogramm", "'kilogram'"}})
    EXPECT_THAT(answer_to(written), HasSubstr(meant));
  for (const char* written : {"dB", "Ci", "mil", "qt"}) EXPECT_THAT(answer_to(written), Not(HasSubstr("did you mean")));
}

std::string defining(const std::string& expression, const std::string& unit = "") {
  return fmt::format(
      R"({{"parameters": {{"room": "20 degC", "hot": "30 degC", "band": "2 degC", "L": "2 m", "tau": "4 s",
                                          "w": "600 rpm", "f": "10 Hz", "k": 3, "far": "400 K"}},
                         "model": {{"type": "equations", "define": {{"y": "{}"}}}}, "time": {{"stop": 1}},
                         "output": {{"every": 1, "units": {{{}}}}}}})",
      expression, unit.empty() ? "" : R"("y": ")" + unit + '"');
}

TEST(Quantities, LikelyMistakesAreWarnedOf) {
  for (const auto& [expression, code] : std::initializer_list<std::pair<const char*, const char*>>{
           {"hot > room + band", "temperature_difference"},
           {"abs(hot - room) < 2[degC]", "temperature_difference"},
           {"hot < room - band", "temperature_difference"},
           {"(room + band - hot)/tau", "temperature_difference"},
           {"sin(f*t)", "turns_and_radians"},
           {"w - f", "turns_and_radians"},
           {"2*pi*w", "turns_and_radians"},
           {"2*L + tau", "bare_factor"},
           {"exp(-0.5*tau)", "bare_factor"}})
    EXPECT_THAT(run(defining(expression)).warning_codes(), ElementsAre(code)) << expression;
  EXPECT_THAT(run(defining("w", "Hz")).warning_codes(), ElementsAre("turns_and_radians"));
  EXPECT_THAT(run(defining("f", "rpm")).warning_codes(), ElementsAre("turns_and_radians"));
}

TEST(Quantities, CorrectExpressionsAreNot) {
  for (const char* expression :
       {"hot > room + 2[K]", "hot > (room + hot)/2", "-room + hot > 2[K]", "hot > -5[degC]",
        "hot > room + 0.5*(hot - room)", "2*hot - room < hot", "room - 2*hot + room", "sin(2*pi*f*t)", "sin(w*t)",
        "2*pi/w + tau", "0.5*L/tau^2*t^2 + L", "k*L + tau", "L + 2*sin(t/tau)", "2*pi*sqrt(L/9.8[m/s^2]) + tau"})
    EXPECT_THAT(run(defining(expression)).warning_codes(), IsEmpty()) << expression;
}

TEST(Quantities, ADerivativeMayHaveBareRatesButNoOtherBareUnits) {
  const std::string spring = R"({"model": {"type": "equations", "states": {"x": "1 m", "v": "0 m/s"},
                                           "derivatives": {"x": "v", "v": "-4*x - 0.1*v"}}, "time": {"stop": 1}})";
  EXPECT_THAT(run(spring).warning_codes(), IsEmpty());
  EXPECT_THAT(run(spring, {"derivatives.v=-4*x"}).warning_codes(), IsEmpty());
  EXPECT_THAT(run(spring, {"derivatives.v=-0.5*v^2"}).warning_codes(), ElementsAre("bare_factor"));
}

TEST(Quantities, AFractionOverAUnitIsRefused) {
  EXPECT_THAT(refusal(defining("L + 3/4[in]")), HasSubstr("3/4*1[in]"));
  EXPECT_THAT(refusal(R"({"model": {"type": "derby", "car": {"mass": "9/2[oz]"}}})"), HasSubstr("divides"));
  EXPECT_THAT(refusal(defining("L + 9/2 in")), HasSubstr("2*1[in]"));
}

TEST(Quantities, ATemperatureDifferenceIsShownWithoutTheScalesZero) {
  const auto shown = [](const char* expression) { return run(defining(expression, "degF")).table.rows[0][1]; };
  EXPECT_NEAR(shown("hot - room"), 18, 1e-12);
  EXPECT_NEAR(shown("abs(room - hot)/2"), 9, 1e-12);
  EXPECT_NEAR(shown("far - 390[K]"), 18, 1e-12);
  EXPECT_NEAR(shown("hot - 10[K]"), 68, 1e-12);
  EXPECT_NEAR(shown("room + (hot - room)"), 86, 1e-12);
}

std::string integrating(const std::string& signal, const std::string& time) {
  return fmt::format(R"({{"model": {{"type": "equations", "states": {{"y": 0}}, "derivatives": {{"y": "u"}},
                                     "inputs": {{"u": {{{}}}}}}}, "time": {{{}}}}})",
                     signal, time);
}

TEST(Signals, RepeatBeforeAndAfterTheirPoints) {
  const std::string shift = R"("points": [["09:00", 1], ["17:00", 0]], "interpolate": "hold", "repeat": "24 h")";
  EXPECT_NEAR(run(integrating(shift, R"("stop": "58 h")"))["final.y"], 17 * 3600, 1e-6);
  EXPECT_NEAR(run(integrating(shift, R"("start": "58 h", "stop": "-24 h")"))["final.y"], -25 * 3600, 1e-6);
  const std::string sawtooth = R"("points": [[0.1, 0], [0.3, 1], [0.4, 3]], "repeat": 0.3)";
  EXPECT_NEAR(run(integrating(sawtooth, R"("stop": 30)"))["final.y"], 100 * 0.3, 1e-9);
  EXPECT_THAT(refusal(integrating(R"("points": [[0, 0], [2, 1]], "repeat": 1)", R"("stop": 1)")),
              HasSubstr("at least 2"));
}

TEST(Signals, MonotoneInterpolationKeepsAStepFlat) {
  // Both slopes of the middle piece are 0, so it is 3x² - 2x³, whose integral to 1/2 is 3/32.
  const std::string step = R"("points": [[0, 0], [1, 0], [2, 1], [3, 1]], "interpolate": "monotone")";
  EXPECT_NEAR(run(integrating(step, R"("stop": 1.5)"))["final.y"], 3.0 / 32, 1e-12);
}

}  // namespace
}  // namespace simrun::tests
