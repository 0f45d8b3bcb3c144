#include "engine/runner/gather.h"

#include <algorithm>

#include "engine/runner/message.h"

namespace ds {
namespace {

struct Part {
  int64_t classes = 0;
  std::vector<int32_t> lengths;
  std::vector<float> frames;
};

std::vector<Part> exchange_parts(Communicator& ranks, const Var& frames) {
  const std::span<const int32_t> lengths = frames.layout()->lengths();
  Message mine;
  mine.put(frames.cols()).put(std::vector(lengths.begin(), lengths.end())).put(frames.value().to_host(ranks.stream()));
  std::vector<Part> parts;
  for (Message& m : mine.exchange(ranks)) {
    parts.push_back({m.take<int64_t>(), m.take<std::vector<int32_t>>(), m.take<std::vector<float>>()});
  }
  return parts;
}

}  // namespace

HostOutput download_output(Stream& stream, const Network& network, const NetworkOutput& output,
                           const Targets* targets) {
  const int32_t count = output.encoded.layout()->count();
  HostOutput host{.losses = std::vector<double>(count)};
  if (output.hits.defined()) {
    host.hits.resize(count);
    output.hits.download<float>(stream, host.hits);
  }
  std::vector<std::vector<float>> terms(output.losses.size(), std::vector<float>(count));
  for (size_t k = 0; k < terms.size(); ++k) output.losses[k].value().download<float>(stream, terms[k]);
  stream.wait();

  for (int32_t i = 0; targets != nullptr && i < count; ++i) {
    const std::span<const int32_t> target = targets->of(i);
    const std::vector<LossTerm> alone =
        network.loss_terms({make_layout({targets->layout->length(i)}), {target.begin(), target.end()}});
    for (size_t k = 0; k < terms.size(); ++k) host.losses[i] += alone[k].weight * terms[k][i];
  }
  return host;
}

GatheredOutput gather_output(Communicator& ranks, const Network& network, const SharedBatch& batch, const Var& mine) {
  GatheredOutput all;
  int64_t longest = 0;
  for (const int frames : batch.whole.frames)
    longest = std::max<int64_t>(longest, all.lengths.emplace_back(network.output_frames(frames)));
  const int64_t classes = mine.cols();
  all.shape = {std::ssize(all.lengths), longest, classes};
  all.frames.resize(element_count(all.shape));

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
    auto from = part.frames.begin();
    for (size_t k = 0; k < places.size(); ++k) {
      std::copy_n(from, expected[k] * classes,
                  all.frames.begin() + static_cast<int64_t>(places[k]) * longest * classes);
      from += expected[k] * classes;
    }
  }
  return all;
}

}  // namespace ds
