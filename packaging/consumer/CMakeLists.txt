# A user's project. It fetches simrun if it is given a repository, and otherwise looks for an installed one.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)
enable_testing()

if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(simrun GIT_REPOSITORY ${REPOSITORY} GIT_TAG main)
  FetchContent_MakeAvailable(simrun)
else()
  find_package(simrun 0.1 REQUIRED)
endif()

foreach(program consumer version_0_1)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE simrun::simrun)
  add_test(NAME ${program} COMMAND ${program})
endforeach()
