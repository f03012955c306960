# Only the inner loops repay -O3. A release build is quicker with these folders at lower levels.
set(SIMRUN_O1_FOLDERS app cli cli/test output/plot output/report run/baseline run/verify study/records study/search)
set(SIMRUN_O2_FOLDERS models models/actors models/bodies models/derby output run scenario study study/designs)

simrun_module(core USES PkgConfig::SLEEF Boost::headers TBB::tbb)
target_include_directories(simrun_core SYSTEM PRIVATE ${RANDOM123_INCLUDE_DIR})

if(asmjit_FOUND)
  if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
    # Generated code passes vectors in registers. Clang expects them there only if the whole file is compiled for AVX.
    set_source_files_properties(expr/x86_lane_functions.cpp PROPERTIES COMPILE_OPTIONS -mavx SKIP_PRECOMPILE_HEADERS ON)
  endif()
  simrun_module(expr AFTER core USES asmjit::asmjit WITHOUT native_absent.cpp)
else()
  simrun_module(expr AFTER core WITHOUT native_x86.cpp x86_registers.cpp x86_lane_functions.cpp)
endif()

simrun_module(scenario AFTER expr USES nlohmann_json::nlohmann_json)

if(SIMRUN_HAS_CVODE)
  simrun_module(ode AFTER scenario USES Eigen3::Eigen simrun_cvode WITHOUT methods/bdf_absent.cpp)
else()
  simrun_module(ode AFTER scenario USES Eigen3::Eigen WITHOUT methods/bdf_cvode.cpp)
endif()

simrun_module(run AFTER ode)
simrun_module(models AFTER run USES Boost::headers Eigen3::Eigen simrun_geographiclib simrun_pugixml)
simrun_module(study AFTER run USES Boost::headers Eigen3::Eigen NLopt::nlopt Threads::Threads)
simrun_module(output AFTER run)
include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
simrun_embed_report(simrun_output)
target_compile_definitions(simrun_output PRIVATE SIMRUN_VERSION="${PROJECT_VERSION}")

simrun_module(app AFTER output USES simrun_models simrun_study)

simrun_module(cli AFTER app USES CLI11::CLI11 spdlog::spdlog_header_only WITHOUT main.cpp)
add_library(simrun::simrun ALIAS simrun_cli)

add_executable(simrun cli/main.cpp)
simrun_configure(simrun)
target_link_libraries(simrun PRIVATE simrun_cli)
set_target_properties(simrun PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

if(MPI_C_FOUND)
  add_executable(simrun-mpi mpi/main.cpp)
  simrun_configure(simrun-mpi)
  target_link_libraries(simrun-mpi PRIVATE simrun_cli MPI::MPI_C)
  set_target_properties(simrun-mpi PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()
