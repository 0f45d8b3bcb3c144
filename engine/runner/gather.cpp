#include "engine/runner/gather.h"

#include <algorithm>

#include "engine/runner/message.h"

namespace ds {
namespace {

struct Part {
  int64_t classes = 0;
  std::vector<int32_t> lengths;
  std::vector<float> log_probs, losses;
};

std::vector<Part> exchange_parts(Communicator& ranks, const NetworkOutput& output) {
  const Layout& layout = *output.log_probs.layout();
  std::vector<float> log_probs(output.log_probs.value().size()), losses(layout.count());
  output.log_probs.value().download<float>(ranks.stream(), log_probs);
  if (output.losses.defined()) output.losses.value().download<float>(ranks.stream(), losses);
  ranks.wait();

  Message mine;
  mine.put(output.log_probs.cols())
      .put(std::vector(layout.lengths().begin(), layout.lengths().end()))
      .put(log_probs)
      .put(losses);
  std::vector<Part> parts;
  for (Message& m : mine.exchange(ranks)) {
    parts.push_back({m.take<int64_t>(), m.take<std::vector<int32_t>>(), m.take<std::vector<float>>(),
                     m.take<std::vector<float>>()});
  }
  return parts;
}

}  // namespace

GatheredOutput gather_output(Communicator& ranks, const Network& network, const SharedBatch& batch,
                             const NetworkOutput& mine) {
  GatheredOutput all;
  int64_t longest = 0;
  for (const int frames : batch.whole.frames)
    longest = std::max<int64_t>(longest, all.lengths.emplace_back(network.output_frames(frames)));
  const int64_t classes = mine.log_probs.cols();
  all.shape = {std::ssize(all.lengths), longest, classes};
  all.log_probs.resize(element_count(all.shape));
  all.losses.resize(all.lengths.size());

  const std::vector<Part> parts = exchange_parts(ranks, mine);
  for (int rank = 0; rank < ranks.size(); ++rank) {
    std::vector<size_t> places;
    std::vector<int32_t> expected;
    for (size_t i = 0; i < batch.owners.size(); ++i) {
      if (batch.owners[i] != rank) continue;
      places.push_back(i);
      expected.push_back(all.lengths[i]);
    }
    const Part& part = parts[rank];
    if (part.lengths != expected || part.classes != classes) {
      fail("gather: rank {} gave outputs of {} frames by {} classes, but its inputs call for {} by {}", rank,
           to_string({part.lengths.begin(), part.lengths.end()}), part.classes,
           to_string({expected.begin(), expected.end()}), classes);
    }
    auto from = part.log_probs.begin();
    for (size_t k = 0; k < places.size(); ++k) {
      std::copy_n(from, expected[k] * classes,
                  all.log_probs.begin() + static_cast<int64_t>(places[k]) * longest * classes);
      from += expected[k] * classes;
      all.losses[places[k]] = part.losses[k];
    }
  }
  return all;
}

}  // namespace ds
