# Compiles the report's script and style into a target, as the functions of src/output/report/assets.hpp.
function(simrun_embed_report target)
  set(folder ${PROJECT_SOURCE_DIR}/src/output/report)
  set(script_files types.js axes.js marks.js frame.js globe.js readings.js clock.js player.js saving.js panel.js
      input.js)
  set(style_files report.css)
  set(script "\"use strict\";\n")
  set(style "")
  foreach(part script style)
    foreach(name IN LISTS ${part}_files)
      file(READ ${folder}/${name} text)
      string(APPEND ${part} "${text}")
      set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${folder}/${name})
    endforeach()
  endforeach()
  set(source ${CMAKE_CURRENT_BINARY_DIR}/report_assets.cpp)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[
#include "output/report/assets.hpp"

// GCC and Clang take longer strings than the standard asks them to.
#pragma GCC diagnostic ignored "-Woverlength-strings"

std::string_view simrun::plot::report_script() { return R"embedded(@script@)embedded"; }
std::string_view simrun::plot::report_style() { return R"embedded(@style@)embedded"; }
]])
  target_sources(${target} PRIVATE ${source})
endfunction()
