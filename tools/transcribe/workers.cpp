#include "tools/transcribe/workers.h"

#include <future>
#include <map>
#include <mutex>
#include <utility>

#include "tools/cli/progress.h"

namespace ds::cli {
namespace {

double seconds_of(Group group) {
  double seconds = 0;
  for (const Input& input : group) seconds += input.audio ? input.audio->seconds() : 0;
  return seconds;
}

}  // namespace

std::vector<Group> groups_of(std::span<const Input> inputs) {
  constexpr double kEnoughSeconds = 600;
  std::vector<Group> groups;
  while (!inputs.empty()) {
    size_t count = 0;
    for (double seconds = 0; count < inputs.size() && seconds < kEnoughSeconds; ++count)
      seconds += seconds_of(inputs.subspan(count, 1));
    groups.push_back(inputs.first(count));
    inputs = inputs.subspan(count);
  }
  return groups;
}

void work_through(const std::vector<Group>& groups, const std::vector<Replica>& replicas,
                  const std::function<std::vector<dsengine::Transcript>(dsengine::Session&, Group)>& work,
                  const std::function<void(const Input&, const dsengine::Transcript&)>& deliver) {
  double total_seconds = 0;
  for (const Group group : groups) total_seconds += seconds_of(group);

  std::mutex mutex;  // over all of these
  Progress progress(total_seconds);
  size_t taken = 0, delivered = 0;
  std::map<size_t, std::vector<dsengine::Transcript>> waiting;
  std::exception_ptr failure;

  const auto serve = [&](const Replica& replica) {
    double seconds = 0, share_shown = 0;  // of the group in hand
    const auto show = [&](double share) {
      if (share > share_shown) progress.advance((share - std::exchange(share_shown, share)) * seconds, "");
    };
    dsengine::SessionOptions options = replica.session;
    options.progress = [&](double share) {
      const std::lock_guard lock(mutex);
      show(share);
      return !failure;
    };
    dsengine::Session session(replica.model, options);
    for (std::unique_lock lock(mutex); taken < groups.size() && !failure;) {
      const size_t mine = taken++;
      seconds = seconds_of(groups[mine]);
      share_shown = 0;
      lock.unlock();
      std::vector<dsengine::Transcript> transcripts = work(session, groups[mine]);
      lock.lock();
      show(1);
      waiting[mine] = std::move(transcripts);
      while (const auto next = waiting.extract(delivered)) {
        for (size_t i = 0; i < next.mapped().size(); ++i) deliver(groups[delivered][i], next.mapped()[i]);
        ++delivered;
      }
    }
  };
  const auto serve_until_failure = [&](const Replica& replica) {
    try {
      serve(replica);
    } catch (...) {
      if (const std::lock_guard lock(mutex); !failure) failure = std::current_exception();
    }
  };

  std::vector<std::future<void>> others;
  for (size_t i = 1; i < replicas.size(); ++i)
    others.push_back(std::async(std::launch::async, serve_until_failure, std::cref(replicas[i])));
  serve_until_failure(replicas[0]);
  others.clear();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace ds::cli
