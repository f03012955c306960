# Warnings, arithmetic and sanitizers, for all of the project's own code.
function(simrun_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF)
  # Contraction is off because the expression graph decides where a multiply and an add are fused.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wshadow -ffp-contract=off -fno-math-errno)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src PUBLIC ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(${target} PRIVATE fmt::fmt)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    # These fire inside std::string, std::vector and std::shared_ptr on correct code.
    target_compile_options(${target} PRIVATE -Wno-restrict -Wno-stringop-overflow -Wno-array-bounds
                                             -Wno-maybe-uninitialized)
  endif()
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
    # This takes every reference that a temporary view returns, as in node["key"].text(), to point into the view.
    target_compile_options(${target} PRIVATE -Wno-dangling-reference)
  endif()
  if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
    target_compile_options(${target} PRIVATE -Wno-deprecated-declarations)  # libstdc++ 12 uses what it deprecates
  endif()
  if(SIMRUN_WERROR)
    target_compile_options(${target} PRIVATE -Werror)
  endif()
  if(SIMRUN_SANITIZE)
    target_compile_definitions(${target} PRIVATE _GLIBCXX_ASSERTIONS)
    target_compile_options(${target} PRIVATE -fsanitize=address,undefined -fno-sanitize-recover=all)
    # These guard every use of a pointer, and double the time to compile. The address sanitizer sees most of the same.
    target_compile_options(${target} PRIVATE -fno-sanitize=null,alignment,vptr,pointer-overflow,object-size)
    # This check reads a signature from in front of a called function, where generated code has no memory.
    target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)
    target_link_options(${target} PUBLIC -fsanitize=address,undefined)
  endif()
  if(SIMRUN_FUZZ)
    target_compile_options(${target} PRIVATE -fsanitize=fuzzer-no-link)
  endif()
endfunction()

# Precompiled headers would defeat a compiler cache, and a launcher is most likely one.
if(CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_DISABLE_PRECOMPILE_HEADERS ON)
endif()

# A folder is optimised less if the directory's SIMRUN_O1_FOLDERS or SIMRUN_O2_FOLDERS names it.
function(simrun_set_level source folder)
  foreach(level O1 O2)
    if(folder IN_LIST SIMRUN_${level}_FOLDERS)
      set_property(SOURCE ${source} APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-${level}>)
    endif()
  endforeach()
  if(folder IN_LIST SIMRUN_O1_FOLDERS AND CMAKE_CXX_COMPILER_ID STREQUAL GNU
     AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
    # At -O1 some of the target's defaults differ, and g++ refuses a header that was compiled at -O3.
    set_property(SOURCE ${source} PROPERTY SKIP_PRECOMPILE_HEADERS ON)
  endif()
endfunction()

# The nearest folder above a source that the directory's SIMRUN_UNITS names, or else the source's own.
function(simrun_unit_of source result)
  cmake_path(GET source PARENT_PATH own)
  set(folder ${own})
  while(folder AND NOT folder IN_LIST SIMRUN_UNITS)
    cmake_path(GET folder PARENT_PATH folder)
  endwhile()
  if(NOT folder)
    set(folder ${own})
  endif()
  set(${result} ${folder} PARENT_SCOPE)
endfunction()

# The sources of a folder are compiled as one unit, so that the templates they share are instantiated once.
# CMake's own unity build could not give a unit its level of optimisation.
function(simrun_add_sources target)
  set(folders)
  foreach(source IN LISTS ARGN)
    simrun_unit_of(${source} folder)
    get_source_file_property(own_options ${source} COMPILE_OPTIONS)
    if(SIMRUN_UNITY AND NOT own_options)
      list(APPEND folders ${folder})
      string(APPEND includes_of_${folder} "#include \"${CMAKE_CURRENT_SOURCE_DIR}/${source}\"\n")
    else()
      target_sources(${target} PRIVATE ${source})
      simrun_set_level(${source} ${folder})
    endif()
  endforeach()
  list(REMOVE_DUPLICATES folders)
  foreach(folder IN LISTS folders)
    set(unit ${CMAKE_CURRENT_BINARY_DIR}/units/${folder}.cpp)
    file(CONFIGURE OUTPUT ${unit} CONTENT "${includes_of_${folder}}" @ONLY)
    target_sources(${target} PRIVATE ${unit})
    simrun_set_level(${unit} ${folder})
  endforeach()
  # g++ takes an included source for a header, where a class could not hold a private type.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endfunction()

# The common headers have a target of their own, as g++ reuses them only where all of its macros are also defined.
if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
  file(CONFIGURE OUTPUT precompiled.cpp CONTENT "")
  add_library(simrun_precompiled OBJECT EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/precompiled.cpp)
  simrun_configure(simrun_precompiled)
  target_precompile_headers(simrun_precompiled PRIVATE ${PROJECT_SOURCE_DIR}/cmake/precompiled.hpp)
endif()

# A folder of src/ as a static library that sees the module named by AFTER, and so all those before it.
function(simrun_module name)
  cmake_parse_arguments(PARSE_ARGV 1 MODULE "" "AFTER" "USES;WITHOUT")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${name}/*.cpp)
  list(TRANSFORM MODULE_WITHOUT PREPEND ${name}/)
  list(REMOVE_ITEM sources ${MODULE_WITHOUT} "")
  add_library(simrun_${name} STATIC)
  simrun_configure(simrun_${name})
  simrun_add_sources(simrun_${name} ${sources})
  if(TARGET simrun_precompiled)
    target_precompile_headers(simrun_${name} REUSE_FROM simrun_precompiled)
  endif()
  set_property(GLOBAL APPEND PROPERTY SIMRUN_MODULES simrun_${name})
  target_link_libraries(simrun_${name} PRIVATE ${MODULE_USES})
  if(MODULE_AFTER)
    target_link_libraries(simrun_${name} PUBLIC simrun_${MODULE_AFTER})
  endif()
endfunction()
