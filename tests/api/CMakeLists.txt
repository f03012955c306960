# Programs that use the library as a user does. The unit tests of this folder are part of simrun_tests.
function(simrun_test_program name source)
  add_executable(${name} ${source})
  simrun_configure(${name})
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE simrun::simrun)
  add_test(NAME library.${name} COMMAND ${name} ${ARGN} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()

simrun_test_program(old_headers ${PROJECT_SOURCE_DIR}/packaging/consumer/version_0_1.cpp)

# Saves the first fenced block of a language in the variable `page`, and leaves there what follows it.
function(simrun_take_block language file)
  if(NOT page MATCHES "```${language}[^\n]*\n([^`]*)```(.*)")
    message(FATAL_ERROR "docs/library.md lacks a ${language} block")
  endif()
  set(code "${CMAKE_MATCH_1}")
  set(page "${CMAKE_MATCH_2}" PARENT_SCOPE)
  file(CONFIGURE OUTPUT ${file} CONTENT "@code@" @ONLY)
endfunction()

# Each C++ block of the manual's page is a whole program. It is given the page's scenario, and must exit with 0.
set(manual ${PROJECT_SOURCE_DIR}/docs/library.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${manual})
file(READ ${manual} page)
simrun_take_block(json manual.json)
file(READ ${manual} page)
set(count 0)
while(page MATCHES "```cpp")
  math(EXPR count "${count} + 1")
  simrun_take_block(cpp manual_${count}.cpp)
  simrun_test_program(manual_${count} ${CMAKE_CURRENT_BINARY_DIR}/manual_${count}.cpp
                      ${CMAKE_CURRENT_BINARY_DIR}/manual.json)
endwhile()
