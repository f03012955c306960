#include "study/study.hpp"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <iterator>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#include "core/stop_check.hpp"
#include "core/text.hpp"
#include "observe/element_range.hpp"

namespace simrun::study {
namespace {

/// Carries batches from the study's thread to the one that drives the run.
class Channel {
 public:
  void put(Batch& batch) {
    constexpr std::size_t room = 8;
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return batches_.size() < room || is_abandoned_; });
    if (!is_abandoned_) batches_.push_back(std::move(batch));
    changed_.notify_all();
  }

  /// False if none came in time, or none ever will.
  bool take(Batch& batch, std::chrono::milliseconds patience) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, patience, [&] { return !batches_.empty() || is_closed_; });
    if (batches_.empty()) return false;
    batch = std::move(batches_.front());
    batches_.pop_front();
    changed_.notify_all();
    return true;
  }

  void close() { raise(is_closed_); }
  void abandon() { raise(is_abandoned_); }
  bool is_drained() {
    const std::scoped_lock lock(mutex_);
    return is_closed_ && batches_.empty();
  }

 private:
  void raise(bool& flag) {
    const std::scoped_lock lock(mutex_);
    flag = true;
    changed_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Batch> batches_;
  bool is_closed_ = false;
  bool is_abandoned_ = false;
};

class StudyRun final : public Run {
 public:
  StudyRun(const Study& study, const RunSetup& setup)
      : study_(study),
        options_(setup.options != nullptr ? *setup.options : RunOptions()),
        report_(setup.report),
        datasets_(setup.sinks.datasets),
        table_(study.table(), setup.sinks),
        context_{study.model_cache().origin(), options_, stop_token_, [this](Batch& batch) { deliver(batch); }} {
    context_.has_figures = datasets_ != nullptr;
    context_.origin.back() = static_cast<double>(setup.key.replication);
  }
  StudyRun(const StudyRun&) = delete;
  StudyRun& operator=(const StudyRun&) = delete;
  ~StudyRun() override { stop(); }

  bool advance(std::size_t max_steps) override {
    if (!thread_.joinable() && !is_threadless_) start();
    while (next_ == batch_.count) {
      if (channel_.take(batch_, std::chrono::milliseconds(50))) {
        next_ = 0;
        add_stats(stats_so_far_, batch_.stats);
      } else if (channel_.is_drained()) {
        if (thrown_) std::rethrow_exception(thrown_);
        return false;
      } else if (options_.returns_on_timeout || (options_.stop && options_.stop())) {
        return true;
      }
    }
    for (; max_steps > 0 && next_ < batch_.count; --max_steps, ++done_) table_.add(batch_, next_++);
    return true;
  }

  double time() override { return static_cast<double>(done_); }
  std::optional<double> progress() override {
    const std::optional<std::uint64_t> count =
        options_.range ? options_.range->end - options_.range->first : study_.member_count();
    return count ? time() / static_cast<double>(*count) : not_a_number;
  }
  std::vector<double> values() override { return table_.values(); }
  std::span<const double> element_values() override { return report_.elements; }

  void finish(bool complete) override {
    stop();
    table_.finish();
    report_.stats = stats_so_far_;
    if (complete) {
      context_.report.warnings.insert(context_.report.warnings.begin(), report_.warnings.begin(),
                                      report_.warnings.end());
      context_.report.notes.insert(context_.report.notes.begin(), report_.notes.begin(), report_.notes.end());
      report_ = std::move(context_.report);
      if (datasets_ != nullptr) std::ranges::move(context_.datasets, std::back_inserter(*datasets_));
    }
    const OutputSchema& schema = study_.output_schema();
    std::size_t count = schema.results.size();
    for (const WholeArray& array : schema.whole_arrays) count += array.stride * array.elements->size();
    report_.elements = std::move(report_.results);
    report_.elements.resize(count, not_a_number);
    const auto first_element = report_.elements.begin() + std::ssize(schema.results);
    report_.results.assign(report_.elements.begin(), first_element);
    report_.elements.erase(report_.elements.begin(), first_element);
  }

 private:
  /// If the system refuses a thread, the whole study runs on this one.
  void start() {
    try {
      thread_ = std::thread([this] { run_study(); });
    } catch (const std::system_error&) {
      is_threadless_ = true;
      run_study();
    }
  }

  void deliver(Batch& batch) {
    if (!is_threadless_) return channel_.put(batch);
    add_stats(stats_so_far_, batch.stats);
    for (std::size_t i = 0; i < batch.count; ++i, ++done_) table_.add(batch, i);
    check_for_stop();
  }

  void run_study() {
    try {
      study_.run_study(context_);
      if (context_.report.error.empty()) context_.report.stop_reason = "finished";
    } catch (...) {
      thrown_ = std::current_exception();
    }
    channel_.close();
  }

  void stop() {
    stop_token_.request();
    channel_.abandon();
    if (thread_.joinable()) thread_.join();
  }

  const Study& study_;
  RunOptions options_;
  RunResults& report_;
  std::vector<Dataset>* datasets_;
  MemberTable table_;
  Batch batch_;
  std::size_t next_ = 0;
  std::uint64_t done_ = 0;
  Stats stats_so_far_;
  bool is_threadless_ = false;

  StopToken stop_token_;
  Channel channel_;
  /// These two belong to the thread until it has closed the channel.
  StudyContext context_;
  std::exception_ptr thrown_;
  std::thread thread_;
};

}  // namespace

Study::Study(std::unique_ptr<ModelCache> model_cache, std::unique_ptr<MemberEvaluator> evaluator,
             const std::vector<std::size_t>& factors)
    : model_cache_(std::move(model_cache)),
      evaluator_(std::move(evaluator)),
      table_(*model_cache_, factors, evaluator_->results) {
  schema_.table = table_.headings;
  schema_.event_log = {{"member"}};
  for (const ColumnInfo& heading : std::span(table_.all).first(table_.all.size() - 2))
    schema_.columns.push_back({heading.name, {.dimension = heading.dimension}});
}

void Study::set_table(TableLayout layout) {
  table_ = std::move(layout);
  schema_.table = table_.headings;
}

std::unique_ptr<Run> Study::start(const RunSetup& setup) const { return std::make_unique<StudyRun>(*this, setup); }

std::string aligned(const TextTable& lines) {
  std::vector<std::size_t> widths;
  for (const std::vector<std::string>& line : lines) {
    widths.resize(std::max(widths.size(), line.size()));
    for (std::size_t k = 0; k < line.size(); ++k) widths[k] = std::max(widths[k], character_count(line[k]));
  }
  std::string text;
  for (const std::vector<std::string>& line : lines) {
    text += '\n';
    for (std::size_t k = 0; k < line.size(); ++k)
      text += "  " + printable(line[k]) + std::string(widths[k] - character_count(line[k]), ' ');
    while (text.ends_with(' ')) text.pop_back();
  }
  return text;
}

}  // namespace simrun::study
