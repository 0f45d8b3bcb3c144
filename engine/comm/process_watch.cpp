#include "engine/comm/process_watch.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <thread>

#include "common/stopwatch.h"
#include "common/strings.h"

namespace ds::comm {
namespace {

// A note's first byte.
constexpr char kHeartbeat = 'h';  // then the calls made since the last one
constexpr char kOutcome = 'o';
constexpr char kError = 'e', kWrongUsage = 'u', kProcessLost = 'l';  // then the text

// When a process dies, the launcher warns the others and soon kills them. To name it in that time, a silence of a third
// as long counts as death for a while after the warning. The rest is for Supervisor's kPatienceWhenLost.
constexpr double kSecondsWarned = 3;

template <class T>
std::string note_of(char kind, std::span<const T> values) {
  return kind + std::string(reinterpret_cast<const char*>(values.data()), values.size_bytes());
}

template <class T>
std::vector<T> values_in(const std::string& note) {
  std::vector<T> values((note.size() - 1) / sizeof(T));
  std::copy_n(note.data() + 1, values.size() * sizeof(T), reinterpret_cast<char*>(values.data()));
  return values;
}

std::vector<std::string> await_devices(ProcessLink& link, int process, double timeout, double& waited) {
  for (Stopwatch watch; waited <= timeout; waited += watch.lap()) {
    if (const std::optional<std::string> note = link.collect(process)) {
      const std::vector<std::string_view> names = split(*note, ',');
      return {names.begin(), names.end()};
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  give_up_on_absent(link, process, timeout);
}

}  // namespace

void give_up_on_absent(ProcessLink& link, int process, double timeout_seconds) {
  link.end_run(ProcessLink::Ending::process_lost);
  fail("process {} on {} has not joined the run in {} s. If it is only slow to start, raise --rank-timeout.", process,
       link.host(process), timeout_seconds);
}

Roster introduce(Cluster& cluster, const RankOptions& options) {
  std::vector<std::string> own;
  own.reserve(options.devices.size());
  for (const Device device : options.devices) own.push_back(device.name());
  ProcessLink* link = cluster.link();
  if (link == nullptr) return {{{"", own}}, 0};

  const std::string note = fmt::format("{}", fmt::join(own, ","));
  if (note.size() > ProcessLink::kLongestNote) fail<UsageError>("{} ranks are too many for one process", own.size());
  for (int process = 0; process < cluster.processes(); ++process) {
    if (process != cluster.process()) link->post(process, note);
  }
  std::vector<Roster::Process> processes(cluster.processes());
  double waited = 0;
  for (int process = 0; process < cluster.processes(); ++process) {
    processes[process] = {link->host(process), process == cluster.process()
                                                   ? own
                                                   : await_devices(*link, process, options.timeout_seconds, waited)};
  }
  return {std::move(processes), cluster.process()};
}

void ProcessWatch::keep_in_touch(bool was_suspended) {
  if (link_ == nullptr) return;
  listen();
  check_for_silence(was_suspended);
  speak();
}

void ProcessWatch::listen() {
  for (int process = 0; process < team_.roster().processes(); ++process) {
    // What follows an outcome belongs to the next run.
    while (process != team_.roster().own_process() && !outcomes_[process]) {
      const std::optional<std::string> note = link_->collect(process);
      if (!note) break;
      handle(process, *note);
    }
  }
}

void ProcessWatch::handle(int from, const std::string& note) {
  const char kind = note.front();
  if (kind == kHeartbeat) {
    last_heard_ = team_.now();
    for (const Call& call : values_in<Call>(note)) team_.enter_for_previous_process(call);
  } else if (kind == kOutcome) {
    outcomes_[from] = values_in<Outcome>(note).front();
  } else {
    team_.report({.text = note.substr(1),
                  .wrong_usage = kind == kWrongUsage,
                  .process_lost = kind == kProcessLost,
                  .found_here = false});
  }
}

void ProcessWatch::check_for_silence(bool was_suspended) {
  // The warning's signal also resumes a suspended job, whose processes may wake at different times.
  if (was_suspended) resuming_until_ = team_.now() + kSecondsWarned;
  if (link_->take_kill_warning() && team_.now() >= resuming_until_) warned_until_ = team_.now() + kSecondsWarned;
  const bool warned = team_.now() < warned_until_;

  const int previous = team_.roster().previous_process();
  const double silence = team_.now() - last_heard_;
  if (outcomes_[previous] || silence <= (warned ? link_->seconds_from_warning_to_kill() / 3 : team_.timeout())) return;
  const std::string name = team_.roster().process_name(previous);
  team_.report({.text = warned ? name + " has died, and the launcher is ending the run"
                               : fmt::format("{} has not been heard from for {} s: it has died, is suspended, "
                                             "or is cut off from the network",
                                             name, team_.timeout()),
                .process_lost = true});
}

void ProcessWatch::speak() {
  const bool announced = outcomes_[team_.roster().own_process()].has_value();
  const std::optional<Failure> failure = team_.failure();
  if (failure && failure->found_here && !failure_sent_ && (!announced || failure->process_lost)) {
    const char kind = failure->process_lost ? kProcessLost : failure->wrong_usage ? kWrongUsage : kError;
    post_to_all(kind + failure->text.substr(0, ProcessLink::kLongestNote - 1));
    failure_sent_ = true;
  }
  if (announced) return;

  const std::vector<Call> calls = team_.take_calls_for_next_process();
  std::span<const Call> unsent = calls;
  do {
    const size_t count = std::min(unsent.size(), (ProcessLink::kLongestNote - 1) / sizeof(Call));
    link_->post(team_.roster().next_process(), note_of(kHeartbeat, unsent.first(count)));
    unsent = unsent.subspan(count);
  } while (!unsent.empty());
}

void ProcessWatch::announce(const Outcome& outcome) {
  if (link_ != nullptr) {
    speak();
    post_to_all(note_of<Outcome>(kOutcome, {&outcome, 1}));
  }
  outcomes_[team_.roster().own_process()] = outcome;
}

std::optional<std::vector<Outcome>> ProcessWatch::outcomes() const {
  std::vector<Outcome> all;
  for (const std::optional<Outcome>& outcome : outcomes_) {
    if (!outcome) return std::nullopt;
    all.push_back(*outcome);
  }
  return all;
}

std::string ProcessWatch::name_unheard() const {
  const auto unheard = std::find_if(outcomes_.begin(), outcomes_.end(), [](const auto& outcome) { return !outcome; });
  return team_.roster().process_name(static_cast<int>(unheard - outcomes_.begin()));
}

void ProcessWatch::post_to_all(const std::string& note) {
  for (int process = 0; process < team_.roster().processes(); ++process) {
    if (process != team_.roster().own_process()) link_->post(process, note);
  }
}

}  // namespace ds::comm
