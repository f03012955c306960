#include "api/distributed.hpp"

#include <fmt/format.h>

#include <chrono>
#include <future>
#include <map>
#include <optional>
#include <sstream>
#include <utility>
#include <vector>

#include "api/registry.hpp"

namespace simrun::api {
namespace {

using study::Batch;

enum Tag : std::uint8_t { study_tag, members_tag, records_tag, error_tag, dismissal_tag };

/// One study's run on all the ranks. Rank 0 takes its own share in a second thread.
class DispatchSession {
 public:
  DispatchSession(Communicator& ranks, const study::StudyFingerprint& identity, const study::StudyJob& work,
                  MemberRange range)
      : ranks_(ranks),
        work_(work),
        reader_(identity, work),
        tasks_(static_cast<std::size_t>(ranks_.size())),
        partitioner_(work, range, tasks_.size(), 0.05),
        next_(range.first),
        end_(range.end) {
    for (int rank = 1; rank < ranks_.size(); ++rank) ranks_.send(rank, study_tag, identity.line());
  }

  void run(const study::BatchConsumer& deliver) {
    bool is_wanted = true;
    while ((is_wanted && next_ < end_) || ranks_.pending_replies > 0) {
      work_.stop_token.check();
      if (is_wanted) hand_out();
      collect();
      for (auto ready = done_.find(next_); is_wanted && ready != done_.end(); ready = done_.find(next_)) {
        next_ += ready->second.count;
        is_wanted = deliver(ready->second);
        done_.erase(ready);
      }
    }
  }

 private:
  struct Task {
    MemberRange members;
    std::chrono::steady_clock::time_point start;
  };

  void hand_out() {
    // While one member holds up the table, the others get only so far ahead.
    for (std::size_t rank = 0; rank < tasks_.size() && done_.size() < 8 * tasks_.size(); ++rank) {
      const MemberRange cut = tasks_[rank] ? MemberRange{} : partitioner_.next();
      if (cut.first == cut.end) continue;
      tasks_[rank] = {cut, std::chrono::steady_clock::now()};
      if (rank > 0) {
        ranks_.send(static_cast<int>(rank), members_tag,
                    fmt::format("{} {} {}", cut.first, cut.end - cut.first, work_.origin.back()));
        ++ranks_.pending_replies;
        continue;
      }
      own_ = std::async(std::launch::async, [this, cut] {
        Batch batch;
        work_.set_up(batch, cut.first, cut.end - cut.first);
        work_.evaluator.run(batch, work_.stop_token);
        return batch;
      });
    }
  }

  void collect() {
    if (own_.valid() && own_.wait_for(std::chrono::seconds(0)) == std::future_status::ready)
      return finish(0, own_.get());
    std::optional<Communicator::Message> answer = ranks_.try_receive();
    if (!answer) return;
    --ranks_.pending_replies;
    const auto rank = static_cast<std::size_t>(answer->rank);
    if (answer->tag == error_tag)
      throw Error(Error::Kind::invalid_input, fmt::format("rank {}: {}", rank, answer->text));
    answer->text.pop_back();
    Batch batch;
    if (!reader_.read(answer->text, tasks_[rank].value_or(Task{}).members.first, batch))
      fail_run(fmt::format("rank {} sent results that cannot be read", rank));
    finish(rank, std::move(batch));
  }

  void finish(std::size_t rank, Batch batch) {
    const std::chrono::steady_clock::time_point start =
        std::exchange(tasks_[rank], std::nullopt).value_or(Task{}).start;
    partitioner_.learn(batch, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    const std::uint64_t first = batch.first;
    done_.emplace(first, std::move(batch));
  }

  Communicator& ranks_;
  const study::StudyJob& work_;
  study::RecordReader reader_;
  std::vector<std::optional<Task>> tasks_;
  study::BatchPartitioner partitioner_;
  std::uint64_t next_;
  std::uint64_t end_;
  std::map<std::uint64_t, Batch> done_;
  std::future<Batch> own_;
};

/// The study, as another rank has read it for itself.
class Server {
 public:
  explicit Server(const study::StudyFingerprint& identity)
      : document_(identity.document(registry().schema)),
        compiled_(document_, registry()),
        ensemble_(dynamic_cast<const study::Ensemble&>(*compiled_.model)) {
    study::StudyFingerprint own = study::StudyFingerprint::of(document_, compiled_, ensemble_);
    own.scenario = identity.scenario;
    const std::string difference =
        own.results == identity.results ? own.difference(identity) : "another version of simrun";
    if (!difference.empty()) throw Error(Error::Kind::invalid_input, "it has " + difference);
  }

  std::string answer(const std::string& request) const {
    std::uint64_t first = 0;
    std::size_t count = 0;
    std::vector<double> origin = ensemble_.model_cache().origin();
    std::istringstream(request) >> first >> count >> origin.back();
    const study::StopToken never;
    const study::StudyJob work{ensemble_.design(), ensemble_.evaluator(), ensemble_.model_cache(), origin, never};
    Batch batch;
    work.set_up(batch, first, count);
    work.evaluator.run(batch, never);
    return study::record_line(batch);
  }

 private:
  Document document_;
  CompiledScenario compiled_;
  const study::Ensemble& ensemble_;
};

class DistributedExecutor final : public study::Executor {
 public:
  DistributedExecutor(Communicator& ranks, study::StudyFingerprint identity)
      : ranks_(ranks), identity_(std::move(identity)) {}

  void run(const study::StudyJob& work, MemberRange range, const study::BatchConsumer& deliver) override {
    DispatchSession(ranks_, identity_, work, range).run(deliver);
  }

 private:
  Communicator& ranks_;
  study::StudyFingerprint identity_;
};

}  // namespace

std::shared_ptr<study::Executor> distributed_executor(Communicator& ranks, study::StudyFingerprint identity) {
  return std::make_shared<DistributedExecutor>(ranks, std::move(identity));
}

void serve_members(Communicator& ranks) {
  std::string header;
  std::optional<Server> server;
  for (std::optional<Communicator::Message> message; !message || message->tag != dismissal_tag;
       message = ranks.try_receive()) {
    if (message && message->tag == study_tag) header = message->text.substr(0, message->text.size() - 1);
    if (!message || message->tag != members_tag) continue;
    try {
      if (!server) server.emplace(study::StudyFingerprint::from_line(header, "rank 0's study"));
      ranks.send(0, records_tag, server->answer(message->text));
    } catch (const std::exception& error) {
      ranks.send(0, error_tag, error.what());
    }
  }
}

bool dismiss_workers(Communicator& ranks) {
  for (int rank = 1; ranks.pending_replies == 0 && rank < ranks.size(); ++rank) ranks.send(rank, dismissal_tag, "");
  return ranks.pending_replies == 0;
}

}  // namespace simrun::api
