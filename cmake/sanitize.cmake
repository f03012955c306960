# The settings of the sanitized build, for `cmake -C`. Unoptimised clang compiles it five times faster than g++ -O1.
set(CMAKE_C_COMPILER clang-22 CACHE FILEPATH "")
set(CMAKE_CXX_COMPILER clang++-22 CACHE FILEPATH "")
set(CMAKE_BUILD_TYPE Sanitize CACHE STRING "")
set(CMAKE_CXX_FLAGS_SANITIZE "-g1" CACHE STRING "")
set(SIMRUN_SANITIZE ON CACHE BOOL "")
