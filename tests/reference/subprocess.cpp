#include "subprocess.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>

namespace reference {
namespace {

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {
    if (number < 0) throw std::system_error(errno, std::generic_category(), "cannot open a file");
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { close(number_); }
  int number() const { return number_; }

 private:
  int number_;
};

pid_t spawn(std::vector<std::string>& arguments, const std::array<int, 3>& streams) {
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int i = 0; i < 3; ++i) posix_spawn_file_actions_adddup2(&actions, streams.at(std::size_t(i)), i);
  pid_t child = 0;
  const int error = posix_spawnp(&child, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot run " + arguments[0]);
  return child;
}

// False if nothing came for `seconds`.
bool read_to_end(int descriptor, std::string& text, int seconds) {
  std::array<char, 4096> buffer{};
  for (pollfd waiting = {descriptor, POLLIN, 0}; poll(&waiting, 1, 1000 * seconds) > 0;) {
    const ssize_t count = read(descriptor, buffer.data(), buffer.size());
    if (count <= 0) return true;
    text.append(buffer.data(), std::size_t(count));
  }
  return false;
}

}  // namespace

ProcessOutput run_process(std::vector<std::string> arguments, const std::string& input, int seconds) {
  const Descriptor in(memfd_create("in", MFD_CLOEXEC));
  const Descriptor err(memfd_create("err", MFD_CLOEXEC));
  std::array<int, 2> ends{};
  if (pwrite(in.number(), input.data(), input.size(), 0) != ssize_t(input.size()) || pipe2(ends.data(), O_CLOEXEC) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot prepare a run");
  const Descriptor out(ends[0]);
  const pid_t child = spawn(arguments, {in.number(), Descriptor(ends[1]).number(), err.number()});
  const rlimit limit = {rlim_t(seconds), rlim_t(seconds)};
  prlimit(child, RLIMIT_CPU, &limit, nullptr);

  ProcessOutput output;
  if (!read_to_end(out.number(), output.out, 20 * seconds)) kill(child, SIGKILL);
  int status = 0;
  waitpid(child, &status, 0);
  output.timed_out = WIFSIGNALED(status) && (WTERMSIG(status) == SIGKILL || WTERMSIG(status) == SIGXCPU);
  output.exit_code = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  lseek(err.number(), 0, SEEK_SET);
  read_to_end(err.number(), output.err, seconds);
  return output;
}

}  // namespace reference
