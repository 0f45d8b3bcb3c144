// Ops that move or choose values, and the VGG front end that is built on them.
#include "engine/ops/rearrange.h"

#include <algorithm>
#include <limits>

#include "engine/nn/vgg.h"
#include "engine/ops/max_pool.h"
#include "tests/support/device/op_harness.h"
#include "tests/support/errors.h"

namespace ds::test::rearrange_test {
namespace {

constexpr RandomKey kKey(22);

// Each in [-1, table_rows), so with repeats and blanks.
Labels ids_for(const Layout& layout, int32_t first_sequence, int64_t table_rows) {
  Labels ids;
  for (int32_t s = 0; s < layout.count(); ++s) {
    Random random(kKey / (first_sequence + s));
    for (int32_t t = 0; t < layout.length(s); ++t)
      ids.push_back(static_cast<int32_t>(random.below(table_rows + 1) - 1));
  }
  return ids;
}

// Each row becomes: x, a row of a table, and x again after it has been cut in two and joined.
OpCase rearrange_case(const Lengths& lengths, int64_t table_rows, int64_t width) {
  static constexpr int64_t kInputs = 3;
  const auto run = [=](const OpCall& a) {
    const Var looked_up = take_rows(a.ctx, a.parameters[0], ids_for(*a.x.layout(), a.first_sequence, table_rows));
    Labels top, bottom;
    for (int32_t row = 0; row < a.x.rows(); ++row) (row < a.x.rows() / 3 ? top : bottom).push_back(row);
    const Var joined = concat_rows(a.ctx, {take_rows(a.ctx, a.x, top), take_rows(a.ctx, a.x, bottom)});
    const Var again = reshape(a.ctx, reshape(a.ctx, joined, {joined.value().size()}), a.x.shape());
    return concat_columns(a.ctx, {a.x, looked_up, again});
  };
  const auto reference = [=](const ReferenceCall& a) {
    const Labels ids = ids_for(a.layout, 0, table_rows);
    Doubles y;
    for (int64_t row = 0; row < a.layout.total(); ++row) {
      const auto x = a.x.begin() + row * kInputs;
      y.insert(y.end(), x, x + kInputs);
      for (int64_t k = 0; k < width; ++k) y.push_back(ids[row] < 0 ? 0 : a.parameters[0][ids[row] * width + k]);
      y.insert(y.end(), x, x + kInputs);
    }
    return y;
  };
  return {.op = "take_rows",
          .x = random_sequences(kKey, lengths, kInputs),
          .parameters = {{"table", random_array(kKey / "table", {table_rows, width})}},
          .run = run,
          .reference = reference};
}

OpCases rearrange_cases() {
  OpCases cases;
  for (const Lengths& lengths : awkward_batches()) cases.push_back(rearrange_case(lengths, 4, 7));
  return cases;
}

DS_OP_TESTS(Rearranging, rearrange_cases())
DS_OP_TESTS(LargeRearranging, OpCases{rearrange_case({130, 71}, 50, 259)})

// Every third frame of a sequence is overwritten.
OpCase overwrite_case(const Lengths& lengths, int64_t width) {
  const auto chosen = [](const Layout& layout) {
    Labels rows;
    for (int32_t s = 0; s < layout.count(); ++s) {
      for (int32_t t = 1; t < layout.length(s); t += 3) rows.push_back(layout.offset(s) + t);
    }
    return rows;
  };
  const auto run = [=](const OpCall& a) {
    const bool is_local = a.x.value().device() == a.ctx.stream().device();
    const Var copy = is_local ? concat_rows(a.ctx, {a.x}, a.x.layout()) : a.x;
    return overwrite_rows(a.ctx, copy, chosen(*a.x.layout()), a.parameters[0]);
  };
  const auto reference = [=](const ReferenceCall& a) {
    Doubles y = a.x;
    for (const int32_t row : chosen(a.layout)) std::ranges::copy(a.parameters[0], y.begin() + row * width);
    return y;
  };
  return {.op = "overwrite_rows",
          .x = random_sequences(kKey, lengths, width),
          .parameters = {{"row", random_array(kKey / "row", {width})}},
          .run = run,
          .reference = reference};
}

DS_OP_TESTS(OverwritingRows, (OpCases{overwrite_case({9, 0, 1, 5}, 7), overwrite_case({1}, 3), overwrite_case({}, 3)}))

// Frames of [bins, channels].
struct Image {
  Lengths lengths;
  int64_t bins, channels;
  Doubles values;

  double at(int64_t row, int64_t bin, int64_t channel) const { return values[(row * bins + bin) * channels + channel]; }
};

Image pooled(const Image& x, OddEdge edge) {
  Image y{{}, pooled_size(static_cast<int32_t>(x.bins), edge), x.channels, {}};
  int64_t first = 0;
  for (const int32_t length : x.lengths) {
    y.lengths.push_back(pooled_size(length, edge));
    for (int64_t i = 0; i < y.lengths.back() * y.bins * y.channels; ++i) {
      const int64_t t = i / y.channels / y.bins, f = i / y.channels % y.bins;
      double largest = std::numeric_limits<double>::lowest();
      for (int64_t u = 2 * t; u < std::min<int64_t>(2 * t + 2, length); ++u) {
        for (int64_t v = 2 * f; v < std::min(2 * f + 2, x.bins); ++v) {
          largest = std::max(largest, x.at(first + u, v, i % y.channels));
        }
      }
      y.values.push_back(largest);
    }
    first += length;
  }
  return y;
}

OpCase max_pool_case(const Lengths& lengths, int32_t bins, int64_t channels, OddEdge edge) {
  return {.op = "max_pool",
          .x = random_sequences(kKey, lengths, bins * channels),
          .run = [=](const OpCall& a) { return max_pool(a.ctx, a.x, bins, edge); },
          .reference =
              [=](const ReferenceCall& a) {
                return pooled({lengths, bins, channels, a.x}, edge).values;
              }};
}

OpCases max_pool_cases() {
  OpCases cases;
  for (const OddEdge edge : {OddEdge::dropped, OddEdge::kept}) {
    for (const Lengths& lengths : awkward_batches()) cases.push_back(max_pool_case(lengths, 5, 2, edge));
    cases.push_back(max_pool_case({4, 3}, 4, 35, edge));
  }
  cases.push_back(max_pool_case({1, 2}, 1, 1, OddEdge::kept));
  return cases;
}

DS_OP_TESTS(MaxPool, max_pool_cases())
DS_NARROW_OP_TESTS(MaxPool, (OpCases{max_pool_case(tile_edge_lengths(), 3, 8, OddEdge::kept),
                                     max_pool_case({9, 1, 4}, 5, 16, OddEdge::dropped),
                                     max_pool_case({5, 2}, 4, 2, OddEdge::kept)}))
DS_OP_TESTS(LargeMaxPool, OpCases{max_pool_case({21, 10}, 41, 32, OddEdge::kept)})

TEST_P(OnEachDevice, MaxPoolKeepsNanAndGivesATieToItsFirst) {
  constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
  Context ctx(stream(), Mode::training);
  const Sequences x{{2}, {{2, 6}, {kNan, 9, 1, 2, 0, 5, 3, 4, 3, kNan, 5, 5}}};
  const Gradient dx = Gradient::lazy(x.frames.shape);
  const Var y = max_pool(ctx, x.on(stream(), dx), 6, OddEdge::dropped);
  EXPECT_TRUE(within(y.value().to_host(stream()), {kNan, kNan, 5}, 0));
  ctx.backward(y, 1);
  EXPECT_TRUE(within(dx.sum().to_host(stream()), {1, 0, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0}, 0));
}

Image convolved_and_rectified(const Image& x, const Floats& weight, const Floats& bias, bool time_first) {
  Image y{x.lengths, x.bins, std::ssize(bias), {}};
  int64_t first = 0;
  for (const int32_t length : x.lengths) {
    for (int64_t i = 0; i < length * y.bins * y.channels; ++i) {
      const int64_t out = i % y.channels;
      double sum = bias[out];
      for (int64_t tap = 0; tap < 9 * x.channels; ++tap) {
        const int64_t t = i / y.channels / y.bins + (time_first ? tap / 3 : tap) % 3 - 1;
        const int64_t f = i / y.channels % y.bins + (time_first ? tap : tap / 3) % 3 - 1;
        if (t < 0 || t >= length || f < 0 || f >= x.bins) continue;
        sum += weight[out * 9 * x.channels + tap] * x.at(first + t, f, tap / 9);
      }
      y.values.push_back(std::max(sum, 0.0));
    }
    first += length;
  }
  return y;
}

TEST_P(OnEachDevice, VggNetworkMatchesItsDefinition) {
  constexpr int32_t kBins = 9;
  const Sequences x = random_sequences(kKey, {9, 0, 6}, kBins, -8, 8);
  for (const bool espnet : {false, true}) {
    const OddEdge edge = espnet ? OddEdge::kept : OddEdge::dropped;
    ParameterStore store;
    const Vgg vgg(Scope(store), kBins,
                  {.names = {"a", "b", "c", "d"}, .channels = {3, 5}, .edge = edge, .time_first = espnet});
    store.initialise(stream(), kKey);

    Image image{x.lengths, kBins, 1, widen(x.frames.values)};
    for (size_t i = 0; i < 4; ++i) {
      image = convolved_and_rectified(image, store.all()[2 * i].initial_values(kKey),
                                      store.all()[2 * i + 1].initial_values(kKey), espnet);
      if (i % 2 == 1) image = pooled(image, edge);
    }
    Doubles expected;
    for (int64_t i = 0; i < std::ssize(image.values); ++i) {
      expected.push_back(image.at(i / image.bins / image.channels, i % image.bins, i / image.bins % image.channels));
    }

    Context ctx(stream(), Mode::inference);
    const Var y = vgg(ctx, x.on(stream()));
    EXPECT_TRUE(close(y.value().to_host(stream()), expected, kRounding));
    EXPECT_EQ(vgg.width(), y.cols());
    EXPECT_EQ(vgg.output_frames(x.lengths[0]), image.lengths[0]);
  }
}

TEST_P(OnEachDevice, RearrangingOpsRefuseWrongArguments) {
  Context ctx(stream(), Mode::inference);
  const Var x(Tensor::zeros(stream(), {2, 3}), make_layout({2})), other(Tensor::zeros(stream(), {3, 2}));
  EXPECT_THAT(error_of([&] { take_rows(ctx, x, Labels{2}); }), Mentions("take_rows:", "no row 2"));
  EXPECT_THAT(error_of([&] { concat_rows(ctx, {x, other}); }), Mentions("concat_rows:", "[3, 2]"));
  EXPECT_THAT(error_of([&] { concat_columns(ctx, {x, other}); }), Mentions("concat_columns:", "[3, 2]"));
  EXPECT_THAT(error_of([&] { slice_columns(ctx, x, 2, 2); }), Mentions("slice_columns:", "[2, 3]"));
  EXPECT_THAT(error_of([&] { max_pool(ctx, x, 2, OddEdge::kept); }), Mentions("max_pool:", "2 bins"));
  EXPECT_THAT(error_of([&] { max_pool(ctx, x, 1, OddEdge::dropped); }), Mentions("max_pool:", "nothing"));
}

}  // namespace
}  // namespace ds::test::rearrange_test
