#include "scenario/json/json_reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <span>

#include "core/limits.hpp"
#include "core/text.hpp"

namespace simrun::scenario {
namespace {

std::size_t end_of_string(const std::string& text, std::size_t i) {
  const std::size_t start = i;
  for (++i; i < text.size() && text[i] != '"' && text[i] != '\n'; ++i) i += text[i] == '\\' ? 1 : 0;
  if (i - start - 1 > limits::text_bytes)
    throw TextError(fmt::format("this text is longer than the limit of {} bytes", limits::text_bytes), start);
  return i;
}

/// Where a space or a minus sign from outside ASCII starts at `i`, puts the plain one there, padded to the same length.
void make_plain(std::string& text, std::size_t i) {
  const std::size_t length = text[i] == '\xC2' ? 2 : 3;
  const std::string plain = plain_symbols(std::string_view(text).substr(i, length));
  if (plain.empty() || plain == " " || plain == "-") text.replace(i, length, fmt::format("{:>{}}", plain, length));
}

/// The length of the comment at `i`, or 0.
std::size_t comment_length(const std::string& text, std::size_t i) {
  if (text.compare(i, 2, "//") == 0) return std::min(text.find('\n', i), text.size()) - i;
  if (text.compare(i, 2, "/*") != 0) return 0;
  const std::size_t end = text.find("*/", i + 2);
  if (end == std::string::npos) throw TextError("this comment is never closed", i);
  return end + 2 - i;
}

/// Turns comments and trailing commas into spaces, so that every position stays as it was.
void blank_extensions(std::string& text) {
  std::size_t comma = std::string::npos;
  char previous = ',';
  std::size_t values = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (static_cast<unsigned char>(text[i]) >= 0xC2) make_plain(text, i);
    const char c = text[i];
    if (c == ' ' || c == '\n' || c == '\t' || c == '\r') continue;
    if (c == '\0') throw TextError("this is not text: it holds a zero byte", i);
    if (const std::size_t length = c == '/' ? comment_length(text, i) : 0; length > 0) {
      std::ranges::replace_if(std::span(text).subspan(i, length), [](char inside) { return inside != '\n'; }, ' ');
      continue;
    }
    if ((c == ']' || c == '}') && comma != std::string::npos) text[comma] = ' ';
    comma = c == ',' && previous != '[' && previous != '{' ? i : std::string::npos;
    previous = c;
    // Counted here, before any memory is spent on them.
    values += c == ',' || c == '[' || c == '{' ? 1 : 0;
    if (values > limits::json_values)
      throw TextError(
          fmt::format("there are more values than the limit of {}; put long lists in a data file", limits::json_values),
          i);
    if (c == '"') i = end_of_string(text, i);
  }
}

/// Lets the builder see how far the parser has read.
struct TrackedIterator {
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = const char&;

  const char& operator*() const { return *at; }
  TrackedIterator& operator++() {
    *latest = at++;
    return *this;
  }
  bool operator==(const TrackedIterator& other) const { return at == other.at; }

  const char* at;
  const char** latest;
};

/// What the grammar allows at a syntax error.
enum class Expected : std::uint8_t { value, key, colon, more_members, more_elements, end_of_text };

/// `token` is the text from the start of the token at fault up to the last byte read, with which `rest` starts.
std::string explain_token(std::string_view token, std::string_view rest) {
  if (rest.starts_with("“") || rest.starts_with("”") || rest.starts_with("'"))
    return "JSON needs straight double quotes: \"";
  if (rest.starts_with("#")) return "a comment starts with //";
  if (rest.starts_with("`")) return "this is Markdown; delete the lines that start with ```";
  if (token.empty()) return "the file ends too soon; a '}' or ']' is missing";
  if (!token.starts_with('"') || token.ends_with('"')) return "";
  if (token.ends_with('\n')) return "this text has no closing quote on its line";
  return token[token.size() - 2] == '\\' ? "a backslash in text must be doubled; in a file name, use /" : "";
}

std::string explain(Expected expected, std::string_view token) {
  switch (expected) {
    case Expected::key:
      return parse_number(token) ? "expected a key; decimals take a point, as in 1.5"
                                 : "expected a key in double quotes";
    case Expected::colon: return "expected ':' after the key";
    case Expected::more_members: return "expected ',' or '}'; is a comma missing, or are the quotes round a value?";
    case Expected::more_elements: return "expected ',' or ']'; is a comma missing, or are the quotes round a value?";
    case Expected::end_of_text: return "there is more after the end of the scenario";
    default:
      return "expected a value: a number such as 0.5, text in double quotes, a list, an object, true, false or null";
  }
}

class Builder final : public nlohmann::json_sax<nlohmann::json> {
 public:
  Builder(const std::string& text, Location origin) : text_(text), here_(std::move(origin)) {}

  Json build() {
    const char* const first = text_.data();
    nlohmann::json::sax_parse(TrackedIterator{first, &latest_}, TrackedIterator{first + text_.size(), &latest_}, this);
    diagnostics_.throw_if_any();
    return std::move(root_);
  }

  bool null() override { return add(Json()); }
  bool boolean(bool value) override { return add(Json::boolean(value)); }
  bool number_integer(number_integer_t value) override { return add(Json(static_cast<double>(value))); }
  bool number_unsigned(number_unsigned_t value) override { return add(Json(static_cast<double>(value))); }
  bool number_float(number_float_t value, const string_t& /*text*/) override { return add(Json(value)); }
  bool string(string_t& value) override { return add(Json(value)); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return add(Json::object()); }
  bool start_array(std::size_t /*size*/) override { return add(Json::array()); }
  bool end_object() override { return end_array(); }

  bool end_array() override {
    open_.pop_back();
    accept(after_value());
    return true;
  }

  bool key(string_t& key) override {
    key_ = key;
    accept(Expected::colon);
    count_lines();
    if (const Json* earlier = open_.back()->find(key)) {
      diagnostics_.add(
          {here_, "",
           fmt::format("the key {} is repeated; it is also on line {}", quote(key), earlier->location.line)});
    }
    return true;
  }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& error) override {
    const std::size_t last_read = std::min(position, text_.size()) - 1;
    const std::size_t offset = std::min(last_read, text_.find_last_not_of(" \t\n"));
    constexpr int number_overflow = 406;
    if (error.id == number_overflow) throw TextError("this number is too large", offset);
    const std::string_view token = offending_token(last_read);
    const std::string message = explain_token(token, std::string_view(text_).substr(offset));
    throw TextError(message.empty() ? explain(expected_, token) : message, offset);
  }

 private:
  Expected after_value() const {
    if (open_.empty()) return Expected::end_of_text;
    return open_.back()->is(Json::Type::object) ? Expected::more_members : Expected::more_elements;
  }

  /// Notes the end of the token just read. To find that of a number, the parser has read one byte more.
  void accept(Expected next, bool is_number = false) {
    const bool has_read_ahead = is_number && (*latest_ < '0' || *latest_ > '9');
    accepted_ = static_cast<std::size_t>(latest_ - text_.data()) + (has_read_ahead ? 0 : 1);
    expected_ = next;
  }

  /// The parser does not report a ':' or a ',' that it has taken, so this moves `expected_` past one.
  std::string_view offending_token(std::size_t last_read) {
    constexpr const char* blank = " \t\r\n";
    std::size_t start = text_.find_first_not_of(blank, accepted_);
    if (start == std::string::npos) return {};
    const bool wants_comma = expected_ == Expected::more_members || expected_ == Expected::more_elements;
    if (wants_comma ? text_[start] == ',' : expected_ == Expected::colon && text_[start] == ':') {
      expected_ = expected_ == Expected::more_members ? Expected::key : Expected::value;
      start = text_.find_first_not_of(blank, start + 1);
    }
    return start > last_read ? std::string_view() : std::string_view(text_).substr(start, last_read + 1 - start);
  }

  void count_lines() {
    if (here_.line > 0) here_.line += static_cast<int>(std::count(counted_, latest_, '\n'));
    counted_ = latest_;
  }

  /// A member takes the line of its key.
  bool add(Json value) {
    const bool is_member = !open_.empty() && open_.back()->is(Json::Type::object);
    if (!is_member) count_lines();
    value.location = here_;
    Json* placed = &root_;
    if (open_.empty()) {
      root_ = std::move(value);
    } else {
      placed = is_member ? &open_.back()->set(key_, std::move(value)) : &open_.back()->append(std::move(value));
    }
    if (placed->is(Json::Type::object) || placed->is(Json::Type::array)) {
      open_.push_back(placed);
      accept(placed->is(Json::Type::object) ? Expected::key : Expected::value);
    } else {
      accept(after_value(), placed->is(Json::Type::number));
    }
    if (open_.size() > limits::json_depth) {
      throw TextError(fmt::format("this is nested too deep; the limit is {} levels", limits::json_depth),
                      static_cast<std::size_t>(latest_ - text_.data()));
    }
    return true;
  }

  const std::string& text_;
  Location here_;
  const char* latest_ = text_.data();
  const char* counted_ = text_.data();
  Json root_;
  std::vector<Json*> open_;
  std::string key_;
  std::size_t accepted_ = 0;
  Expected expected_ = Expected::value;
  DiagnosticList diagnostics_;
};

}  // namespace

Json parse_json(std::string text, const std::string& file, bool count_lines) {
  Location location{std::make_shared<const std::string>(file), count_lines ? 1 : 0};
  try {
    blank_extensions(text);
    if (trimmed(text).empty())
      throw InputError(
          Diagnostic{location, "", "this is empty; 'simrun new equations' writes a scenario to start from"});
    return Builder(text, location).build();
  } catch (const TextError& error) {
    const std::string_view before = std::string_view(text).substr(0, error.offset());
    const std::size_t start = before.rfind('\n') + 1;
    if (count_lines) location.line += static_cast<int>(std::ranges::count(before, '\n'));
    throw InputError(Diagnostic{location, "", error.what(), text.substr(start, text.find('\n', start) - start),
                                error.offset() - start});
  }
}

}  // namespace simrun::scenario
