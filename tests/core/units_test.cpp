#include "core/units/units.hpp"

#include <gmock/gmock.h>

#include <numbers>

#include "core/diagnostic.hpp"
#include "support/messages.hpp"

namespace simrun::tests {
namespace {

using testing::HasSubstr;
namespace d = dimensions;

struct Conversion {
  const char* text;
  double value;
  Dimension dimension;
};

Quantity quantity(const std::string& text) { return parse_quantity(text).value_or(Quantity{-1, {}}); }

std::string fault_in(const std::string& unit) {
  return message_from<TextError>([&] { parse_unit(unit); });
}

TEST(Units, ExactDefinitionsGiveTheNearestDouble) {
  for (const Conversion& each : std::initializer_list<Conversion>{{"4.375 in", 0.111125, d::length},
                                                                  {"42 ft", 12.8016, d::length},
                                                                  {"1 mi", 1609.344, d::length},
                                                                  {"5 oz", 0.141747615625, d::mass},
                                                                  {"1 lb", 0.45359237, d::mass},
                                                                  {"1 lbf", 4.4482216152605, d::force},
                                                                  {"60 mph", 26.8224, d::speed},
                                                                  {"1 gal", 0.003785411784, d::volume},
                                                                  {"1 atm", 101325, d::pressure},
                                                                  {"0.1 ms", 1e-4, d::time},
                                                                  {"1h", 3600, d::time},
                                                                  {"2 min", 120, d::time},
                                                                  {"1 yr", 31557600, d::time},
                                                                  {"1 kWh", 3.6e6, d::energy},
                                                                  {"3 µm", 3e-6, d::length},
                                                                  {"-2.5e3 g", -2.5, d::mass},
                                                                  {"2 Kilometres", 2000, d::length},
                                                                  {"1.5 × 10⁻³ m", 1.5e-3, d::length},
                                                                  {"20\u00A0℃", 293.15, d::temperature},
                                                                  {"5 %", 0.05, d::none},
                                                                  {"20 degC", 293.15, d::temperature},
                                                                  {"-40 °F", 233.15, d::temperature}}) {
    EXPECT_EQ(quantity(each.text).value, each.value) << each.text;
    EXPECT_EQ(quantity(each.text).unit.dimension, each.dimension) << each.text;
  }
}

TEST(Units, CombineByProductsQuotientsAndPowers) {
  for (const Conversion& each : std::initializer_list<Conversion>{{"9.8 m/s^2", 9.8, d::acceleration},
                                                                  {"9.8 m/s/s", 9.8, d::acceleration},
                                                                  {"9.8 m·s⁻²", 9.8, d::acceleration},
                                                                  {"2 N m", 2, d::energy},
                                                                  {"1 g/cm**3", 1000, d::mass / d::volume},
                                                                  {"3 kg/(m s)", 3, d::pressure * d::time},
                                                                  {"12 per hour", 12.0 / 3600, d::frequency},
                                                                  {"6 1/min", 0.1, d::frequency},
                                                                  {"36 km per hour", 10, d::speed},
                                                                  {"180 deg", std::numbers::pi, d::none},
                                                                  {"60 rpm", 2 * std::numbers::pi, d::frequency},
                                                                  {"2 degC/s", 2, d::temperature / d::time},
                                                                  {"1 cm^(1/2)", 0.1, d::length.to_the(0.5)}}) {
    EXPECT_DOUBLE_EQ(quantity(each.text).value, each.value) << each.text;
    EXPECT_EQ(quantity(each.text).unit.dimension, each.dimension) << each.text;
  }
}

TEST(Units, ShortDecimalsSurviveTheTripThroughSi) {
  for (const char* name : {"in", "ft", "oz", "deg", "mph", "ms", "degF"}) {
    const Unit unit = parse_unit(name);
    for (int hundredths = -300; hundredths <= 300; ++hundredths) {
      ASSERT_EQ(unit.from_si(unit.to_si(hundredths / 100.0)), hundredths / 100.0) << name;
    }
  }
}

TEST(Units, OtherTextIsNotAQuantity) {
  for (const char* text : {"", "5", "m", "2*m", "1/2", "2^3", "5 kgg", "1 + 2", "2[m]"}) {
    EXPECT_FALSE(parse_quantity(text).has_value()) << text;
  }
}

TEST(Units, FaultsSayWhatToWrite) {
  EXPECT_THAT(fault_in("metr"), HasSubstr("did you mean 'metre'"));
  EXPECT_THAT(fault_in("J/kg K"), HasSubstr("brackets"));
  EXPECT_THAT(fault_in("m^"), HasSubstr("power"));
  EXPECT_THAT(fault_in("(m"), HasSubstr("')'"));
  EXPECT_THAT(fault_in("km^999"), HasSubstr("too large"));
}

TEST(Units, TheSiUnitOfADimensionReadsBack) {
  for (const Dimension& dimension : {d::none, d::frequency, d::force, d::voltage / d::current, d::time.to_the(-0.5)}) {
    EXPECT_EQ(parse_unit(si_unit(dimension)).dimension, dimension) << si_unit(dimension);
    EXPECT_TRUE(parse_unit(si_unit(dimension)).is_si()) << si_unit(dimension);
  }
}

TEST(Units, APowerMustBeFinite) {
  for (const char* unit : {"1/s^(2/0)", "m^(0/0)", "m^1e300"}) EXPECT_THAT(fault_in(unit), HasSubstr("power")) << unit;
}

}  // namespace
}  // namespace simrun::tests
