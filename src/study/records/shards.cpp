#include "study/records/shards.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <map>
#include <system_error>

#include "core/text.hpp"

namespace simrun::study {
namespace {

constexpr std::string_view last_line = R"({"end": true})";

[[noreturn]] void refuse(const std::string& message) { throw Error(Error::Kind::invalid_input, message); }

StudyFingerprint read_header(std::ifstream& file, const std::string& path) {
  if (!file) refuse("cannot read " + quote(path) + ": " + std::generic_category().message(errno));
  return StudyFingerprint::from_line(whole_line(file).value_or(""), path);
}

bool is_whole(std::ifstream& file) {
  std::string tail(last_line.size() + 2, ' ');
  file.seekg(-std::ssize(tail), std::ios::end).read(tail.data(), std::ssize(tail));
  return tail.find(last_line) != std::string::npos;
}

}  // namespace

MemberRange shard_range(std::uint64_t members, std::uint64_t shard, std::uint64_t shards) {
  return {members * (shard - 1) / shards, members * shard / shards};
}

void ShardWriter::run(const StudyJob& work, MemberRange range, const BatchConsumer& deliver) {
  write_(identity_.line());
  inner_->run(work, range, [&](Batch& batch) {
    write_(record_line(batch));
    return deliver(batch);
  });
  write_(std::string(last_line) + "\n");
}

ShardReader::ShardReader(const std::vector<std::string>& files) {
  std::map<std::uint64_t, std::string> found;
  for (const std::string& path : files) {
    std::ifstream file(path, std::ios::binary);
    const StudyFingerprint own = read_header(file, path);
    if (found.empty()) identity_ = own;
    std::string difference = own.difference(identity_);
    if (own.shards != identity_.shards) difference = fmt::format("{} shards, not {}", own.shards, identity_.shards);
    if (!difference.empty())
      refuse(fmt::format("{} does not belong with {}: it was made with {}", quote(path), quote(files.front()),
                         difference));
    if (!is_whole(file))
      refuse(fmt::format("{} is cut short; run --shard {}/{} again", quote(path), own.shard, own.shards));
    if (const auto [other, is_new] = found.try_emplace(own.shard, path); !is_new)
      refuse(fmt::format("shard {} is given twice, as {} and {}", own.shard, quote(other->second), quote(path)));
  }
  std::vector<std::string> missing;
  for (std::uint64_t shard = 1; shard <= identity_.shards && missing.size() < 100; ++shard) {
    if (found.contains(shard)) {
      files_.push_back(found[shard]);
    } else {
      missing.push_back(std::to_string(shard));
    }
  }
  if (!missing.empty())
    refuse(fmt::format("of the {} shards, {} {} missing", identity_.shards, listed(missing),
                       missing.size() == 1 ? "is" : "are"));
}

void ShardReader::run(const StudyJob& work, MemberRange range, const BatchConsumer& deliver) {
  Batch batch;
  for (std::uint64_t shard = 1; shard <= files_.size(); ++shard) {
    const std::string& path = files_[shard - 1];
    std::ifstream file(path, std::ios::binary);
    const RecordReader reader(read_header(file, path), work);
    std::size_t line = 2;
    for (MemberRange left = shard_range(range.end, shard, files_.size()); left.first < left.end; ++line) {
      work.stop_token.check();
      if (!reader.read(whole_line(file).value_or(""), left.first, batch))
        refuse(
            fmt::format("{} is damaged in line {}; run --shard {}/{} again", quote(path), line, shard, files_.size()));
      left.first += batch.count;
      if (!deliver(batch)) return;
    }
  }
}

}  // namespace simrun::study
