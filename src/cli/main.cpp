#include "cli/job.hpp"

int main(int argc, char** argv) { return simrun::run_command_line(argc, argv); }
