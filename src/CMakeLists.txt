simrun_module(core USES PkgConfig::SLEEF Boost::headers TBB::tbb)
target_include_directories(simrun_core SYSTEM PRIVATE ${RANDOM123_INCLUDE_DIR})

if(asmjit_FOUND)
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
simrun_module(models AFTER run USES Eigen3::Eigen simrun_geographiclib simrun_pugixml)
simrun_module(output AFTER run)
include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
simrun_embed_report(simrun_output)
set_source_files_properties(output/summary.cpp PROPERTIES COMPILE_DEFINITIONS SIMRUN_VERSION="${PROJECT_VERSION}")

simrun_module(app AFTER output USES simrun_models)
add_library(simrun::simrun ALIAS simrun_app)

simrun_module(cli AFTER app USES CLI11::CLI11 spdlog::spdlog_header_only WITHOUT main.cpp)
add_executable(simrun cli/main.cpp)
simrun_configure(simrun)
target_link_libraries(simrun PRIVATE simrun_cli)
set_target_properties(simrun PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
