# The settings of the sanitized build, for `cmake -C`. They are chosen for the least time to build and then test.
set(CMAKE_C_COMPILER clang-22 CACHE FILEPATH "")
set(CMAKE_CXX_COMPILER clang++-22 CACHE FILEPATH "")
set(CMAKE_BUILD_TYPE Sanitize CACHE STRING "")
# Inlining makes the tests many times faster. Careful choice of instructions only slows the build.
# LLVM's fast register allocator would save more, but at -O1 it loses values when an exception is thrown.
set(CMAKE_CXX_FLAGS_SANITIZE "-O1 -g1 -mllvm -fast-isel" CACHE STRING "")
set(SIMRUN_SANITIZE ON CACHE BOOL "")
