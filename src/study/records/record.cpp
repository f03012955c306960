#include "study/records/record.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <unordered_map>

#include "core/math/elementary.hpp"
#include "core/text.hpp"
#include "scenario/json/absolute_paths.hpp"
#include "scenario/json/json_reader.hpp"

namespace simrun::study {
namespace {

constexpr std::string_view format_start = R"({"format": "simrun members", )";
constexpr double format_version = 1;
constexpr std::array<const char*, 4> message_kind_names{"failure", "warning", "failed_check", "note"};
constexpr std::size_t hex_width = 16;

void append_hex(std::string& text, std::uint64_t bits) {
  std::array<char, hex_width> digits{};
  for (std::size_t k = hex_width; k-- > 0; bits >>= 4U) digits[k] = "0123456789abcdef"[bits & 15U];
  text.append(digits.data(), digits.size());
}

/// FNV-1a, of 64 bits.
std::string digest_of(std::string_view bytes) {
  std::uint64_t hash = 0xCBF29CE484222325U;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001B3U;
  std::string text;
  append_hex(text, hash);
  return text;
}

std::string digest_of_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return digest_of(std::string(std::istreambuf_iterator<char>(file), {}));
}

/// Closes an object with the digest of all that comes before.
std::string sealed(std::string text) {
  const std::string digest = digest_of(text);
  return std::move(text) + R"(, "digest": ")" + digest + "\"}\n";
}

std::optional<Json> unsealed(const std::string& line) {
  const std::size_t seal = line.rfind(R"(, "digest": ")");
  if (seal == std::string::npos || sealed(line.substr(0, seal)) != line + "\n") return std::nullopt;
  return parse_json(line, "", false);
}

const Json& member(const Json& object, const char* key) {
  static const Json none;
  const Json* found = object.find(key);
  return found != nullptr ? *found : none;
}

std::uint64_t whole(const Json& json) { return static_cast<std::uint64_t>(std::clamp(json.number(), 0.0, 0x1p63)); }

std::string text_list(const std::vector<std::string>& texts) {
  std::vector<std::string> quoted(texts.size());
  std::ranges::transform(texts, quoted.begin(), json_string);
  return fmt::format("[{}]", fmt::join(quoted, ", "));
}

std::vector<std::string> texts_of(const Json& list) {
  std::vector<std::string> texts(list.items().size());
  std::ranges::transform(list.items(), texts.begin(), &Json::text);
  return texts;
}

void append_numbers(std::string& text, const char* key, const std::vector<double>& numbers) {
  text += fmt::format(R"(, "{}": ")", key);
  for (const double number : numbers) append_hex(text, std::bit_cast<std::uint64_t>(number));
  text += '"';
}

double number_at(const std::string& hex, std::size_t i) {
  std::uint64_t bits = 0;
  std::from_chars(&hex[i * hex_width], &hex[(i + 1) * hex_width], bits, 16);
  return std::bit_cast<double>(bits);
}

std::vector<std::size_t> indices_among(const std::vector<std::string>& names, const std::vector<std::string>& all) {
  std::unordered_map<std::string_view, std::size_t> known;
  for (std::size_t k = 0; k < all.size(); ++k) known.emplace(all[k], k);
  std::vector<std::size_t> indices;
  indices.reserve(names.size());
  for (const std::string& name : names) indices.push_back(known.contains(name) ? known[name] : nowhere);
  return indices;
}

}  // namespace

StudyFingerprint StudyFingerprint::of(const Document& document, const CompiledScenario& compiled,
                                      const Ensemble& ensemble) {
  StudyFingerprint identity{to_text(document.root),
                            portable_text(document),
                            std::filesystem::absolute(document.files.front()).string(),
                            document.warnings,
                            {},
                            cpu_has_avx2_and_fma() ? "fused" : "unfused",
                            ensemble.evaluator().names_of_values(),
                            names_of(ensemble.model_cache().columns())};
  for (const std::string& file : std::span(compiled.input_files).subspan(document.files.size()))
    identity.data_digests.push_back(digest_of_file(file));
  return identity;
}

std::string StudyFingerprint::line() const {
  std::vector<std::string> told;
  for (const Warning& warning : warnings) told.insert(told.end(), {warning.code, warning.message});
  return sealed(fmt::format(
      R"({}"version": {}, "shard": {}, "shards": {}, "arithmetic": "{}", "path": {}, "data": {}, "results": {}, )"
      R"("columns": {}, "warnings": {}, "scenario": {}, "portable": {})",
      format_start, format_version, shard, shards, arithmetic, json_string(path), text_list(data_digests),
      text_list(results), text_list(columns), text_list(told), json_string(scenario), json_string(portable)));
}

StudyFingerprint StudyFingerprint::from_line(const std::string& line, const std::string& file) {
  const auto refuse = [&](const std::string& why) { return Error(Error::Kind::invalid_input, quote(file) + why); };
  if (!line.starts_with(format_start)) throw refuse(" was not written by --shard or kept for --resume");
  const std::string_view rest = std::string_view(line).substr(format_start.size());
  if (!rest.starts_with(fmt::format(R"("version": {},)", format_version)))
    throw refuse(" is in a later format than this simrun reads; use a newer simrun");
  const std::optional<Json> json = unsealed(line);
  if (!json) throw refuse(" is damaged in its first line");
  const auto text = [&](const char* key) { return member(*json, key).text(); };
  const auto texts = [&](const char* key) { return texts_of(member(*json, key)); };
  if (text("path").empty()) throw refuse(" is damaged in its first line");
  StudyFingerprint identity{text("scenario"),
                            text("portable"),
                            text("path"),
                            {},
                            texts("data"),
                            text("arithmetic"),
                            texts("results"),
                            texts("columns"),
                            whole(member(*json, "shard")),
                            whole(member(*json, "shards"))};
  const std::vector<std::string> told = texts("warnings");
  for (std::size_t i = 0; i + 1 < told.size(); i += 2) identity.warnings.push_back({{told[i], told[i + 1]}});
  return identity;
}

std::string StudyFingerprint::difference(const StudyFingerprint& other) const {
  // Both are printed afresh, so that it does not matter how another version laid them out.
  if (scenario != other.scenario && to_text(parse_json(scenario, "")) != to_text(parse_json(other.scenario, "")))
    return "another scenario, seed or --set";
  if (data_digests != other.data_digests) return "other contents of a data file";
  return arithmetic == other.arithmetic ? "" : "other arithmetic (only one of the CPUs has fused multiply-add)";
}

Document StudyFingerprint::document(const FieldSchema& schema) const {
  Document document = Document::parse(portable, path, schema);
  document.warnings = warnings;
  return document;
}

std::string record_line(const Batch& batch) {
  const Stats& stats = batch.stats;
  std::string text = fmt::format(R"({{"first": {}, "count": {}, "work": [{}, {}, {}, {}], "methods": {{)", batch.first,
                                 batch.count, stats.steps, stats.rejected, stats.evaluations, stats.jacobians);
  for (const auto& [method, steps] : stats.steps_by_method)
    text += fmt::format("{}{}: {}", text.ends_with('{') ? "" : ", ", json_string(method), steps);
  text += R"(}, "remarks": [)";
  for (const MemberMessage& entry : batch.messages) {
    text += fmt::format(R"({}[{}, "{}", {}, {}])", text.ends_with('[') ? "" : ", ", entry.member,
                        message_kind_names[static_cast<std::size_t>(entry.kind)], json_string(entry.topic),
                        json_string(entry.message));
  }
  text += ']';
  std::vector<double> excesses(batch.messages.size());
  std::ranges::transform(batch.messages, excesses.begin(), &MemberMessage::excess);
  if (std::ranges::any_of(excesses, [](double excess) { return excess > 0; }))
    append_numbers(text, "excesses", excesses);
  append_numbers(text, "results", batch.results);
  append_numbers(text, "rows", batch.rows);
  return sealed(std::move(text));
}

RecordReader::RecordReader(const StudyFingerprint& stored, const StudyJob& work)
    : work_(work),
      stored_width_(stored.results.size()),
      result_sources_(indices_among(work.evaluator.names_of_values(), stored.results)),
      column_indices_(indices_among(stored.columns, names_of(work.model_cache.columns()))) {}

bool RecordReader::read(const std::string& line, std::uint64_t first, Batch& batch) const {
  const std::optional<Json> json = unsealed(line);
  if (!json || whole(member(*json, "first")) != first) return false;
  const std::size_t count = whole(member(*json, "count"));
  const std::string& results = member(*json, "results").text();
  const std::vector<Json>& work = member(*json, "work").items();
  if (count == 0 || count > work_.design.count - first || results.size() != count * stored_width_ * hex_width ||
      work.size() != 4)
    return false;

  work_.set_up(batch, first, count);
  for (std::size_t k = 0; k < batch.results.size(); ++k) {
    const std::size_t source = result_sources_[k % batch.width];
    if (source != nowhere) batch.results[k] = number_at(results, k / batch.width * stored_width_ + source);
  }
  const std::string& rows = member(*json, "rows").text();
  for (std::size_t k = 0; (k + 1 + column_indices_.size()) * hex_width <= rows.size();) {
    batch.rows.push_back(number_at(rows, k++));
    const std::size_t start = batch.rows.size();
    batch.rows.resize(start + work_.model_cache.columns().size(), not_a_number);
    for (const std::size_t index : column_indices_) {
      const double cell = number_at(rows, k++);
      if (index != nowhere) batch.rows[start + index] = cell;
    }
  }
  for (const Json& message : member(*json, "remarks").items()) {
    const std::vector<Json>& parts = message.items();
    const auto* kind =
        parts.size() == 4 ? std::ranges::find(message_kind_names, parts[1].text()) : message_kind_names.end();
    if (kind == message_kind_names.end()) return false;
    batch.messages.push_back({whole(parts[0]), static_cast<MemberMessage::Kind>(kind - message_kind_names.begin()),
                              parts[2].text(), parts[3].text()});
  }
  const std::string& excesses = member(*json, "excesses").text();
  for (std::size_t k = 0; k < std::min(batch.messages.size(), excesses.size() / hex_width); ++k)
    batch.messages[k].excess = number_at(excesses, k);
  batch.stats = {whole(work[0]), whole(work[1]), whole(work[2]), whole(work[3]), {}};
  const Json& methods = member(*json, "methods");
  for (std::size_t k = 0; k < methods.keys().size(); ++k)
    batch.stats.steps_by_method[methods.keys()[k]] = whole(methods.items()[k]);
  return true;
}

std::optional<std::string> whole_line(std::istream& stream) {
  std::string line;
  if (!std::getline(stream, line) || stream.eof()) return std::nullopt;
  if (line.ends_with('\r')) line.pop_back();
  return line;
}

}  // namespace simrun::study
