#pragma once

#include <istream>
#include <optional>
#include <string>
#include <vector>

#include "study/execution/ensemble.hpp"

/// Finished members as text, for shards, resume files and other machines: a line of JSON that says what study they
/// belong to, then a line for each batch. docs/studies.md gives the format.
namespace simrun::study {

/// Identifies a study, and holds enough to read its scenario again.
struct StudyFingerprint {
  static StudyFingerprint of(const Document& document, const CompiledScenario& compiled, const Ensemble& ensemble);
  /// Throws `Error`, naming `file`, unless the line is a header that this version can read.
  static StudyFingerprint from_line(const std::string& line, const std::string& file);
  std::string line() const;

  /// The part in which the two differ, such as "the scenario". Empty if they are compatible.
  std::string difference(const StudyFingerprint& other) const;
  Document document(const FieldSchema& schema) const;

  std::string scenario;  ///< as written, with `extends` and overrides applied
  std::string portable;  ///< the same, with the names of its data files made absolute
  std::string path;      ///< of the scenario
  std::vector<InputWarning> warnings;
  std::vector<std::string> data_digests;
  std::string arithmetic;
  std::vector<std::string> results;  ///< of each member, in the order of the records
  std::vector<std::string> columns;  ///< of each member's own table
  std::uint64_t shard = 1;
  std::uint64_t shards = 1;
};

std::string record_line(const Batch& batch);

/// Reads the records of one fingerprint into the batches of a study, matching results and columns by name.
class RecordReader {
 public:
  RecordReader(const StudyFingerprint& stored, const StudyJob& work);

  /// False if the line is damaged, or does not start at member `first`.
  bool read(const std::string& line, std::uint64_t first, Batch& batch) const;

 private:
  const StudyJob& work_;
  std::size_t stored_width_;
  std::vector<std::size_t> result_sources_;  ///< of each of a member's values, among the stored ones
  std::vector<std::size_t> column_indices_;
};

/// The next line, if it is there up to its line break.
std::optional<std::string> whole_line(std::istream& stream);

}  // namespace simrun::study
