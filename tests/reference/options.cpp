#include "options.hpp"

#include <charconv>
#include <stdexcept>

namespace reference {
namespace {

template <class Number>
Number parse_number(const std::string& text, Number least) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || !(number >= least))
    throw std::invalid_argument("bad number " + text);
  return number;
}

}  // namespace

const char* const usage = R"(usage: reference_test --simrun PATH [OPTION VALUE]...
  --first SEED     the first seed (1)
  --count N        how many seeds to run (1000, unless --seconds is given)
  --seconds S      start no seed after this long
  --seed SEED      replay one seed, and print its scenarios and the reference's values
  --only loops     run each scenario just once, as loops
  --only FEATURE   pass over the seeds without it: rings or nonnegative
  --jobs N         seeds at a time (1)
  --save FOLDER    shrink disagreements, and save them there as SEED.json
  --shrink N       the most to shrink (10)
  --timeout S      processor seconds for one run of simrun (5)
  --max-skipped P  fail if more than P percent of the scenarios, or of the others' results, are skipped (100)
The exit code is 1 after a disagreement or too many skips, and 2 if the test could not run.
)";

Options parse_options(const std::vector<std::string>& words) {
  Options options;
  for (std::size_t i = 0; i < words.size(); i += 2) {
    const std::string& flag = words[i];
    if (i + 1 == words.size()) throw std::invalid_argument("no value after " + flag);
    const std::string& value = words[i + 1];
    if (flag == "--simrun")
      options.simrun.path = value;
    else if (flag == "--first" || flag == "--seed")
      options.first = parse_number<std::uint64_t>(value, 0);
    else if (flag == "--count")
      options.count = parse_number<std::uint64_t>(value, 1);
    else if (flag == "--seconds")
      options.seconds = parse_number(value, 1);
    else if (flag == "--jobs")
      options.jobs = parse_number(value, 1);
    else if (flag == "--only" && (value == "loops" || value == "rings" || value == "nonnegative"))
      options.only = value;
    else if (flag == "--save")
      options.folder = value;
    else if (flag == "--shrink")
      options.shrinks = parse_number(value, 0);
    else if (flag == "--timeout")
      options.simrun.timeout = parse_number(value, 1);
    else if (flag == "--max-skipped")
      options.max_skipped = parse_number(value, 0);
    else
      throw std::invalid_argument("unknown option " + flag);
    options.replays |= flag == "--seed";
  }
  if (options.simrun.path.empty()) throw std::invalid_argument("no --simrun");
  if (options.replays) options.count = 1;
  if (!options.count && !options.seconds) options.count = 1000;
  return options;
}

}  // namespace reference
