#include "engine/ops/rnn_attention.h"

#include <cmath>

#include "engine/ops/loop_linear.h"
#include "engine/ops/slice_rows.h"
#include "tests/support/device/op_harness.h"

namespace ds::test::rnn_attention_test {
namespace {

constexpr RandomKey kKey(33);

// The utterances of a case have 1, 2, 0, 1, 2, 0... queries.
int32_t queries_of(int32_t utterance) { return (utterance + 1) % 3; }

struct Extent {
  int64_t queries = 0, pairs = 0;
};

Extent extent_of(std::span<const int32_t> lengths) {
  Extent extent;
  for (int32_t u = 0; u < std::ssize(lengths); ++u) {
    extent.queries += queries_of(u);
    extent.pairs += queries_of(u) * lengths[u];
  }
  return extent;
}

// A call's part of a case, which may be a single utterance.
struct Part {
  Part(const OpCall& a, const Lengths& lengths)
      : ctx(a.ctx),
        queries(a.ctx, a.x.layout(), counts_of(a)),
        before(extent_of(std::span(lengths).first(a.first_sequence))) {}

  static Lengths counts_of(const OpCall& a) {
    Lengths counts(a.x.layout()->count());
    for (int32_t u = 0; u < std::ssize(counts); ++u) counts[u] = queries_of(a.first_sequence + u);
    return counts;
  }
  Var rows(const Var& all, int64_t first, int64_t count) const {
    return count == all.rows() ? all : slice_rows(ctx, all, first, count);
  }
  Var vectors(const Var& all) const { return rows(all, before.queries, queries.queries()->total()); }
  Var weights(const Var& all) const { return rows(all, before.pairs, queries.pairs()->total()); }

  Context& ctx;
  FrameQueries queries;
  Extent before;
};

struct Pair {
  int64_t index, query, frame;
  int64_t t, frames;  // within the utterance
};

std::vector<Pair> all_pairs(const Layout& layout) {
  std::vector<Pair> pairs;
  int64_t query = 0;
  for (int32_t u = 0; u < layout.count(); ++u) {
    for (int32_t i = 0; i < queries_of(u); ++i, ++query) {
      for (int32_t t = 0; t < layout.length(u); ++t)
        pairs.push_back({std::ssize(pairs), query, layout.offset(u) + t, t, layout.length(u)});
    }
  }
  return pairs;
}

Operand operand(const std::string& name, Shape shape, double reach = 1) {
  return {name, random_array(kKey / name, std::move(shape), -reach, reach)};
}

OpCase dot_case(const Lengths& lengths, int64_t width) {
  const auto run = [lengths](const OpCall& a) {
    const Part part(a, lengths);
    return dot_scores(a.ctx, part.queries, a.x, part.vectors(a.parameters[0]));
  };
  const auto reference = [width](const ReferenceCall& a) {
    Doubles y;
    for (const Pair& p : all_pairs(a.layout))
      y.push_back(dot(&a.x[p.frame * width], &a.parameters[0][p.query * width], width));
    return y;
  };
  return {.op = "dot_scores",
          .x = random_sequences(kKey, lengths, width),
          .parameters = {operand("vectors", {extent_of(lengths).queries, width})},
          .run = run,
          .reference = reference};
}

OpCase weighted_case(const Lengths& lengths, int64_t width) {
  const auto run = [lengths](const OpCall& a) {
    const Part part(a, lengths);
    return weighted_frames(a.ctx, part.queries, a.x, part.weights(a.parameters[0]));
  };
  const auto reference = [width](const ReferenceCall& a) {
    Doubles y(extent_of(a.layout.lengths()).queries * width);
    for (const Pair& p : all_pairs(a.layout)) {
      for (int64_t k = 0; k < width; ++k) y[p.query * width + k] += a.parameters[0][p.index] * a.x[p.frame * width + k];
    }
    return y;
  };
  return {.op = "weighted_frames",
          .x = random_sequences(kKey, lengths, width),
          .parameters = {operand("weights", {extent_of(lengths).pairs, 1})},
          .run = run,
          .reference = reference};
}

// The parameters are the vectors and the gain, then with channels the previous weights, the filters and the mix.
Doubles reference_additive(const ReferenceCall& a, int64_t width, int64_t channels, int64_t taps) {
  const std::vector<Doubles>& w = a.parameters;
  Doubles y;
  for (const Pair& p : all_pairs(a.layout)) {
    Doubles f(channels);
    for (int64_t c = 0; c < channels; ++c) {
      for (int64_t k = 0; k < taps; ++k) {
        const int64_t shift = k - taps / 2;
        if (p.t + shift >= 0 && p.t + shift < p.frames) f[c] += w[3][c * taps + k] * w[2][p.index + shift];
      }
    }
    double score = 0;
    for (int64_t k = 0; k < width; ++k) {
      const double location = channels > 0 ? dot(&w[4][k * channels], f.data(), channels) : 0;
      score += w[1][k] * std::tanh(a.x[p.frame * width + k] + w[0][p.query * width + k] + location);
    }
    y.push_back(score);
  }
  return y;
}

OpCase additive_case(const Lengths& lengths, int64_t width, int64_t channels = 0, int64_t taps = 0) {
  const Extent extent = extent_of(lengths);
  std::vector<Operand> parameters = {operand("vectors", {extent.queries, width}),
                                     operand("gain", {1, width}, 1 / std::sqrt(width))};
  if (channels > 0) {
    parameters.insert(parameters.end(), {operand("previous", {extent.pairs, 1}),
                                         operand("filters", {channels, 1, 1, taps}, 1 / std::sqrt(taps)),
                                         operand("mix", {width, channels})});
  }
  const auto run = [lengths, channels](const OpCall& a) {
    const Part part(a, lengths);
    const std::vector<Var>& w = a.parameters;
    return additive_scores(a.ctx, part.queries, a.x, part.vectors(w[0]), w[1],
                           channels > 0 ? AttentionLocation{part.weights(w[2]), w[3], w[4]} : AttentionLocation{});
  };
  return {.op = "additive_scores",
          .x = random_sequences(kKey, lengths, width),
          .parameters = parameters,
          .run = run,
          .reference = [=](const ReferenceCall& a) { return reference_additive(a, width, channels, taps); }};
}

OpCase softmax_case(const Lengths& lengths, int64_t reach) {
  const auto run = [](const OpCall& a) {
    return frame_softmax(a.ctx, FrameQueries(a.ctx, a.x.layout(), Lengths(a.x.layout()->count(), 1)), a.x, 2);
  };
  const auto reference = [](const ReferenceCall& a) {
    Doubles y;
    for (int32_t u = 0; u < a.layout.count(); ++u) {
      double sum = 0;
      for (int32_t t = a.layout.offset(u); t < a.layout.offset(u + 1); ++t) sum += std::exp(2 * a.x[t]);
      for (int32_t t = a.layout.offset(u); t < a.layout.offset(u + 1); ++t) y.push_back(std::exp(2 * a.x[t]) / sum);
    }
    return y;
  };
  return {.op = "frame_softmax",
          .x = random_sequences(kKey, lengths, 1, -reach, reach),
          .run = run,
          .reference = reference};
}

// Three calls: one whose result is dropped, and one that is both the input and the addend of the last.
OpCase loop_linear_case(const Lengths& lengths, int64_t width) {
  const auto run = [](const OpCall& a) {
    const LoopLinear layer(a.ctx, a.parameters[0], a.parameters[1]);
    const Var first = layer(a.ctx, a.x);
    layer(a.ctx, first);
    return layer(a.ctx, first, first);
  };
  const auto reference = [width](const ReferenceCall& a) {
    const auto layer = [&](const Doubles& x, Doubles y) {
      for (int64_t i = 0; i < std::ssize(y); ++i)
        y[i] += a.parameters[1][i % width] + dot(&x[i / width * width], &a.parameters[0][i % width * width], width);
      return y;
    };
    const Doubles first = layer(a.x, Doubles(a.x.size()));
    return layer(first, first);
  };
  return {.op = "loop_linear",
          .x = random_sequences(kKey, lengths, width),
          .parameters = {operand("weight", {width, width}, 1 / std::sqrt(width)), operand("bias", {width})},
          .run = run,
          .reference = reference};
}

OpCase location_case(const Lengths& lengths, int64_t width) { return additive_case(lengths, width, 3, 7); }

OpCases cases_of(const std::function<OpCase(const Lengths&, int64_t)>& make) {
  OpCases cases;
  for (const Lengths& lengths : awkward_batches()) cases.push_back(make(lengths, 5));
  cases.push_back(make({35, 2}, 67));
  return cases;
}

DS_OP_TESTS(DotScores, cases_of(dot_case))
DS_OP_TESTS(AdditiveScores,
            cases_of([](const Lengths& lengths, int64_t width) { return additive_case(lengths, width); }))
DS_OP_TESTS(LocationScores, cases_of(location_case))
DS_OP_TESTS(FrameSoftmax, cases_of(softmax_case))
DS_OP_TESTS(WeightedFrames, cases_of(weighted_case))
DS_OP_TESTS(LoopLinear, cases_of(loop_linear_case))

OpCases wide_frames_cases() {
  OpCase c = weighted_case({9, 0, 1}, 16);
  c.x_storage = Storage::wide;
  return {c};
}

DS_NARROW_OP_TESTS(WeightedFrames, wide_frames_cases())
DS_NARROW_OP_TESTS(LoopLinear, OpCases{loop_linear_case(tile_edge_lengths(), 16)})
DS_OP_TESTS(LargeLocationScores, (OpCases{additive_case({270, 40, 9, 1}, 320, 10, 201),
                                          additive_case({20, 150}, 33, 35, 301), additive_case({6, 3}, 1, 1, 1)}))

}  // namespace
}  // namespace ds::test::rnn_attention_test
