#include <algorithm>
#include <cmath>

#include "engine/ops/frame_pool.h"
#include "engine/ops/powerset.h"
#include "tests/support/device/op_harness.h"

namespace ds::test::clustering_ops_test {
namespace {

constexpr RandomKey kKey(61);

// No two magnitudes in a column are near, so finite differences never cross a tie.
Sequences without_ties(const Lengths& lengths, int64_t width) {
  Sequences x = random_sequences(kKey, lengths, width);
  for (int64_t i = 0; i < std::ssize(x.frames.values); ++i) {
    float& value = x.frames.values[i];
    value = std::copysign(0.1F + 0.3F * static_cast<float>((i / width * 3 + i % width) % 7), value);
  }
  return x;
}

OpCase max_case(const Lengths& lengths, int64_t width, int32_t size, PoolOf what) {
  const auto reference = [=](const ReferenceCall& a) {
    Doubles y;
    for (int32_t s = 0; s < a.layout.count(); ++s) {
      for (int64_t i = 0; i < a.layout.length(s) / size * width; ++i) {
        Doubles pooled(size);
        for (int32_t k = 0; k < size; ++k) {
          pooled[k] = a.x[(a.layout.offset(s) + i / width * size + k) * width + i % width];
          if (what == PoolOf::magnitudes) pooled[k] = std::abs(pooled[k]);
        }
        y.push_back(std::ranges::max(pooled));
      }
    }
    return y;
  };
  return {.op = "frame_max",
          .x = without_ties(lengths, width),
          .run = [=](const OpCall& a) { return frame_max(a.ctx, a.x, size, what); },
          .reference = reference};
}

OpCases max_cases() {
  OpCases cases = {max_case({7, 5}, 83, 3, PoolOf::magnitudes), max_case({3, 2}, 1, 1, PoolOf::values)};
  for (const Lengths& lengths : awkward_batches()) cases.push_back(max_case(lengths, 5, 2, PoolOf::values));
  return cases;
}

OpCases set_cases() {
  const auto reference = [](const ReferenceCall& a) {
    constexpr std::array kSpeakersOfSet = {0, 1, 2, 4, 3, 5, 6};
    Doubles y;
    for (size_t i = 0; i < a.x.size() / 7 * 3; ++i) {
      std::array<double, 2> without_and_with{};
      for (size_t set = 0; set < 7; ++set)
        without_and_with.at(kSpeakersOfSet.at(set) >> i % 3 & 1) += std::exp(a.x[i / 3 * 7 + set]);
      y.push_back(std::log(without_and_with[1] / without_and_with[0]));
    }
    return y;
  };
  const auto make = [&](const Lengths& lengths, double reach) {
    return OpCase{.op = "speaker_logits_of_sets",
                  .x = random_sequences(kKey, lengths, 7, -reach, reach),
                  .run = [](const OpCall& a) { return speaker_logits_of_sets(a.ctx, a.x); },
                  .reference = reference};
  };
  OpCases cases = {make({9}, 120)};
  for (const Lengths& lengths : awkward_batches()) cases.push_back(make(lengths, 4));
  return cases;
}

DS_OP_TESTS(FrameMax, max_cases())
DS_NARROW_OP_TESTS(FrameMax, (OpCases{max_case(tile_edge_lengths(), 24, 3, PoolOf::magnitudes)}))
DS_OP_TESTS(SpeakerLogitsOfSets, set_cases())

TEST_P(OnEachDevice, FrameMeansAndDeviationsMatchTheirDefinition) {
  constexpr int64_t kWidth = 37;
  const Sequences x = random_sequences(kKey, {5, 2, 70}, kWidth, 3, 5);
  Doubles means, both;
  for (int32_t s = 0; s < 3; ++s) {
    const Floats values = x.only(s).frames.values;
    const double frames = x.lengths[s];
    Doubles row(2 * kWidth);
    for (size_t i = 0; i < values.size(); ++i) row[i % kWidth] += values[i] / frames;
    for (size_t i = 0; i < values.size(); ++i) row[kWidth + i % kWidth] += std::pow(values[i] - row[i % kWidth], 2);
    for (double& squares : std::span(row).last(kWidth)) squares = std::sqrt(squares / (frames - 1));
    means.insert(means.end(), row.begin(), row.begin() + kWidth);
    both.insert(both.end(), row.begin(), row.end());
  }
  Context ctx(stream(), Mode::inference);
  EXPECT_TRUE(close(frame_means(ctx, x.on(stream())).value().to_host(stream()), means, kRounding));
  EXPECT_TRUE(close(frame_means_and_deviations(ctx, x.on(stream())).value().to_host(stream()), both, kRounding));
}

}  // namespace
}  // namespace ds::test::clustering_ops_test
