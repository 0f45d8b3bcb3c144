#include "engine/runner/out_of_memory.h"

#include "common/strings.h"

namespace ds {

void naming_clips_if_out_of_memory(const data::Corpus& corpus, std::span<const int64_t> share,
                                   const std::function<void()>& work) {
  if (share.empty()) return work();
  std::string cause;
  try {
    return work();
  } catch (const OutOfMemory& error) {
    cause = error.what();
  } catch (const std::bad_alloc&) {
    cause = "the host is out of memory";
  }
  int64_t samples = 0, longest = share.front();
  for (const int64_t index : share) {
    samples += corpus[index].samples;
    if (corpus[index].samples > corpus[longest].samples) longest = index;
  }
  const auto duration = [&](int64_t count) {
    return spoken_duration(static_cast<double>(count) / corpus.sample_rate());
  };
  fail<OutOfMemory>("a batch does not fit: {}. It gives one device {} of {} in all; the longest is {}, of {}. {}",
                    cause, counted(std::ssize(share), "clip"), duration(samples), corpus[longest].where(),
                    duration(corpus[longest].samples),
                    share.size() == 1 ? "Cut that clip into shorter ones, or leave it out."
                                      : "Lower --batch-size or --batch-seconds, or cut long clips.");
}

}  // namespace ds
