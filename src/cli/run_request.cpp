#include "cli/run_request.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>

#include "core/text.hpp"
#include "scenario/json/absolute_paths.hpp"

namespace simrun::cli {
namespace {

using StudyKind = PreparedRun::StudyKind;

bool is_ordinary_file(const std::string& path) {
  std::error_code ignored;
  const std::filesystem::file_status status = std::filesystem::status(path, ignored);
  const bool is_device_link = path.starts_with("/dev/") || path.starts_with("/proc/");
  return !path.empty() && path != "-" && !is_device_link &&
         (!std::filesystem::exists(status) || std::filesystem::is_regular_file(status));
}

/// Beside the output. A study that writes no file keeps none unless it is asked to.
std::string resume_file(const Arguments& arguments, const CompiledScenario& compiled) {
  for (const std::string& path : {arguments.table_file.empty() ? compiled.table_file : arguments.table_file,
                                  arguments.summary_file.empty() ? compiled.summary_file : arguments.summary_file}) {
    const std::filesystem::path folder = std::filesystem::path(path).parent_path() / ".";
    if (is_ordinary_file(path) && (arguments.resume || access(folder.c_str(), W_OK) == 0)) return path + ".resume";
  }
  if (!arguments.resume) return "";
  const std::string& scenario = arguments.files.front();
  if (!is_ordinary_file(scenario)) refuse("--resume keeps its file beside the output, and there is none; add -o FILE");
  return scenario + (arguments.shards > 0 ? fmt::format(".{}", arguments.shard) : "") + ".resume";
}

}  // namespace

RunRequest::RunRequest(const Arguments& arguments, Console& console)
    : arguments_(arguments),
      run_(arguments.command == Arguments::Command::merge
               ? PreparedRun::from_shards(arguments.files)
               : PreparedRun(load_with_overrides(arguments.files.front(), arguments),
                             arguments.verify ? ArrayOutput::by_element : ArrayOutput::whole)) {
  for (const std::uint64_t member : arguments.member) narrow_to(member, console);
  refuse_idle_options();
  if (arguments.shards == 0) return;
  require_ensemble("--shard");
  run_.select_shard(arguments.shard, arguments.shards);
}

void RunRequest::require_ensemble(const std::string& option) const {
  if (run_.study_kind() == StudyKind::search)
    refuse(option +
           " does not suit optimize or fit, where each run depends on those before; for the best run, use --best FILE");
  if (run_.study_kind() == StudyKind::none) refuse(option + " needs a scenario with a 'study', and this is one run");
}

void RunRequest::narrow_to(std::uint64_t member, Console& console) {
  require_ensemble("--member");
  if (member >= run_.member_count())
    refuse(fmt::format("there is no member {}: the study has {}, counted from 0", member, run_.member_count()));
  if (const std::string values = run_.describe_member(member); !values.empty())
    console.info(fmt::format("member {} has {}", member, printable(values)));
  for (const Warning& warning : compiled().warnings) {
    if (warning.code == "overridden") console.warning(warning);
  }
  run_.select_member(member);
}

void RunRequest::refuse_idle_options() const {
  const bool is_study = run_.study_kind() != StudyKind::none;
  if (is_study && !(arguments_.events_file.empty() && compiled().events_file.empty()))
    refuse("a study has no event log; to see that of one member, add --member K");
  if (!arguments_.customers_file.empty() && compiled().model->output_schema().customer_log.empty())
    refuse(is_study ? "a study has no log of customers; to see that of one member, add --member K"
                    : "--customers needs a model of the type 'queue'");
  if (is_study && arguments_.pace > 0) refuse("--pace follows the time of one run; to pace one member, add --member K");
  if (!arguments_.best_file.empty() && run_.study_kind() != StudyKind::search)
    refuse("--best needs a scenario whose study is optimize or fit");
  if (arguments_.resume) require_ensemble("--resume");
  const bool wants_whole = !arguments_.plot_file.empty() || !arguments_.report_file.empty() ||
                           !arguments_.format.empty() || arguments_.verify;
  if (arguments_.shards > 0 && wants_whole)
    refuse(
        "a shard is only for 'simrun merge'; give --plot, --report and --format to that, and --verify to a whole run");
}

void RunRequest::connect(OutputFiles& out, Communicator* ranks, Console& console) {
  if (run_.study_kind() != StudyKind::ensemble || arguments_.command == Arguments::Command::merge) return;
  MemberRouting routing{ranks, resume_file(arguments_, compiled()), arguments_.resume};
  if (out.shard_file)
    routing.write_shard = [file = out.shard_file.get()](const std::string& line) { file->write(line); };
  const bool has_past = run_.route_members(routing);
  if (arguments_.resume)
    console.info((has_past ? "resuming from " : "starting afresh, since nothing was kept in ") +
                 printable(routing.checkpoint_file));
}

void RunRequest::write_own_files(const Execution& execution, OutputFiles& out) const {
  if (out.shard_file && execution.state() != Execution::State::interrupted) out.shard_file->commit();
  if (!out.best_file || execution.state() != Execution::State::complete) return;
  out.best_file->write(portable_text(run_.best_scenario(execution.results())) + "\n");
  out.best_file->commit();
}

void RunRequest::tidy_up(const Execution& execution, Console& console) const {
  if (!run_.has_checkpoints()) return;
  if (execution.state() != Execution::State::interrupted) return run_.discard_checkpoints();
  console.info("to go on from here, run it again with --resume");
}

}  // namespace simrun::cli
