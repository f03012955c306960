#include "cli/job.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <tuple>
#include <utility>

#include "app/registry.hpp"
#include "core/text.hpp"
#include "scenario/portable.hpp"
#include "study/search/search.hpp"

namespace simrun {
namespace {

bool is_ordinary_file(const std::string& path) {
  std::error_code ignored;
  const std::filesystem::file_status status = std::filesystem::status(path, ignored);
  const bool is_device_link = path.starts_with("/dev/") || path.starts_with("/proc/");
  return !path.empty() && path != "-" && !is_device_link &&
         (!std::filesystem::exists(status) || std::filesystem::is_regular_file(status));
}

/// Beside the output. A study that writes no file keeps none unless it is asked to.
std::string resume_file(const Arguments& arguments, const Plan& plan) {
  for (const std::string& path : {arguments.table_file.empty() ? plan.table_file : arguments.table_file,
                                  arguments.summary_file.empty() ? plan.summary_file : arguments.summary_file}) {
    if (is_ordinary_file(path)) return path + ".resume";
  }
  if (!arguments.resume) return "";
  const std::string& scenario = arguments.files.front();
  if (!is_ordinary_file(scenario)) refuse("--resume keeps its file beside the output, and there is none; add -o FILE");
  return scenario + (arguments.shards > 0 ? fmt::format(".{}", arguments.shard) : "") + ".resume";
}

}  // namespace

Job::Job(const Arguments& arguments, Console& console)
    : arguments_(arguments),
      shards_(arguments.command == Arguments::Command::merge ? std::make_shared<study::ShardReader>(arguments.files)
                                                             : nullptr),
      document_(shards_ ? shards_->identity().document(registry().schema)
                        : load_with_overrides(arguments.files.front(), arguments)),
      plan_(std::make_unique<Plan>(document_, registry())) {
  for (const std::uint64_t member : arguments.member) narrow_to(member, console);
  refuse_idle_options();
  if (auto* any_study = dynamic_cast<study::Study*>(plan_->model.get())) any_study->is_impatient = true;
  if (shards_) {
    study::Ensemble& whole = ensemble_for("merge");
    if (study::Identity::of(document_, *plan_, whole).data_digests != shards_->identity().data_digests)
      refuse("a data file of the scenario has changed since the shards were run; restore it, or run them again");
    whole.executor = shards_;
    plan_->input_files.insert(plan_->input_files.end(), arguments.files.begin(), arguments.files.end());
  }
  if (arguments.shards == 0) return;
  study::Ensemble& part = ensemble_for("--shard");
  part.range = study::shard_range(part.design().count, arguments.shard, arguments.shards);
  // These are about the whole study. Shards that ran at once would also write over each other's files.
  plan_->expectations.clear();
  plan_->baseline = nullptr;
  plan_->table_file = plan_->summary_file = "";
}

study::Ensemble& Job::ensemble_for(const std::string& option) const {
  if (ensemble() != nullptr) return *ensemble();
  if (document_.root.find("study") != nullptr)
    refuse(option +
           " does not suit optimize or fit, where each run depends on those before; for the best run, use --best FILE");
  refuse(option + " needs a scenario with a 'study', and this is one run");
}

void Job::narrow_to(std::uint64_t member, Console& console) {
  const study::Ensemble& whole = ensemble_for("--member");
  if (member >= whole.design().count)
    refuse(fmt::format("there is no member {}: the study has {}, counted from 0", member, whole.design().count));
  if (const std::string values = whole.describe_member(member); !values.empty())
    console.info(fmt::format("member {} has {}", member, printable(values)));
  for (const Warning& warning : plan_->warnings) {
    if (warning.code == "overridden") console.warning(warning);
  }
  auto [alone, replication] = whole.member_alone(member);
  // The study's own files keep what it wrote.
  if (Json* output = alone.root.find("output")) {
    for (const char* file : {"table", "summary"}) output->erase(file);
  }
  replication += plan_->replication;
  document_ = std::move(alone);
  const std::vector<std::string> inputs = plan_->input_files;
  plan_ = std::make_unique<Plan>(document_, registry());
  plan_->replication = replication;
  plan_->input_files.insert(plan_->input_files.end(), inputs.begin(), inputs.end());
}

void Job::refuse_idle_options() const {
  const bool is_study = document_.root.find("study") != nullptr;
  if (is_study && !(arguments_.events_file.empty() && plan_->events_file.empty()))
    refuse("a study has no event log; to see that of one member, add --member K");
  if (is_study && arguments_.pace > 0) refuse("--pace follows the time of one run; to pace one member, add --member K");
  if (!arguments_.best_file.empty() && dynamic_cast<const study::Search*>(plan_->model.get()) == nullptr)
    refuse("--best needs a scenario whose study is optimize or fit");
  if (arguments_.resume) ensemble_for("--resume");
  const bool wants_whole = !arguments_.plot_file.empty() || !arguments_.report_file.empty() ||
                           !arguments_.format.empty() || arguments_.verify;
  if (arguments_.shards > 0 && wants_whole)
    refuse(
        "a shard is only for 'simrun merge'; give --plot, --report and --format to that, and --verify to a whole run");
}

void Job::connect(Destinations& out, const ExecutorMaker& make_executor, Console& console) {
  study::Ensemble* const whole = ensemble();
  const std::string resume_path = whole != nullptr && !shards_ ? resume_file(arguments_, *plan_) : "";
  if (whole == nullptr || shards_ || (resume_path.empty() && !out.shard_file && !make_executor)) return;
  study::Identity identity = study::Identity::of(document_, *plan_, *whole);
  if (out.shard_file) std::tie(identity.shard, identity.shards) = std::pair(arguments_.shard, arguments_.shards);
  if (make_executor) whole->executor = make_executor(identity);
  if (!resume_path.empty()) {
    whole->executor = journal_ =
        std::make_shared<study::Journal>(resume_path, identity, arguments_.resume, whole->executor);
    if (arguments_.resume)
      console.info((journal_->has_past() ? "resuming from " : "starting afresh, since nothing was kept in ") +
                   printable(resume_path));
  }
  if (!out.shard_file) return;
  const auto write = [file = out.shard_file.get()](const std::string& line) { file->write(line); };
  whole->executor = std::make_shared<study::ShardWriter>(identity, write, whole->executor);
}

void Job::write_own_files(const Execution& execution, Destinations& out) const {
  if (out.shard_file && execution.state() != Execution::State::interrupted) out.shard_file->commit();
  const auto* search = dynamic_cast<const study::Search*>(plan_->model.get());
  if (!out.best_file || search == nullptr || execution.state() != Execution::State::complete) return;
  out.best_file->write(portable_text(search->best_scenario(execution.results())) + "\n");
  out.best_file->commit();
}

void Job::tidy_up(const Execution& execution, Console& console) const {
  if (journal_ && execution.state() != Execution::State::interrupted) journal_->discard();
  if (journal_ && execution.state() == Execution::State::interrupted)
    console.info("to go on from here, run it again with --resume");
}

}  // namespace simrun
