# Builds by itself against an installed simrun, and as a part of simrun's own tests.
cmake_minimum_required(VERSION 3.25)
project(simrun_examples LANGUAGES CXX)

if(NOT TARGET simrun::simrun)
  find_package(simrun REQUIRED)
endif()

foreach(example follow_actors pendulum)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE simrun::simrun)
endforeach()

if(SIMRUN_TESTS)
  simrun_configure(follow_actors)
  simrun_configure(pendulum)  # tests/cli/test_user_model.py runs it
  add_test(NAME example.follow_actors COMMAND follow_actors)
  set_tests_properties(example.follow_actors PROPERTIES PASS_REGULAR_EXPRESSION
                       "closest: 10\\.00 m at t = 10\\.00 s.*closest: 10\\.00 m at t = 6\\.67 s")
endif()
