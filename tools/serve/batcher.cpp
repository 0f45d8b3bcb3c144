#include "tools/serve/batcher.h"

#include <algorithm>
#include <future>

#include "common/stopwatch.h"

namespace ds::serve {
namespace {

using dsengine::Transcript;

std::vector<Transcript> carry_out(const Work& work, dsengine::Session session,
                                  const std::vector<dsengine::Audio>& audio) {
  return work.kind == Work::Kind::diarize ? session.diarize(audio) : session.transcribe(audio);
}

}  // namespace

struct Batcher::Waiting {
  explicit Waiting(const Job& job) : work(job.work), audio(job.audio) {}

  Work work;
  dsengine::Audio audio;
  std::promise<Transcript> result;
  std::atomic<bool> is_abandoned = false, is_done = false;
};

Batcher::Batcher(cli::Replica replica, const ServeOptions& options, Metrics& metrics)
    : replica_(std::move(replica)),
      shared_(replica_.model, replica_.session),
      batch_size_(options.batch_size),
      batch_seconds_(options.batch_seconds),
      metrics_(metrics) {}

std::optional<Transcript> Batcher::run(const Job& job) {
  constexpr double kSecondsWorthStreaming = 30;
  const double longest = job.on_text ? std::min(batch_seconds_, kSecondsWorthStreaming) : batch_seconds_;
  return job.audio.seconds() > longest ? run_by_piece(job) : run_in_batch(job);
}

void Batcher::in_turn(const std::function<void()>& action) {
  const Turns::Turn turn(turns_, Turns::Lane::brief);
  action();
}

dsengine::Session Batcher::session_for(const Work& work, dsengine::SessionOptions callbacks) const {
  callbacks.settings = work.settings;
  callbacks.shares = &shared_;
  if (work.kind != Work::Kind::transcribe_without_speakers) callbacks.diarizer = replica_.session.diarizer;
  return dsengine::Session(replica_.model, callbacks);
}

std::optional<Transcript> Batcher::run_in_batch(const Job& job) {
  const auto own = std::make_shared<Waiting>(job);
  std::future<Transcript> result = own->result.get_future();
  {
    const std::lock_guard lock(mutex_);
    queue_.push_back(own);
  }
  const auto is_over = [&] {
    if (!own->is_done && job.is_abandoned()) own->is_abandoned = true;
    return own->is_done || own->is_abandoned;
  };
  if (const Turns::Turn turn(turns_, Turns::Lane::brief, is_over); turn && !own->is_done)
    serve(gather_around(own), is_over);
  if (!own->is_abandoned) return result.get();
  const std::lock_guard lock(mutex_);
  std::erase(queue_, own);
  return std::nullopt;
}

auto Batcher::gather_around(const std::shared_ptr<Waiting>& first) -> Batch {
  const std::lock_guard lock(mutex_);
  std::erase(queue_, first);
  Batch batch = {first};
  double seconds = first->audio.seconds();
  for (auto next = queue_.begin(); next != queue_.end() && batch.size() < batch_size_;) {
    if ((*next)->work == first->work && seconds + (*next)->audio.seconds() <= batch_seconds_) {
      seconds += (*next)->audio.seconds();
      batch.push_back(*next);
      next = queue_.erase(next);
    } else {
      ++next;
    }
  }
  metrics_.count_batch(batch.size(), seconds);
  return batch;
}

void Batcher::serve(const Batch& batch, const std::function<void()>& now_and_then) {
  // False if it failed as a whole and has several jobs, which then have no result.
  const auto attempt = [&](const Batch& jobs) {
    const auto is_wanted = [&](double /*done*/) {
      now_and_then();
      return std::ranges::any_of(jobs, [](const auto& job) { return !job->is_abandoned; });
    };
    try {
      std::vector<dsengine::Audio> audio;
      for (const auto& job : jobs) audio.push_back(job->audio);
      std::vector<Transcript> results =
          carry_out(jobs[0]->work, session_for(jobs[0]->work, {.progress = is_wanted}), audio);
      for (size_t i = 0; i < jobs.size(); ++i) jobs[i]->result.set_value(std::move(results[i]));
    } catch (const std::exception&) {
      if (jobs.size() > 1) return false;
      jobs[0]->result.set_exception(std::current_exception());
    }
    for (const auto& job : jobs) job->is_done = true;
    return true;
  };
  if (attempt(batch)) return;
  // Memory that is too small for all may do for each, and one's failure must not be its batch-mates'.
  for (const auto& job : batch) attempt({job});
}

std::optional<Transcript> Batcher::run_by_piece(const Job& job) {
  // The library also reports progress while it only cuts, and a turn of that alone would get nowhere.
  constexpr double kShortestTurnSeconds = 0.05;
  Turns::Turn turn(turns_, Turns::Lane::lengthy, job.is_abandoned);
  if (!turn) return std::nullopt;
  metrics_.count_batch(1, job.audio.seconds());
  Stopwatch held;
  std::string untold;
  const auto between_batches = [&](double /*done*/) {
    if (!untold.empty() || (held.seconds() > kShortestTurnSeconds && turns_.is_wanted())) {
      turn.step_aside([&] {
        if (!untold.empty()) job.on_text(std::exchange(untold, {}));
      });
      held = Stopwatch();
    }
    return !job.is_abandoned();
  };
  const auto note = [&](size_t /*recording*/, const char* more) { untold += job.on_text ? more : ""; };
  try {
    return std::move(
        carry_out(job.work, session_for(job.work, {.progress = between_batches, .text = note}), {job.audio})[0]);
  } catch (const dsengine::Error& error) {
    if (error.status() != DS_CANCELLED) throw;
    return std::nullopt;
  }
}

Devices::Devices(const std::vector<cli::Replica>& replicas, const ServeOptions& options, Metrics& metrics) {
  for (const cli::Replica& replica : replicas) batchers_.emplace_back(replica, options, metrics);
}

std::shared_ptr<Batcher> Devices::book(double seconds) {
  const std::lock_guard lock(mutex_);
  Batcher& idlest = *std::ranges::min_element(batchers_, {}, [](const Batcher& each) { return each.load.load(); });
  idlest.load += seconds;
  return {&idlest, [seconds](Batcher* booked) { booked->load -= seconds; }};
}

}  // namespace ds::serve
