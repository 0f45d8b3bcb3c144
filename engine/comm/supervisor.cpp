#include "engine/comm/supervisor.h"

#include <algorithm>
#include <system_error>
#include <thread>

#include "common/stopwatch.h"
#include "engine/comm/host_communicator.h"
#include "engine/comm/nccl_communicator.h"
#include "engine/comm/process_watch.h"

namespace ds::comm {
namespace {

constexpr std::chrono::milliseconds kTick{40}, kTickWhenEnded{1};
// A longer gap between ticks means that the process was suspended, and is nobody's fault.
constexpr double kLongestTick = 0.5;
// How long ranks have to end after a failure. When a process is lost, the launcher may be about to kill this one.
constexpr double kShortestPatience = 1, kLongestPatience = 10, kPatienceWhenLost = 0.2;
// How much longer another process has to say how its ranks ended.
constexpr double kSecondsToReport = 3;

// What a rank threw of its own accord.
struct Thrown {
  std::exception_ptr error;
  std::string text;
  bool wrong_usage = false;
};

Thrown current_error() {
  try {
    throw;
  } catch (const Abandoned&) {
    return {};
  } catch (const kernels::GpuLink::Aborted&) {
    return {};
  } catch (const UsageError& error) {
    return {std::current_exception(), error.what(), true};
  } catch (const std::bad_alloc&) {
    return {std::current_exception(), "the host is out of memory. Use a smaller batch or model."};
  } catch (const std::exception& error) {
    return {std::current_exception(), error.what()};
  } catch (...) {
    return {std::current_exception(), "an unknown exception was thrown"};
  }
}

template <class Kind>
struct Echoed final : Kind, Echo {
  using Kind::Kind;
};

[[noreturn]] void raise(const std::string& text, bool wrong_usage, bool echo) {
  if (echo) wrong_usage ? throw Echoed<UsageError>(text) : throw Echoed<Error>(text);
  wrong_usage ? throw UsageError(text) : throw Error(text);
}

class Supervisor {
 public:
  Supervisor(Cluster& cluster, const RankOptions& options, const std::function<void(Communicator&)>& body)
      : options_(options),
        body_(body),
        link_(cluster.link()),
        team_(introduce(cluster, options), options.timeout_seconds),
        shared_(team_, link_),
        others_(link_, team_),
        thrown_(team_.seats()) {}

  void run() {
    start_ranks();
    while (!tick_until_ranks_end(kTick)) {
      if (out_of_patience() && !std::exchange(called_stuck_, true) && options_.on_stuck) {
        options_.on_stuck(team_.failure()->text);
      }
    }
    for (std::thread& thread : threads_) thread.join();

    others_.announce(own_outcome());
    while (!others_.outcomes() && !process_lost() && !out_of_patience(kSecondsToReport)) {
      std::this_thread::sleep_for(kTickWhenEnded);
      tick();
    }
    conclude();
  }

 private:
  void start_ranks() {
    threads_.reserve(team_.seats());
    try {
      for (int seat = 0; seat < team_.seats(); ++seat) threads_.emplace_back([this, seat] { run_rank(seat); });
    } catch (const std::system_error& error) {
      team_.report({.text = fmt::format("cannot start {} ranks: {}. Use fewer.", team_.seats(), error.what())});
    }
  }

  void run_rank(int seat) {
    // A failure is reported before the device is closed, since closing it may wait for the other ranks to give up.
    std::unique_ptr<Stream> stream;
    std::optional<HostCommunicator> host;
    std::optional<NcclCommunicator> nccl;
    const bool succeeded = attempt(seat, [&] {
      stream = kernels::open_stream(options_.devices[seat], options_.stream);
      host.emplace(team_, shared_, seat, *stream);
      if (each_rank_has_its_own_gpu(*host)) nccl.emplace(*host).connect();
      Communicator& communicator = nccl ? static_cast<Communicator&>(*nccl) : *host;
      body_(communicator);
      communicator.finish_all_reduces();
      communicator.wait();
      host->finish();
      if (nccl) nccl->disconnect();
    });
    nccl.reset();
    host.reset();
    stream.reset();
    if (succeeded) attempt(seat, [&] { team_.enter(seat, {Call::Kind::leave}); });

    const std::lock_guard lock(mutex_);
    ++ended_;
    rank_ended_.notify_one();
  }

  bool attempt(int seat, const std::function<void()>& work) {
    try {
      work();
      return true;
    } catch (...) {
      const Thrown& thrown = thrown_[seat] = current_error();
      if (thrown.error) {
        team_.report({.text = fmt::format("{}: {}", team_.roster().rank_name(team_.rank_at(seat)), thrown.text),
                      .wrong_usage = thrown.wrong_usage});
      }
      return false;
    }
  }

  bool tick_until_ranks_end(std::chrono::milliseconds longest) {
    std::unique_lock lock(mutex_);
    const bool ended = rank_ended_.wait_for(lock, longest, [&] { return ended_ == threads_.size(); });
    lock.unlock();
    tick();
    return ended;
  }

  void tick() {
    const double seconds = watch_.lap();
    try {
      others_.keep_in_touch(/*was_suspended=*/seconds > kLongestTick);
    } catch (const std::exception& error) {
      team_.report({.text = error.what(), .process_lost = true});
    }
    team_.tick(std::min(seconds, kLongestTick));
  }

  bool process_lost() const {
    const std::optional<Failure> failure = team_.failure();
    return failure && failure->process_lost;
  }

  bool out_of_patience(double extra_seconds = 0) const {
    const std::optional<Failure> failure = team_.failure();
    if (!failure) return false;
    const double patience =
        failure->process_lost ? kPatienceWhenLost : std::clamp(team_.timeout(), kShortestPatience, kLongestPatience);
    return team_.now() - failure->time > patience + extra_seconds;
  }

  Outcome own_outcome() const {
    const bool alike = std::all_of(thrown_.begin(), thrown_.end(), [&](const Thrown& thrown) {
      return thrown.error && thrown.text == thrown_[0].text;
    });
    const std::optional<Failure> failure = team_.failure();
    return {.common_error = alike ? std::hash<std::string>()(thrown_[0].text) | 1 : 0,
            .found_failure = failure && failure->found_here};
  }

  void conclude() {
    const std::optional<Failure> failure = team_.failure();
    const std::optional<std::vector<Outcome>> outcomes = process_lost() ? std::nullopt : others_.outcomes();
    if (link_ != nullptr) {
      using Ending = ProcessLink::Ending;
      link_->end_run(!failure ? Ending::success : outcomes ? Ending::agreed_failure : Ending::process_lost);
    }
    if (!failure) return;
    if (failure->process_lost) raise(failure->text, failure->wrong_usage, /*echo=*/false);
    if (!outcomes) {
      raise(fmt::format("{}\nAlso, {} has not answered.", failure->text, others_.name_unheard()), failure->wrong_usage,
            /*echo=*/false);
    }

    const int own = team_.roster().own_process();
    const bool alike = std::all_of(outcomes->begin(), outcomes->end(), [&](const Outcome& outcome) {
      return outcome.common_error != 0 && outcome.common_error == outcomes->front().common_error;
    });
    if (alike && own == 0) std::rethrow_exception(thrown_[0].error);
    if (alike) raise(thrown_[0].text, thrown_[0].wrong_usage, /*echo=*/true);
    const auto finder =
        std::find_if(outcomes->begin(), outcomes->end(), [](const Outcome& outcome) { return outcome.found_failure; });
    raise(failure->text, failure->wrong_usage, /*echo=*/finder != outcomes->end() && finder - outcomes->begin() != own);
  }

  const RankOptions& options_;
  const std::function<void(Communicator&)>& body_;
  ProcessLink* link_;
  Team team_;
  SharedMemory shared_;
  ProcessWatch others_;
  std::vector<Thrown> thrown_;  // by seat
  std::vector<std::thread> threads_;
  Stopwatch watch_;
  bool called_stuck_ = false;

  std::mutex mutex_;
  std::condition_variable rank_ended_;
  size_t ended_ = 0;
};

}  // namespace

void supervise_ranks(Cluster& cluster, const RankOptions& options, const std::function<void(Communicator&)>& body) {
  Supervisor(cluster, options, body).run();
}

}  // namespace ds::comm
