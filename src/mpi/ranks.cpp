#include "mpi/ranks.hpp"

#include <fmt/format.h>
#include <mpi.h>

#include <chrono>
#include <future>
#include <map>
#include <optional>
#include <sstream>
#include <thread>
#include <vector>

#include "app/registry.hpp"

namespace simrun::mpi {
namespace {

using study::Batch;
using study::Range;
using Clock = std::chrono::steady_clock;

enum Tag : std::uint8_t { study_tag, members_tag, records_tag, error_tag, dismissal_tag };

struct Message {
  int rank;
  int tag;
  std::string text;
};

/// How many ranks owe rank 0 an answer.
int unanswered = 0;

int rank_count() {
  int count = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &count);
  return count;
}

void send(int rank, Tag tag, const std::string& text) {
  MPI_Send(text.data(), static_cast<int>(text.size()), MPI_CHAR, rank, tag, MPI_COMM_WORLD);
}

/// MPI's own waiting keeps a core busy, which another rank may need.
std::optional<Message> receive_if_any() {
  int has_come = 0;
  MPI_Status status;
  MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &has_come, &status);
  if (has_come == 0) {
    std::this_thread::sleep_for(std::chrono::microseconds(200));
    return std::nullopt;
  }
  int size = 0;
  MPI_Get_count(&status, MPI_CHAR, &size);
  Message message{status.MPI_SOURCE, status.MPI_TAG, std::string(static_cast<std::size_t>(size), ' ')};
  MPI_Recv(message.text.data(), size, MPI_CHAR, message.rank, message.tag, MPI_COMM_WORLD, &status);
  return message;
}

/// One study's run on all the ranks. Rank 0 takes its own share in a second thread.
class Round {
 public:
  Round(const study::Identity& identity, const study::Work& work, Range range)
      : work_(work),
        reader_(identity, work),
        tasks_(static_cast<std::size_t>(rank_count())),
        cutter_(work, range, tasks_.size(), 0.05),
        next_(range.first),
        end_(range.end) {
    for (int rank = 1; rank < rank_count(); ++rank) send(rank, study_tag, identity.line());
  }

  void run(const study::Deliver& deliver) {
    bool is_wanted = true;
    while ((is_wanted && next_ < end_) || unanswered > 0) {
      work_.halt.check();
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
    Range members;
    Clock::time_point start;
  };

  void hand_out() {
    // While one member holds up the table, the others get only so far ahead.
    for (std::size_t rank = 0; rank < tasks_.size() && done_.size() < 8 * tasks_.size(); ++rank) {
      const Range cut = tasks_[rank] ? Range{} : cutter_.next();
      if (cut.first == cut.end) continue;
      tasks_[rank] = {cut, Clock::now()};
      if (rank > 0) {
        send(static_cast<int>(rank), members_tag,
             fmt::format("{} {} {}", cut.first, cut.end - cut.first, work_.origin.back()));
        ++unanswered;
        continue;
      }
      own_ = std::async(std::launch::async, [this, cut] {
        Batch batch;
        work_.set_up(batch, cut.first, cut.end - cut.first);
        work_.experiment.run(batch, work_.halt);
        return batch;
      });
    }
  }

  void collect() {
    if (own_.valid() && own_.wait_for(std::chrono::seconds(0)) == std::future_status::ready)
      return finish(0, own_.get());
    std::optional<Message> answer = receive_if_any();
    if (!answer) return;
    --unanswered;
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
    const Clock::time_point start = std::exchange(tasks_[rank], std::nullopt).value_or(Task{}).start;
    cutter_.learn(batch, std::chrono::duration<double>(Clock::now() - start).count());
    const std::uint64_t first = batch.first;
    done_.emplace(first, std::move(batch));
  }

  const study::Work& work_;
  study::RecordReader reader_;
  std::vector<std::optional<Task>> tasks_;
  study::Cutter cutter_;
  std::uint64_t next_;
  std::uint64_t end_;
  std::map<std::uint64_t, Batch> done_;
  std::future<Batch> own_;
};

/// The study, as another rank has read it for itself.
class Server {
 public:
  explicit Server(const study::Identity& identity)
      : document_(identity.document(registry().schema)),
        plan_(document_, registry()),
        ensemble_(dynamic_cast<const study::Ensemble&>(*plan_.model)) {
    study::Identity own = study::Identity::of(document_, plan_, ensemble_);
    own.scenario = identity.scenario;
    const std::string difference =
        own.results == identity.results ? own.difference(identity) : "another version of simrun";
    if (!difference.empty()) throw Error(Error::Kind::invalid_input, "it has " + difference);
  }

  std::string answer(const std::string& request) const {
    std::uint64_t first = 0;
    std::size_t count = 0;
    std::vector<double> origin = ensemble_.workshop().origin();
    std::istringstream(request) >> first >> count >> origin.back();
    const study::Halt never;
    const study::Work work{ensemble_.design(), ensemble_.experiment(), ensemble_.workshop(), origin, never};
    Batch batch;
    work.set_up(batch, first, count);
    work.experiment.run(batch, never);
    return study::record_line(batch);
  }

 private:
  Document document_;
  Plan plan_;
  const study::Ensemble& ensemble_;
};

}  // namespace

void Dispatcher::run(const study::Work& work, Range range, const study::Deliver& deliver) {
  Round(identity_, work, range).run(deliver);
}

void serve() {
  std::string header;
  std::optional<Server> server;
  for (std::optional<Message> message; !message || message->tag != dismissal_tag; message = receive_if_any()) {
    if (message && message->tag == study_tag) header = message->text.substr(0, message->text.size() - 1);
    if (!message || message->tag != members_tag) continue;
    try {
      if (!server) server.emplace(study::Identity::from_line(header, "rank 0's study"));
      send(0, records_tag, server->answer(message->text));
    } catch (const std::exception& error) {
      send(0, error_tag, error.what());
    }
  }
}

bool dismiss_all() {
  for (int rank = 1; unanswered == 0 && rank < rank_count(); ++rank) send(rank, dismissal_tag, "");
  return unanswered == 0;
}

}  // namespace simrun::mpi
