find_package(GSL REQUIRED)
set(SIMRUN_PEER_PREFIX "" CACHE PATH "Where the SUNDIALS to compare with is installed; by default, the system's")

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)

foreach(timer simrun_timer observer_timer)
  add_executable(${timer} ${timer}.cpp)
  simrun_configure(${timer})
  target_link_libraries(${timer} PRIVATE simrun::simrun)
endforeach()

# The peers get every advantage that a user could give them.
file(GLOB peer_sources CONFIGURE_DEPENDS peers/*.cpp)
foreach(source IN LISTS peer_sources)
  cmake_path(GET source STEM peer)
  add_executable(peer_${peer} ${source})
  target_compile_features(peer_${peer} PRIVATE cxx_std_20)
  target_compile_options(peer_${peer} PRIVATE -O3 -march=native -fno-math-errno)
  target_include_directories(peer_${peer} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  list(APPEND peers peer_${peer})
endforeach()
target_link_options(peer_empty PRIVATE LINKER:--no-as-needed)
target_link_libraries(peer_odeint PRIVATE Boost::headers)
target_link_libraries(peer_geodesic PRIVATE simrun_geographiclib)
target_link_libraries(peer_gsl PRIVATE GSL::gsl)
if(SIMRUN_PEER_PREFIX)
  target_include_directories(peer_cvode SYSTEM PRIVATE ${SIMRUN_PEER_PREFIX}/include)
  target_link_libraries(peer_cvode PRIVATE ${SIMRUN_PEER_PREFIX}/lib/libsundials_cvode.so
                                           ${SIMRUN_PEER_PREFIX}/lib/libsundials_core.so)
else()
  target_link_libraries(peer_cvode PRIVATE simrun_cvode)
endif()

add_custom_target(benchmarks DEPENDS simrun simrun_timer observer_timer ${peers})
