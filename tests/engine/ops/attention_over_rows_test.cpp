#include "engine/ops/attention_over_rows.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/support/device/arrays.h"
#include "tests/support/device/on_each_device.h"
#include "tests/support/errors.h"

namespace ds::test::attention_over_rows_test {
namespace {

constexpr RandomKey kKey(61);

Tensor integers(Stream& stream, Shape shape, const Labels& values) {
  Tensor tensor = Tensor::empty(stream, std::move(shape), DType::i32);
  tensor.upload_integers(stream, values);
  return tensor;
}

// Keys and values lie side by side in one matrix, and the queries follow eight columns of something else.
struct RowsCase {
  static constexpr int64_t kBeforeQueries = 8;

  RowsCase(const Lengths& key_counts, int32_t head_count, int64_t of_keys, int64_t of_values, bool with_list)
      : counts(key_counts),
        heads(head_count),
        key_width(of_keys),
        value_width(of_values),
        listed(with_list),
        rows(counts.total()),
        q(random_array(kKey / "q", {counts.count(), kBeforeQueries + heads * key_width}, -2, 2)),
        kv(random_array(kKey / "kv", {counts.total(), heads * (key_width + value_width)}, -2, 2)) {
    std::iota(rows.begin(), rows.end(), 0);
    Random random(kKey / "rows");
    for (int32_t& row : std::span(rows).first(listed ? rows.size() : 0))
      row = static_cast<int32_t>(random.below(counts.total()));
  }

  float* query(int32_t i, int32_t head) { return &q.values[i * q.shape[1] + kBeforeQueries + head * key_width]; }
  const float* key(int32_t place, int32_t head) const {
    return &kv.values[rows[place] * kv.shape[1] + head * key_width];
  }
  const float* value(int32_t place, int32_t head) const { return key(place, heads) + head * value_width; }

  Doubles by_definition() {
    Doubles y;
    for (int32_t i = 0; i < counts.count(); ++i) {
      for (int32_t head = 0; head < heads; ++head) {
        const int32_t first = counts.offset(i), count = counts.length(i);
        Doubles scores(count), mean(value_width);
        for (int32_t j = 0; j < count; ++j) {
          scores[j] = std::inner_product(query(i, head), query(i, head) + key_width, key(first + j, head), 0.0) /
                      std::sqrt(key_width);
        }
        if (count > 0) scores = log_softmax_of_rows(scores, count);
        for (int32_t j = 0; j < count; ++j) {
          for (int64_t c = 0; c < value_width; ++c) mean[c] += std::exp(scores[j]) * value(first + j, head)[c];
        }
        y.insert(y.end(), mean.begin(), mean.end());
      }
    }
    return y;
  }

  // A large `most` makes a GPU share each query's keys among blocks.
  Floats on(Stream& stream, Precision precision, int32_t most) const {
    Context ctx(stream, Mode::inference, {}, precision);
    Labels spans;
    for (int32_t i = 0; i < counts.count(); ++i) spans.insert(spans.end(), {counts.offset(i), counts.length(i)});
    const RowsSeen seen{integers(stream, {counts.count(), 2}, spans),
                        listed ? integers(stream, {counts.total()}, rows) : Tensor(), most};
    const Tensor both = kv.on(stream, weight_type(precision));
    const Var y =
        attention_over_rows(ctx, {q.on(stream, both.dtype()), kBeforeQueries, heads * key_width},
                            {both, 0, heads * key_width}, {both, heads * key_width, heads * value_width}, seen, heads);
    EXPECT_EQ(y.value().dtype(), ctx.type_for(Storage::narrow, y.cols()));
    return floats_of(stream, y.value());
  }

  Layout counts;
  int32_t heads;
  int64_t key_width, value_width;
  bool listed;
  Labels rows;
  Array q, kv;
};

constexpr int32_t kOneBlock = 129, kThreeBlocks = 600;

TEST_P(OnEachDevice, AttentionOverRowsMatchesItsDefinition) {
  const auto plain = kernels::open_stream(device(), {.reuse_memory = false, .fast_kernels = false});
  for (RowsCase c : {RowsCase({4, 0, 1, 32, 75}, 3, 4, 7, true), RowsCase({4, 0, 1, 32, 75}, 3, 64, 40, true),
                     RowsCase(tile_edge_lengths(), 2, 8, 24, false), RowsCase({9, 34}, 1, 256, 136, false),
                     RowsCase({3}, 1, 264, 8, true), RowsCase({0, 0}, 2, 8, 8, false), RowsCase({}, 2, 8, 8, true)}) {
    SCOPED_TRACE(::testing::Message() << "widths " << c.key_width << " and " << c.value_width);
    const Doubles expected = c.by_definition();
    EXPECT_TRUE(close(c.on(stream(), Precision::fp32, kOneBlock), expected, kRounding));
    EXPECT_TRUE(close(c.on(stream(), Precision::fp32, kThreeBlocks), expected, kRounding));
    EXPECT_TRUE(close(c.on(*plain, Precision::fp32, kOneBlock), expected, kRounding));
  }
}

TEST_P(OnEachGpu, AttentionOverRowsMatchesItsDefinitionIn16Bits) {
  for (const Precision precision : {Precision::bf16, Precision::fp16}) {
    if (!has_precision(stream(), precision)) continue;
    for (RowsCase c : {RowsCase(tile_edge_lengths(), 2, 64, 64, true),
                       RowsCase(tile_edge_lengths(), 1, 128, 128, false), RowsCase({33, 0, 2}, 2, 4, 12, true)}) {
      SCOPED_TRACE(::testing::Message() << name_of(precision) << " at width " << c.key_width);
      for (Array* x : {&c.q, &c.kv}) *x = x->rounded_to(weight_type(precision));
      const Doubles expected = c.by_definition();
      const double one_rounding = precision == Precision::bf16 ? 0x1p-8 : 0x1p-11;
      for (const int32_t most : {kOneBlock, kThreeBlocks})
        EXPECT_TRUE(close(c.on(stream(), precision, most), expected, one_rounding + kRounding));
    }
  }
}

// Keys are signs. A query that is a large multiple of one gives that key all the weight, so the result is its value. A
// query of zeros gives the mean of the values, whose sum is exact.
TEST_P(OnEachGpu, AttentionOverRowsIsExactOnSmallIntegers) {
  constexpr int64_t kWidth = 64;
  RowsCase c(tile_edge_lengths(), 2, kWidth, kWidth, false);
  for (int64_t i = 0; i < std::ssize(c.kv.values); ++i) {
    float& x = c.kv.values[i];
    x = i % c.kv.shape[1] < c.heads * kWidth ? std::copysign(1.0F, x) : std::round(4 * x);
  }
  Array expected{{c.counts.count(), c.heads * kWidth}};
  for (int32_t i = 0; i < c.counts.count(); ++i) {
    const int32_t first = c.counts.offset(i), count = c.counts.length(i), last = first + count - 1;
    for (int64_t k = 0; k < kWidth; ++k) {
      c.query(i, 0)[k] = count > 0 ? 1024 * c.key(last, 0)[k] : 0;
      expected.values.push_back(count > 0 ? c.value(last, 0)[k] : 0);
    }
    for (int64_t k = 0; k < kWidth; ++k) {
      c.query(i, 1)[k] = 0;
      float sum = 0;
      for (int32_t place = first; place <= last; ++place) sum += c.value(place, 1)[k];
      expected.values.push_back(sum / static_cast<float>(std::max(count, 1)));
    }
  }
  for (const Precision precision : {Precision::bf16, Precision::fp16}) {
    if (!has_precision(stream(), precision)) continue;
    for (const int32_t most : {kOneBlock, kThreeBlocks})
      EXPECT_TRUE(
          within(c.on(stream(), precision, most), widen(expected.rounded_to(weight_type(precision)).values), 0));
  }
}

TEST_P(OnEachDevice, P4AttentionOverRowsKeepsNanToTheQueriesThatSeeIt) {
  RowsCase c({5, 70, 5}, 1, 16, 16, false);
  const Floats sound = c.on(stream(), Precision::fp32, kThreeBlocks);
  for (const int32_t row : {5, 74}) std::fill_n(&c.kv.values[row * c.kv.shape[1]], c.kv.shape[1], NAN);
  const Floats y = c.on(stream(), Precision::fp32, kThreeBlocks);
  EXPECT_TRUE(same_bits(std::span(y).first(16), std::span(sound).first(16)));
  EXPECT_TRUE(same_bits(std::span(y).last(16), std::span(sound).last(16)));
  EXPECT_TRUE(std::isnan(y[16]));
}

TEST_P(OnEachDevice, LargeAttentionOverRowsOfThirtySeconds) {
  RowsCase c({1500, 448, 1500}, 6, 64, 64, false);
  EXPECT_TRUE(close(c.on(stream(), Precision::fp32, 1500), c.by_definition(), kRounding));
}

TEST_P(OnEachDevice, P3AttentionOverRowsRefusesForeignTensorsAndWrongSizes) {
  Context ctx(stream(), Mode::inference), training(stream(), Mode::training);
  const auto other = kernels::open_stream(Device::cpu(1), {});
  const Tensor x = Tensor::zeros(stream(), {2, 6});
  const RowsSeen seen{integers(stream(), {2, 2}, {0, 1, 1, 1})};
  const auto refusal = [&](Context& c, const ColumnRange& k, const RowsSeen& rows, int32_t heads = 2) {
    return error_of([&] { attention_over_rows(c, x, k, x, rows, heads); });
  };
  EXPECT_NO_THROW(attention_over_rows(ctx, x, x, x, seen, 2));
  EXPECT_THAT(refusal(training, x, seen), Mentions("attention_over_rows", "inference"));
  EXPECT_THAT(refusal(ctx, x, seen, 4), Mentions("4 heads"));
  EXPECT_THAT(refusal(ctx, {x, 2, 6}, seen), Mentions("from column 2"));
  EXPECT_THAT(refusal(ctx, {x, 2, 4}, seen), Mentions("width 4"));
  EXPECT_THAT(refusal(ctx, Tensor::zeros(stream(), {3, 6}), seen), Mentions("3 keys"));
  EXPECT_THAT(refusal(ctx, x, {integers(stream(), {1, 2}, {0, 1})}), Mentions("spans"));
  EXPECT_THAT(refusal(ctx, x, {seen.spans, integers(*other, {2}, {0, 1})}), Mentions("cpu:1"));
}

}  // namespace
}  // namespace ds::test::attention_over_rows_test
