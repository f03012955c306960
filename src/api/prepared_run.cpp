#include "api/prepared_run.hpp"

#include <utility>

#include "api/distributed.hpp"
#include "api/registry.hpp"
#include "study/records/checkpoint_log.hpp"
#include "study/records/shards.hpp"
#include "study/search/iterative_study.hpp"

namespace simrun::api {
namespace {

const study::Ensemble& ensemble_of(const CompiledScenario& compiled) {
  return dynamic_cast<const study::Ensemble&>(*compiled.model);
}

}  // namespace

PreparedRun::PreparedRun(Document document, ArrayOutput arrays)
    : document_(std::move(document)),
      compiled_(std::make_unique<CompiledScenario>(document_, registry(), nullptr, arrays)) {}

PreparedRun PreparedRun::from_shards(const std::vector<std::string>& files) {
  const auto shards = std::make_shared<study::ShardReader>(files);
  PreparedRun run(shards->identity().document(registry().schema), ArrayOutput::whole);
  if (run.study_kind() != StudyKind::ensemble)
    throw Error(Error::Kind::invalid_input, "the scenario in these shards has no study that can be merged");
  CompiledScenario& compiled = *run.compiled_;
  if (study::StudyFingerprint::of(run.document_, compiled, ensemble_of(compiled)).data_digests !=
      shards->identity().data_digests) {
    throw Error(Error::Kind::invalid_input,
                "a data file of the scenario has changed since the shards were run; restore it, or run them again");
  }
  compiled.input_files.insert(compiled.input_files.end(), files.begin(), files.end());
  run.options_.executor = shards;
  return run;
}

PreparedRun::StudyKind PreparedRun::study_kind() const {
  if (dynamic_cast<const study::Ensemble*>(compiled_->model.get()) != nullptr) return StudyKind::ensemble;
  return document_.root.find("study") != nullptr ? StudyKind::search : StudyKind::none;
}

std::uint64_t PreparedRun::member_count() const { return ensemble_of(*compiled_).design().count; }

std::string PreparedRun::describe_member(std::uint64_t member) const {
  return ensemble_of(*compiled_).describe_member(member);
}

void PreparedRun::select_member(std::uint64_t member) {
  auto [alone, replication] = ensemble_of(*compiled_).member_alone(member);
  // The study's own files keep what it wrote.
  if (Json* output = alone.root.find("output")) {
    for (const char* file : {"table", "summary"}) output->erase(file);
  }
  auto narrowed = std::make_unique<CompiledScenario>(alone, registry());
  narrowed->replication = compiled_->replication + replication;
  narrowed->input_files.insert(narrowed->input_files.end(), compiled_->input_files.begin(),
                               compiled_->input_files.end());
  document_ = std::move(alone);
  compiled_ = std::move(narrowed);
}

void PreparedRun::select_shard(std::uint64_t shard, std::uint64_t shards) {
  shard_ = shard;
  shards_ = shards;
  const MemberRange range = study::shard_range(member_count(), shard, shards);
  if (range.end - range.first < member_count()) options_.range = range;
  // These are about the whole study. Shards that ran at once would also write over each other's files.
  compiled_->expectations.clear();
  compiled_->baseline = nullptr;
  compiled_->table_file = compiled_->summary_file = "";
}

bool PreparedRun::route_members(const MemberRouting& routing) {
  // An identity takes a digest of every data file.
  if (routing.ranks == nullptr && routing.checkpoint_file.empty() && !routing.write_shard) return false;
  study::StudyFingerprint identity = study::StudyFingerprint::of(document_, *compiled_, ensemble_of(*compiled_));
  identity.shard = shard_;
  identity.shards = shards_;
  std::shared_ptr<study::Executor> executor = routing.ranks != nullptr ? distributed_executor(*routing.ranks, identity)
                                                                       : std::make_shared<study::ThreadExecutor>();
  bool has_past = false;
  if (!routing.checkpoint_file.empty()) {
    const auto log =
        std::make_shared<study::CheckpointLog>(routing.checkpoint_file, identity, routing.resumes, executor);
    has_past = log->has_past();
    discard_checkpoints_ = [log] { log->discard(); };
    executor = log;
  }
  if (routing.write_shard) executor = std::make_shared<study::ShardWriter>(identity, routing.write_shard, executor);
  options_.executor = executor;
  return has_past;
}

Document PreparedRun::best_scenario(const Results& results) const {
  return dynamic_cast<const study::IterativeStudy&>(*compiled_->model).best_scenario(results);
}

}  // namespace simrun::api
