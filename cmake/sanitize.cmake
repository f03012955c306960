# The settings of the sanitized build, for `cmake -C`. They are chosen for the least time to build and then test.
set(CMAKE_C_COMPILER clang-22 CACHE FILEPATH "")
set(CMAKE_CXX_COMPILER clang++-22 CACHE FILEPATH "")
set(CMAKE_BUILD_TYPE Sanitize CACHE STRING "")
# Inlining makes the tests many times faster. Careful choice of instructions and registers only slows the build.
set(CMAKE_CXX_FLAGS_SANITIZE "-O1 -g1 -mllvm -fast-isel -mllvm -regalloc=fast -mllvm -optimize-regalloc=0"
    CACHE STRING "")
set(SIMRUN_SANITIZE ON CACHE BOOL "")
