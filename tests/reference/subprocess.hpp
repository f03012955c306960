#pragma once

#include <string>
#include <vector>

namespace reference {

struct ProcessOutput {
  int exit_code = 0;  // 128 plus the signal, if one ended it
  bool timed_out = false;
  std::string out;
  std::string err;
};

// Runs a program on `input`, and kills it once it has used `seconds` of processor time, or has hung for far longer.
ProcessOutput run_process(std::vector<std::string> arguments, const std::string& input, int seconds);

}  // namespace reference
