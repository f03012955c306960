#include "observe/figures/colour_names.hpp"

#include <algorithm>
#include <iterator>
#include <sstream>
#include <vector>

#include "core/text.hpp"

namespace simrun::plot {
namespace {

/// The named colours of CSS Color Module Level 4.
constexpr const char* css_colours =
    "aliceblue antiquewhite aqua aquamarine azure beige bisque black blanchedalmond blue blueviolet brown burlywood "
    "cadetblue chartreuse chocolate coral cornflowerblue cornsilk crimson cyan darkblue darkcyan darkgoldenrod "
    "darkgray darkgreen darkgrey darkkhaki darkmagenta darkolivegreen darkorange darkorchid darkred darksalmon "
    "darkseagreen darkslateblue darkslategray darkslategrey darkturquoise darkviolet deeppink deepskyblue dimgray "
    "dimgrey dodgerblue firebrick floralwhite forestgreen fuchsia gainsboro ghostwhite gold goldenrod gray green "
    "greenyellow grey honeydew hotpink indianred indigo ivory khaki lavender lavenderblush lawngreen lemonchiffon "
    "lightblue lightcoral lightcyan lightgoldenrodyellow lightgray lightgreen lightgrey lightpink lightsalmon "
    "lightseagreen lightskyblue lightslategray lightslategrey lightsteelblue lightyellow lime limegreen linen "
    "magenta maroon mediumaquamarine mediumblue mediumorchid mediumpurple mediumseagreen mediumslateblue "
    "mediumspringgreen mediumturquoise mediumvioletred midnightblue mintcream mistyrose moccasin navajowhite navy "
    "oldlace olive olivedrab orange orangered orchid palegoldenrod palegreen paleturquoise palevioletred papayawhip "
    "peachpuff peru pink plum powderblue purple rebeccapurple red rosybrown royalblue saddlebrown salmon sandybrown "
    "seagreen seashell sienna silver skyblue slateblue slategray slategrey snow springgreen steelblue tan teal "
    "thistle tomato turquoise violet wheat white whitesmoke yellow yellowgreen ";

}  // namespace

std::string read_colour(const ConfigNode& entry) {
  std::string colour = lowercase(trimmed(entry.text()));
  const bool is_hex = (colour.size() == 4 || colour.size() == 7) && colour.front() == '#' &&
                      colour.find_first_not_of("0123456789abcdef", 1) == std::string::npos;
  if (is_hex) return colour;
  std::istringstream list(css_colours);
  const std::vector<std::string> names{std::istream_iterator<std::string>(list), {}};
  if (std::ranges::count(names, colour) > 0) return colour;
  entry.fail("expected a colour such as 'red' or '#0072b2', found " + quote(entry.text()) +
             (nearest_name(colour, names) ? suggestion(colour, names) : ""));
}

}  // namespace simrun::plot
