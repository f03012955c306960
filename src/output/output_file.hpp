#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "core/namespaces.hpp"

namespace simrun::output {

/// A buffered file, or standard output for "-". Its functions throw `Error` if it cannot be written.
///
/// An ordinary file is written under another name and moved into place by `commit`, so whatever happens, the name
/// holds either the old content or all of the new. A pipe or a device is written directly. A file that may be written
/// but not replaced, as in a read-only folder, is overwritten by `commit`.
class OutputFile {
 public:
  explicit OutputFile(std::string path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  /// Room for `size` more bytes. Say with `wrote` how far they were used. Nothing is flushed in between, so a row that
  /// is written this way is never torn.
  char* reserve(std::size_t size) {
    if (used_ + size > buffer_.size()) make_room(size);
    return buffer_.data() + used_;
  }
  void wrote(const char* end) { used_ = static_cast<std::size_t>(end - buffer_.data()); }
  void write(std::string_view text);

  void flush();
  void commit();
  /// Moves the file into place at once, so that others can read it as it grows.
  void publish();

  /// True once the other end of a pipe has closed. What is written from then on is dropped.
  bool reader_has_left() const { return reader_has_left_; }

  /// Called between rows whenever the buffer has been emptied. It may throw to end the run.
  std::function<void()> on_flush;

 private:
  void open_replacement();
  void move_into_place();
  void overwrite_target();
  void forget_temporary();
  void make_room(std::size_t size);
  [[noreturn]] void fail() const;

  std::string path_;
  std::string target_;
  std::string temporary_;
  int descriptor_ = -1;
  std::vector<char> buffer_;
  std::size_t used_ = 0;
  bool reader_has_left_ = false;
  bool is_terminal_ = false;
};

/// Removes the temporary files of all that are open. It is safe in a signal handler, and is for a process about to end.
void remove_unfinished_files();

}  // namespace simrun::output
