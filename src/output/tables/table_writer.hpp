#pragma once

#include <memory>
#include <string>
#include <vector>

#include "observe/sink.hpp"
#include "output/output_file.hpp"

namespace simrun::output {

struct TableFormat {
  std::string name;
  std::vector<std::string> extensions;
  std::unique_ptr<Sink> (*make)(OutputFile& file);
};

/// The first is the default.
const std::vector<TableFormat>& table_formats();

/// The format called `name`, or if that is empty, the one that the path's extension suggests.
const TableFormat& table_format(const std::string& name, const std::string& path);

/// Passes on a short table whole, and of a long one only the first and last rows, with a line of dots between.
std::unique_ptr<Sink> make_preview(std::unique_ptr<Sink> whole, OutputFile& file);

}  // namespace simrun::output
