#include "output/output_file.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <utility>

#include "core/text.hpp"
#include "simrun/error.hpp"

namespace simrun::output {
namespace {

constexpr std::size_t buffer_size = std::size_t{1} << 16U;

/// Where a chain of links ends, whether or not anything is there yet.
std::filesystem::path link_target(std::filesystem::path path) {
  std::error_code error;
  for (int depth = 0; depth < 40 && std::filesystem::is_symlink(path, error); ++depth) {
    path = path.parent_path() / std::filesystem::read_symlink(path, error);
  }
  return path;
}

}  // namespace

OutputFile::OutputFile(std::string path) : path_(std::move(path)), buffer_(buffer_size) {
  struct stat status{};
  if (path_ == "-") {
    descriptor_ = STDOUT_FILENO;
  } else if (path_.starts_with("/dev/std") || path_.starts_with("/dev/fd/") ||
             (stat(path_.c_str(), &status) == 0 && !S_ISREG(status.st_mode))) {
    descriptor_ = open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
  } else {
    open_replacement();
  }
  if (descriptor_ < 0) fail();
}

void OutputFile::open_replacement() {
  const std::filesystem::path target = link_target(path_);
  target_ = target;
  struct stat old{};
  const bool exists = stat(target_.c_str(), &old) == 0;
  if (exists && access(target_.c_str(), W_OK) != 0) return;
  for (int attempt = 0; attempt < 100 && descriptor_ < 0; ++attempt) {
    const std::string name =
        target.parent_path() / (".simrun-" + std::to_string(getpid()) + "-" + std::to_string(attempt));
    descriptor_ = open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor_ >= 0) temporary_ = name;
    if (descriptor_ < 0 && errno != EEXIST) return;
  }
  if (exists && descriptor_ >= 0) fchmod(descriptor_, old.st_mode & 0777U);
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0 && path_ != "-") close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void OutputFile::fail() const {
  throw Error(Error::Kind::output,
              "cannot write " + (path_ == "-" ? "to standard output" : quote(path_)) + ": " + std::strerror(errno));
}

void OutputFile::write(std::string_view text) { wrote(std::ranges::copy(text, reserve(text.size())).out); }

void OutputFile::make_room(std::size_t size) {
  flush();
  if (size > buffer_.size()) buffer_.resize(size);
  if (on_flush) on_flush();
}

void OutputFile::flush() {
  const std::size_t size = std::exchange(used_, 0);
  for (std::size_t done = 0; done < size && !reader_has_left_;) {
    const ssize_t count = ::write(descriptor_, buffer_.data() + done, size - done);
    if (count >= 0) {
      done += static_cast<std::size_t>(count);
    } else if (errno == EPIPE) {
      reader_has_left_ = true;
    } else if (errno == EAGAIN) {
      pollfd waiting{descriptor_, POLLOUT, 0};
      poll(&waiting, 1, -1);
    } else if (errno != EINTR) {
      fail();
    }
  }
}

void OutputFile::publish() {
  if (!temporary_.empty() && rename(temporary_.c_str(), target_.c_str()) != 0) fail();
  temporary_.clear();
}

void OutputFile::commit() {
  flush();
  if (temporary_.empty()) return;
  if (close(std::exchange(descriptor_, -1)) != 0 || rename(temporary_.c_str(), target_.c_str()) != 0) fail();
  temporary_.clear();
}

}  // namespace simrun::output
