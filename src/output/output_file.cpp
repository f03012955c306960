#include "output/output_file.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <utility>

#include "core/control_characters.hpp"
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

/// The names of the temporary files. A run has only a few.
std::array<std::atomic<const char*>, 16> unfinished_files{};

void replace_entry(const char* old_name, const char* new_name) {
  for (std::atomic<const char*>& entry : unfinished_files) {
    if (const char* expected = old_name; entry.compare_exchange_strong(expected, new_name)) return;
  }
}

/// A new file in `folder`, whose name it gives back. Negative if there can be none.
int create_temporary(const std::filesystem::path& folder, mode_t mode, std::string& name) {
  for (int attempt = 0; attempt < 100; ++attempt) {
    const std::string tried = folder / (".simrun-" + std::to_string(getpid()) + "-" + std::to_string(attempt));
    const int descriptor = open(tried.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (descriptor >= 0) name = tried;
    if (descriptor >= 0 || errno != EEXIST) return descriptor;
  }
  return -1;
}

/// Only root may give a file away, but a member of its group may keep that.
bool keep_owner(int descriptor, const struct stat& old) {
  return fchown(descriptor, old.st_uid, old.st_gid) == 0 || fchown(descriptor, static_cast<uid_t>(-1), old.st_gid) == 0;
}

/// Some file systems have nothing to synchronise.
bool reaches_disk(int descriptor) { return fsync(descriptor) == 0 || errno == EINVAL || errno == ENOTSUP; }

bool copy_content(int from, int to) {
  std::vector<char> block(buffer_size);
  for (off_t done = 0;;) {
    const ssize_t count = pread(from, block.data(), block.size(), done);
    if (count <= 0) return count == 0 && ftruncate(to, done) == 0;
    const ssize_t written = write(to, block.data(), static_cast<std::size_t>(count));
    if (written < 0) return false;
    done += written;
  }
}

}  // namespace

void remove_unfinished_files() {
  for (const std::atomic<const char*>& entry : unfinished_files) {
    if (const char* name = entry) unlink(name);
  }
}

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
  is_terminal_ = temporary_.empty() && isatty(descriptor_) != 0;
}

void OutputFile::open_replacement() {
  const std::filesystem::path target = link_target(path_);
  target_ = target;
  struct stat old{};
  const bool exists = stat(target_.c_str(), &old) == 0;
  if (exists && access(target_.c_str(), W_OK) != 0) return;
  descriptor_ = create_temporary(target.parent_path(), 0666, temporary_);
  if (exists && descriptor_ >= 0) {
    keep_owner(descriptor_, old);
    fchmod(descriptor_, old.st_mode & 0777U);
  } else if (exists && (errno == EACCES || errno == EPERM || errno == EROFS)) {
    std::error_code error;
    const std::filesystem::path elsewhere = std::filesystem::temp_directory_path(error);
    if (!error) descriptor_ = create_temporary(elsewhere, 0600, temporary_);
  }
  if (descriptor_ >= 0) replace_entry(nullptr, temporary_.c_str());
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0 && path_ != "-") close(descriptor_);
  if (temporary_.empty()) return;
  unlink(temporary_.c_str());
  forget_temporary();
}

void OutputFile::forget_temporary() {
  replace_entry(temporary_.c_str(), nullptr);
  temporary_.clear();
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
  if (is_terminal_) blank_control_characters({buffer_.data(), size});
  for (std::size_t done = 0; done < size && !reader_has_left_;) {
    const ssize_t count = ::write(descriptor_, buffer_.data() + done, size - done);
    if (count >= 0) {
      done += static_cast<std::size_t>(count);
    } else if (errno == EPIPE || (errno == EIO && is_terminal_)) {
      reader_has_left_ = true;
    } else if (errno == EAGAIN) {
      pollfd waiting{descriptor_, POLLOUT, 0};
      poll(&waiting, 1, -1);
    } else if (errno != EINTR) {
      fail();
    }
  }
}

/// Later writes go to the target itself.
void OutputFile::overwrite_target() {
  const int target = open(target_.c_str(), O_WRONLY | O_CLOEXEC);
  if (target < 0) fail();
  const int source = std::exchange(descriptor_, target);
  const bool is_copied = copy_content(source, target) && reaches_disk(target);
  close(source);
  if (!is_copied) fail();
  unlink(temporary_.c_str());
}

void OutputFile::move_into_place() {
  if (!reaches_disk(descriptor_)) fail();
  if (rename(temporary_.c_str(), target_.c_str()) != 0) {
    // The folder is read-only or sticky, or the file is a mount point, as a container's often is.
    if (errno != EACCES && errno != EPERM && errno != EROFS && errno != EXDEV && errno != EBUSY) fail();
    overwrite_target();
  }
  forget_temporary();
}

void OutputFile::publish() {
  if (!temporary_.empty()) move_into_place();
}

void OutputFile::commit() {
  flush();
  publish();
}

}  // namespace simrun::output
