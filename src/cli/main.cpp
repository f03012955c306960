#include "simrun/command_line.hpp"

int main(int argc, char** argv) { return simrun::run_command_line(argc, argv); }
