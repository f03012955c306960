find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
set(reference_sources ${test_sources})
list(FILTER reference_sources INCLUDE REGEX ^reference/)
list(FILTER test_sources EXCLUDE REGEX ^reference/)
add_executable(simrun_tests)
simrun_configure(simrun_tests)
simrun_add_sources(simrun_tests ${test_sources})
# The tests spend their time in the library, and optimising them would only slow the build.
target_compile_options(simrun_tests PRIVATE -O0)
target_include_directories(simrun_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(simrun_tests PRIVATE simrun::simrun GTest::gmock GTest::gtest_main)
gtest_discover_tests(simrun_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES PROPERTIES TIMEOUT 120)

find_program(SIMRUN_PYTHON python3 PATHS /usr/bin NO_DEFAULT_PATH)
find_program(SIMRUN_PYTHON python3 REQUIRED)
file(GLOB command_line_tests CONFIGURE_DEPENDS cli/test_*.py)
foreach(script IN LISTS command_line_tests)
  cmake_path(GET script STEM name)
  add_test(NAME cli.${name} COMMAND ${SIMRUN_PYTHON} -B ${script})
  set_tests_properties(cli.${name} PROPERTIES TIMEOUT 300 ENVIRONMENT
                       "SIMRUN=$<TARGET_FILE:simrun>;SIMRUN_SANITIZED=$<BOOL:${SIMRUN_SANITIZE}>")
endforeach()

add_subdirectory(api)

# Every example has checks of its own.
add_test(NAME scenarios COMMAND simrun test scenarios --timeout 300 --junit ${CMAKE_CURRENT_BINARY_DIR}/scenarios.xml
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
# Nothing here may be passed over as a mere base, or as some other kind of file.
set_tests_properties(scenarios PROPERTIES FAIL_REGULAR_EXPRESSION "(^|\n)skip |\\(no checks\\)")

# The reference test shares no code with simrun, and runs it as a program. See docs/reference-test.md.
find_package(Threads REQUIRED)
add_executable(reference_test)
simrun_configure(reference_test)
simrun_add_sources(reference_test ${reference_sources})
target_compile_options(reference_test PRIVATE -O2)
target_link_libraries(reference_test PRIVATE nlohmann_json::nlohmann_json Threads::Threads)
add_test(NAME reference COMMAND reference_test --simrun $<TARGET_FILE:simrun> --max-skipped 15 --timeout 30
                                --count $<IF:$<BOOL:${SIMRUN_SANITIZE}>,150,3000>)
set_tests_properties(reference PROPERTIES TIMEOUT 600)
