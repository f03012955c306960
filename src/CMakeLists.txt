# Each of these folders is compiled as one unit, with those inside it that are not listed themselves.
set(SIMRUN_UNITS core expr scenario ode ode/delays ode/events ode/methods ode/multirate ode/sensitivity observe
    observe/baseline sim models/actors models/nbody/common models/nbody/particles study study/designs study/records study/search
    output output/plot output/report)
# Only the inner loops repay -O3. A release build is quicker with these units at lower levels.
set(SIMRUN_O1_FOLDERS api api/verify cli cli/test models/analysis models/analysis/matrices models/constraints
    models/events models/queue/read models/sbml observe/baseline output/plot output/report study/records study/search)
set(SIMRUN_O2_FOLDERS models models/actors models/derby models/loops models/loops/events models/nbody/common models/reactions observe output
    scenario sim study study/designs)

# It configures fmt in its own way, so it is compiled alone.
set_source_files_properties(core/write_number.cpp PROPERTIES COMPILE_OPTIONS -UFMT_SHARED SKIP_PRECOMPILE_HEADERS ON)
simrun_module(core USES PkgConfig::SLEEF Boost::headers TBB::tbb)
target_include_directories(simrun_core SYSTEM PRIVATE ${RANDOM123_INCLUDE_DIR})

if(asmjit_FOUND)
  if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
    # Generated code passes vectors in registers. Clang expects them there only if the whole file is compiled for AVX.
    set_source_files_properties(expr/jit/x86_lane_functions.cpp PROPERTIES COMPILE_OPTIONS -mavx SKIP_PRECOMPILE_HEADERS ON)
  endif()
  simrun_module(expr AFTER core USES TBB::tbb asmjit::asmjit WITHOUT jit/native_absent.cpp)
else()
  simrun_module(expr AFTER core USES TBB::tbb WITHOUT jit/instruction_emitter.cpp jit/register_allocator.cpp jit/x86_emitter.cpp
                jit/x86_lane_functions.cpp jit/x86_loop_emitter.cpp)
endif()

if(TARGET simrun_klu)
  simrun_module(linalg AFTER expr USES Eigen3::Eigen simrun_klu WITHOUT pivoting_lu_absent.cpp)
else()
  simrun_module(linalg AFTER expr USES Eigen3::Eigen WITHOUT pivoting_lu_klu.cpp)
endif()

if(SIMRUN_HAS_CVODE)
  simrun_module(ode AFTER linalg USES simrun_cvode WITHOUT methods/implicit/bdf_absent.cpp)
else()
  simrun_module(ode AFTER linalg WITHOUT methods/implicit/bdf_cvode.cpp)
endif()

simrun_module(scenario AFTER ode USES nlohmann_json::nlohmann_json Iconv::Iconv)
simrun_module(observe AFTER scenario)
simrun_module(sim AFTER observe)
simrun_module(models AFTER sim USES Boost::headers Eigen3::Eigen simrun_geographiclib simrun_pugixml ${CMAKE_DL_LIBS})
target_include_directories(simrun_models SYSTEM PRIVATE ${SBML_INCLUDE_DIR})
simrun_module(study AFTER sim USES Boost::headers Eigen3::Eigen NLopt::nlopt Threads::Threads)
simrun_module(output AFTER sim)
include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
simrun_embed_report(simrun_output)
target_compile_definitions(simrun_output PRIVATE SIMRUN_VERSION="${PROJECT_VERSION}")

simrun_module(api AFTER output USES simrun_models simrun_study)

simrun_module(cli AFTER api USES CLI11::CLI11 spdlog::spdlog_header_only WITHOUT main.cpp)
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
