# Each target links only the modules that it needs.
function(simrun_fuzzer name module)
  add_executable(fuzz_${name} ${name}.cpp)
  simrun_configure(fuzz_${name})
  target_link_libraries(fuzz_${name} PRIVATE simrun_${module})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endfunction()

simrun_fuzzer(units core)
simrun_fuzzer(expressions expr)
simrun_fuzzer(tables scenario)
simrun_fuzzer(scenarios api)
