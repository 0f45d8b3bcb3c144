#include "common/profile.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "common/error.h"
#include "common/file.h"
#include "common/outputs.h"
#include "common/strings.h"

namespace ds::profile {
namespace {

// About 50 MB of JSON, which trace viewers still open quickly. The table counts what comes later too.
constexpr size_t kMostEvents = 500'000;
constexpr std::string_view kHost = "host";

double microseconds(Clock::duration time) { return std::chrono::duration<double, std::micro>(time).count(); }

void claim_trace(const std::filesystem::path& path) {
  const auto is_trace = [](const std::filesystem::path& file) {
    return outputs::is_marked(file, R"("name":"process_name","args":{"name":"dsengine"})");
  };
  outputs::add({.name = "the trace", .path = path, .is_own = is_trace});
  outputs::check(path);
}

class Recording {
 public:
  explicit Recording(std::filesystem::path trace) : trace_(std::move(trace)) {}

  void set_process(int process) {
    process_ = process;
    if (process == 0 || is_device_or_pipe(trace_)) return;
    trace_.replace_extension(fmt::format("{}{}", process, trace_.extension().string()));
    claim_trace(trace_);
  }

  // `own` leaves out the spans inside this one. A device's work has no thread.
  void add(std::string_view place, int thread, const char* name, Clock::time_point begin, Clock::time_point end,
           Clock::duration own) {
    Total& total = totals_[{std::string(place), name}];
    ++total.calls;
    total.time += own;
    if (++count_ > kMostEvents) return;
    const size_t track = tracks_.try_emplace({std::string(place), thread}, tracks_.size()).first->second;
    events_.push_back({name, track, std::max(begin, started_), end});
  }

  void write_trace() const {
    claim_trace(trace_);
    AtomicFile file(trace_);
    std::string text = fmt::format(
        R"({{"traceEvents":[{{"ph":"M","pid":{},"name":"process_name","args":{{"name":"dsengine"}}}})", process_);
    for (const auto& [where, track] : tracks_) {
      const auto& [place, thread] = where;
      text += fmt::format(
          ",\n"
          R"({{"ph":"M","pid":{},"tid":{},"name":"thread_name","args":{{"name":"{}"}}}})",
          process_, track, place == kHost ? fmt::format("thread {}", thread) : place);
    }
    for (const Event& event : events_) {
      text += fmt::format(
          ",\n"
          R"({{"ph":"X","pid":{},"tid":{},"name":"{}","ts":{:.3f},"dur":{:.3f}}})",
          process_, event.track, event.name, microseconds(event.begin - started_),
          microseconds(event.end - event.begin));
      if (text.size() > (size_t{1} << 20)) file.write(std::exchange(text, {}));
    }
    file.write(text + "]}\n");
    file.commit_unsynced();
  }

  std::string table() const {
    const double whole = microseconds(Clock::now() - started_);
    std::vector<std::pair<Key, Total>> rows(totals_.begin(), totals_.end());
    std::stable_sort(rows.begin(), rows.end(), [](const auto& a, const auto& b) {
      return std::pair(a.first.first, b.second.time) < std::pair(b.first.first, a.second.time);
    });
    std::string text =
        fmt::format("profile of {:.3f} s; the trace is {}{}\n", whole / 1e6, trace_.string(),
                    count_ > kMostEvents ? ", and holds the first " + counted(kMostEvents, "event") : "");
    text += fmt::format("  {:<8}{:<28}{:>10}{:>12}{:>8}{:>12}", "where", "what", "calls", "ms", "share", "us a call");
    for (const auto& [key, total] : rows) {
      const double time = microseconds(total.time);
      text += fmt::format("\n  {:<8}{:<28}{:>10}{:>12.2f}{:>7.1f}%{:>12.1f}", key.first, key.second, total.calls,
                          time / 1e3, 100 * time / whole, time / static_cast<double>(total.calls));
    }
    return text;
  }

 private:
  using Key = std::pair<std::string, std::string_view>;  // the place and the name
  struct Total {
    int64_t calls = 0;
    Clock::duration time{};
  };
  struct Event {
    const char* name;
    size_t track;
    Clock::time_point begin, end;
  };

  std::filesystem::path trace_;
  int process_ = 0;
  Clock::time_point started_ = Clock::now();
  std::map<Key, Total> totals_;
  std::map<std::pair<std::string, int>, size_t> tracks_;
  std::deque<Event> events_;
  size_t count_ = 0;
};

std::atomic<bool> recording_is_on = false;
std::mutex recording_mutex;
std::optional<Recording> recording;
thread_local Span* innermost_span = nullptr;

int thread_number() {
  static std::atomic<int> threads = 0;
  thread_local const int number = threads++;
  return number;
}

}  // namespace

void start(const std::filesystem::path& trace) {
  const std::lock_guard lock(recording_mutex);
  if (recording) fail<UsageError>("a profile is being taken already");
  claim_trace(trace);
  recording.emplace(trace);
  recording_is_on = true;
}

bool is_on() { return recording_is_on.load(std::memory_order_relaxed); }

void set_process(int process) {
  const std::lock_guard lock(recording_mutex);
  if (recording) recording->set_process(process);
}

std::string finish() {
  const std::lock_guard lock(recording_mutex);
  if (!recording) fail<UsageError>("no profile is being taken");
  recording_is_on = false;
  const Recording done = std::move(*recording);
  recording.reset();
  std::string table = done.table();
  done.write_trace();
  return table;
}

void Span::open(const char* name) {
  name_ = name;
  outer_ = std::exchange(innermost_span, this);
  begin_ = Clock::now();
}

void Span::close() noexcept try {
  const Clock::time_point end = Clock::now();
  innermost_span = outer_;
  if (outer_ != nullptr) outer_->inside_ += end - begin_;
  const std::lock_guard lock(recording_mutex);
  if (recording) recording->add(kHost, thread_number(), name_, begin_, end, end - begin_ - inside_);
} catch (const std::exception&) {
  return;  // the host is out of memory, which the work itself will report
}

void add_device_work(std::string_view device, const char* name, Clock::time_point begin, Clock::time_point end) {
  const std::lock_guard lock(recording_mutex);
  if (recording) recording->add(device, 0, name, begin, end, end - begin);
}

}  // namespace ds::profile
