#include "engine/ops/attention.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>

#include "common/error.h"
#include "engine/ops/epilogue.h"
#include "engine/ops/rearrange.h"
#include "kernels/attention/attention.h"
#include "kernels/base/cpu/amx.h"
#include "tests/support/device/op_harness.h"

namespace ds::test::attention_test {
namespace {

constexpr RandomKey kKey(41);

struct Rows {
  const double* data;
  int64_t stride;

  const double* at(int64_t row, int64_t column) const { return data + row * stride + column; }
};

// Appends softmax(q k' / sqrt(key_width)) * factor times v, for one head of one query.
template <class Factor>
void attend(const double* q, Rows k, Rows v, std::span<const int32_t> rows, int64_t key_width, int64_t value_width,
            const Factor& factor, Doubles& y) {
  Doubles scores;
  for (const int32_t row : rows) scores.push_back(dot(q, k.at(row, 0), key_width) / std::sqrt(key_width));
  if (!rows.empty()) scores = log_softmax_of_rows(scores, std::ssize(rows));
  y.resize(y.size() + value_width);
  double* out = &y[y.size() - value_width];
  for (size_t j = 0; j < rows.size(); ++j) {
    const double weight = std::exp(scores[j]) * factor(j);
    for (int64_t c = 0; c < value_width; ++c) out[c] += weight * *v.at(rows[j], c);
  }
}

Doubles definition(const ReferenceCall& a, const Layout& keys, Rows q, Rows k, Rows v, int64_t key_width,
                   int64_t value_width, const AttentionOptions& options) {
  Doubles y;
  for (int32_t s = 0; s < keys.count(); ++s) {
    for (int32_t t = 0; t < a.layout.length(s); ++t) {
      std::vector<int32_t> rows(options.causal ? std::min(t + 1, keys.length(s)) : keys.length(s));
      std::iota(rows.begin(), rows.end(), keys.offset(s));
      for (int32_t h = 0; h < options.heads; ++h) {
        const kernels::AttentionMask mask((sequence_key(s) / options.layer_name / h).bits(), a.layout.length(s),
                                          a.mode == Mode::training ? options.dropout : 0);
        const auto factor = [&](size_t j) { return mask(t, j); };
        attend(q.at(a.layout.offset(s) + t, h * key_width), {k.data + h * key_width, k.stride},
               {v.data + h * value_width, v.stride}, rows, key_width, value_width, factor, y);
      }
    }
  }
  return y;
}

std::string note_on(const AttentionOptions& o) {
  return fmt::format("({} heads, causal {}, dropout {})", o.heads, o.causal, o.dropout);
}

OpCase self_case(const Lengths& lengths, int64_t width, AttentionOptions options, double reach = 2) {
  options.layer_name = "self";
  const int64_t all = options.heads * width;
  const auto reference = [=](const ReferenceCall& a) {
    const auto third = [&](int64_t part) { return Rows{a.x.data() + part * all, 3 * all}; };
    return a.x.empty() ? Doubles() : definition(a, a.layout, third(0), third(1), third(2), width, width, options);
  };
  return {.op = "self_attention",
          .note = note_on(options),
          .x = random_sequences(kKey, lengths, 3 * all, -reach, reach),
          .run = [=](const OpCall& a) { return self_attention(a.ctx, a.x, options); },
          .reference = reference};
}

// The harness gives parameters in f32.
Var as_projected(const OpCall& a, const Var& x) {
  return a.ctx.precision() == Precision::fp32 ? x : epilogue(a.ctx, x, {.storage = Storage::narrow});
}

// The part of a case's keys or values that belongs to the sequences of a call.
Var part_for(const OpCall& a, const Var& whole, const Layout& keys) {
  const auto lengths = keys.lengths().subspan(a.first_sequence, a.x.layout()->count());
  const LayoutPtr layout = make_layout({lengths.begin(), lengths.end()});
  const Tensor rows =
      whole.value().slice(keys.offset(a.first_sequence) * whole.cols(), {layout->total(), whole.cols()});
  return as_projected(a, Var(rows, layout, whole.gradient()));
}

OpCase cross_case(const Lengths& queries, const Lengths& key_lengths, int64_t key_width, int64_t value_width,
                  AttentionOptions options) {
  options.layer_name = "cross";
  const Layout keys(key_lengths);
  const int64_t k_cols = options.heads * key_width, v_cols = options.heads * value_width;
  const auto run = [=](const OpCall& a) {
    return attention(a.ctx, a.x, part_for(a, a.parameters[0], keys), part_for(a, a.parameters[1], keys), options);
  };
  const auto reference = [=](const ReferenceCall& a) {
    return definition(a, keys, {a.x.data(), k_cols}, {a.parameters[0].data(), k_cols}, {a.parameters[1].data(), v_cols},
                      key_width, value_width, options);
  };
  return {.op = "attention",
          .note = note_on(options),
          .x = random_sequences(kKey, queries, k_cols, -2, 2),
          .parameters = {{"k", random_array(kKey / "k", {keys.total(), k_cols}, -2, 2)},
                         {"v", random_array(kKey / "v", {keys.total(), v_cols})}},
          .run = run,
          .reference = reference};
}

// One parameter holds k and v side by side.
OpCase joined_cross_case(const Lengths& queries, const Lengths& key_lengths, int64_t width, AttentionOptions options) {
  options.layer_name = "joined";
  const Layout keys(key_lengths);
  const int64_t all = options.heads * width;
  const auto reference = [=](const ReferenceCall& a) {
    const double* kv = a.parameters[0].data();
    return definition(a, keys, {a.x.data(), all}, {kv, 2 * all}, {kv + all, 2 * all}, width, width, options);
  };
  return {.op = "attention",
          .note = note_on(options),
          .x = random_sequences(kKey, queries, all, -2, 2),
          .parameters = {{"kv", random_array(kKey / "kv", {keys.total(), 2 * all}, -2, 2)}},
          .run = [=](const OpCall& a) { return attention(a.ctx, a.x, part_for(a, a.parameters[0], keys), options); },
          .reference = reference};
}

// A row of x holds q, k and v. Each query gets plain attention, with [q + content bias, q + distance bias] against keys
// [k[j], r[j - i]].
Doubles relative_definition(const ReferenceCall& a, int64_t width, const AttentionOptions& options) {
  const int64_t all = options.heads * width, centre = std::ssize(a.parameters[0]) / all / 2;
  const Rows x{a.x.data(), 3 * all}, r{a.parameters[0].data(), all};
  Doubles y, query(2 * width), keys;
  for (int32_t s = 0; s < a.layout.count(); ++s) {
    const int32_t length = a.layout.length(s), first = a.layout.offset(s);
    std::vector<int32_t> rows(length);
    std::iota(rows.begin(), rows.end(), 0);
    for (int32_t i = 0; i < length * options.heads; ++i) {
      const int32_t t = i / options.heads, h = i % options.heads;
      for (int64_t c = 0; c < 2 * width; ++c) {  // attend() scales for the doubled width
        const int64_t column = h * width + c % width;
        query[c] = std::numbers::sqrt2 * (*x.at(first + t, column) + a.parameters[1 + c / width][column]);
      }
      keys.clear();
      for (const int32_t j : rows) {
        for (const double* half : {x.at(first + j, all + h * width), r.at(centre + j - t, h * width)}) {
          keys.insert(keys.end(), half, half + width);
        }
      }
      const kernels::AttentionMask mask((sequence_key(s) / options.layer_name / h).bits(), length,
                                        a.mode == Mode::training ? options.dropout : 0);
      const auto factor = [&](size_t j) { return mask(t, j); };
      attend(query.data(), {keys.data(), 2 * width}, {x.at(first, 2 * all + h * width), x.stride},
             std::span(rows).first(options.causal ? t + 1 : length), 2 * width, width, factor, y);
    }
  }
  return y;
}

enum class Qkv { joined, apart };

OpCase relative_case(const Lengths& lengths, int64_t width, AttentionOptions options, int64_t spare_distances = 0,
                     Qkv form = Qkv::joined) {
  options.layer_name = "relative";
  const int64_t all = options.heads * width, reach = std::max(Layout(lengths).longest() - 1, 0) + spare_distances;
  const auto run = [=](const OpCall& a) {
    a.ctx.require_local("relative_attention", a.x);
    const auto part = [&](int64_t index) { return as_projected(a, slice_columns(a.ctx, a.x, index * all, all)); };
    return relative_attention(a.ctx, form == Qkv::joined ? std::vector{a.x} : std::vector{part(0), part(1), part(2)},
                              {as_projected(a, a.parameters[0]), a.parameters[1], a.parameters[2]}, options);
  };
  return {.op = "relative_attention",
          .note = note_on(options),
          .x = random_sequences(kKey, lengths, 3 * all, -2, 2),
          .parameters = {{"r", random_array(kKey / "r", {2 * reach + 1, all})},
                         {"content bias", random_array(kKey / "content", {options.heads, width})},
                         {"distance bias", random_array(kKey / "distance", {options.heads, width})}},
          .run = run,
          .reference = [=](const ReferenceCall& a) { return relative_definition(a, width, options); },
          .x_storage = form == Qkv::joined ? Storage::narrow : Storage::wide};
}

OpCases relative_cases() {
  OpCases cases;
  for (const Lengths& lengths : awkward_batches()) cases.push_back(relative_case(lengths, 3, {}));
  cases.push_back(relative_case({9, 0, 34}, 4, {.heads = 2, .dropout = 0.3F}, 2, Qkv::apart));
  cases.push_back(relative_case({5}, 67, {.causal = true}));
  cases.push_back(relative_case({131}, 2, {}));
  return cases;
}

OpCases self_cases() {
  OpCases cases;
  for (const Lengths& lengths : awkward_batches()) cases.push_back(self_case(lengths, 4, {.heads = 2}));
  cases.push_back(self_case({9, 0, 1, 18}, 8, {.heads = 3, .causal = true, .dropout = 0.3F}));
  cases.push_back(self_case({3, 2}, 1, {}));
  cases.push_back(self_case({131, 64}, 15, {.causal = true, .dropout = 0.1F}));
  return cases;
}

OpCases cross_cases() {
  return {cross_case({5, 0, 2, 3, 1}, {7, 4, 0, 1, 19}, 5, 3, {.heads = 2}),
          cross_case({6, 0, 4}, {0, 0, 9}, 4, 8, {.heads = 2, .dropout = 0.5F}),
          cross_case({7, 3}, {3, 7}, 8, 4, {.causal = true}),
          cross_case({}, {}, 4, 4, {}),
          cross_case({2, 5}, {0, 0}, 4, 4, {}),
          cross_case({0}, {3}, 4, 4, {}),
          cross_case({1, 17}, {66, 125}, 33, 70, {.dropout = 0.2F}),
          cross_case({6}, {35}, 261, 9, {}),
          joined_cross_case({4, 0, 3}, {2, 5, 9}, 3, {.heads = 2, .dropout = 0.2F})};
}

DS_OP_TESTS(SelfAttention, self_cases())
DS_OP_TESTS(CrossAttention, cross_cases())
DS_OP_TESTS(RelativeAttention, relative_cases())
DS_OP_TESTS(LargeRelativeAttention,
            (OpCases{relative_case({260, 64}, 16, {.heads = 2, .dropout = 0.1F}), relative_case({128}, 128, {})}))
DS_OP_TESTS(LargeAttention,
            (OpCases{self_case({300, 129}, 64, {.heads = 2, .dropout = 0.1F}), self_case({257}, 128, {.causal = true}),
                     cross_case({140, 10}, {50, 400}, 24, 300, {.causal = true})}))

// Tensor cores take heads of 64 and 128, and the plain kernels the others. A width of 3 stays in f32.
DS_NARROW_OP_TESTS(SelfAttention,
                   (OpCases{self_case(tile_edge_lengths(), 64, {.heads = 2, .dropout = 0.1F}),
                            self_case(tile_edge_lengths(), 128, {.causal = true}), self_case({0, 0}, 64, {}),
                            self_case({}, 128, {}), self_case({65, 2}, 4, {.heads = 2, .dropout = 0.1F})}))
DS_NARROW_OP_TESTS(CrossAttention,
                   (OpCases{cross_case({1, 63, 0, 65, 5}, {129, 0, 64, 63, 1}, 64, 64, {.dropout = 0.2F}),
                            joined_cross_case({65, 3}, {17, 65}, 128, {.heads = 2, .causal = true}),
                            cross_case({5, 2}, {3, 7}, 8, 3, {}), cross_case({5, 2}, {3, 7}, 3, 8, {}),
                            cross_case({3}, {4}, 64, 128, {})}))
DS_NARROW_OP_TESTS(RelativeAttention, (OpCases{relative_case(tile_edge_lengths(), 128, {.dropout = 0.1F}),
                                               relative_case({65, 17}, 64, {.heads = 2, .causal = true}, 2, Qkv::apart),
                                               relative_case({3, 1, 4, 1, 5, 9, 2, 6, 5, 3}, 64, {}),
                                               relative_case({0, 0}, 64, {}), relative_case({65, 2}, 4, {.heads = 2})}))
DS_NARROW_OP_TESTS(LargeAttention, (OpCases{self_case({750, 301}, 64, {.heads = 2, .dropout = 0.1F}),
                                            joined_cross_case({140, 10}, {50, 400}, 128, {.heads = 2}),
                                            relative_case({376, 188}, 128, {.heads = 2, .dropout = 0.1F}),
                                            relative_case({500}, 64, {})}))

enum class PairedBy { key, distance };

// A case of self-attention in small integers, in which each query shares its weight between two neighbouring keys, or
// gives it all to one. Eight columns of a head spell out the pair. In the others, either the query or the key is 0.
OpCase with_paired_weights(OpCase c, int64_t width, bool causal, PairedBy by) {
  const Layout layout(c.x.lengths);
  const int64_t all = c.x.frames.shape[1] / 3;
  const auto shape_row = [&](float* row, int64_t zero_parity, float size, int32_t pair) {
    for (int64_t column = 0; column < all; ++column) {
      const int64_t place = column % width, spacing = width / 8 - 1;
      if (place % spacing == 0 && place / spacing < 8) {
        row[column] = (pair >> place / spacing & 1) != 0 ? size : -size;
      } else if (place % 2 == zero_parity) {
        row[column] = 0;
      }
    }
  };
  c.exact = true;
  c.x.frames = small_integers(kKey / "x", c.x.frames.shape);
  Random random(kKey / "pairs");
  for (int32_t s = 0; s < layout.count(); ++s) {
    for (int32_t t = 0; t < layout.length(s); ++t) {
      float* row = &c.x.frames.values[(layout.offset(s) + t) * 3 * all];
      const auto key = static_cast<int32_t>(random.below(causal ? t + 1 : layout.length(s)));
      shape_row(row, 1, 16, (by == PairedBy::key ? key : key - t + layout.longest() - 1) / 2);
      shape_row(row + all, 0, by == PairedBy::key ? 8 : 0, t / 2);
    }
  }
  for (auto& [name, array, trained] : c.parameters) {
    array = small_integers(kKey / name, array.shape);
    for (int32_t row = 0; row < std::ssize(array.values) / all; ++row) {
      shape_row(&array.values[row * all], name == "r" ? 0 : 1, name == "r" && by == PairedBy::distance ? 8 : 0,
                row / 2);
    }
  }
  return c;
}

// P and dS are then exact in 16 bits, and a misplaced term changes some result by at least 1 / (4 sqrt(128)).
void expect_only_last_roundings(Stream& stream, OpCase c) {
  const TrainingRun expected = run_training(*kernels::open_stream(Device::cpu(), {}), c);
  const auto count_wrong = [](const Floats& found, const Floats& right) {
    int64_t wrong = 0;
    for (size_t i = 0; i < right.size(); ++i)
      wrong += !(std::abs(found[i] - right[i]) <= std::max(0.02, 0x1p-7 * std::abs(right[i])));
    return wrong;
  };
  for (const Precision precision : {Precision::bf16, Precision::fp16}) {
    if (!has_precision(stream, precision)) continue;
    SCOPED_TRACE(fmt::format("{} in {}", c.description(), name_of(precision)));
    c.precision = precision;
    const TrainingRun run = run_training(stream, c);
    EXPECT_TRUE(within(run.y, widen(expected.y), 1e-4));
    for (size_t i = 0; i < std::min<size_t>(c.operand_count(), 2); ++i) {  // a bias's gradient sums many roundings
      EXPECT_EQ(count_wrong(run.results[i], expected.results[i]), 0) << "in the gradient of " << c.operand_name(i);
    }
  }
}

TEST_P(OnEachGpu, AttentionIsExactOnSmallIntegers) {
  for (const int64_t width : {64, 128}) {
    for (const AttentionOptions& options : {AttentionOptions{}, AttentionOptions{.causal = true, .dropout = 0.5F}}) {
      expect_only_last_roundings(stream(), with_paired_weights(self_case(tile_edge_lengths(), width, options), width,
                                                               options.causal, PairedBy::key));
    }
  }
}

TEST_P(OnEachGpu, RelativeAttentionIsExactOnSmallIntegers) {
  for (const int64_t width : {64, 128}) {
    for (const PairedBy by : {PairedBy::key, PairedBy::distance}) {
      const OpCase c = relative_case(tile_edge_lengths(), width, {.dropout = by == PairedBy::key ? 0.5F : 0});
      expect_only_last_roundings(stream(), with_paired_weights(c, width, false, by));
    }
  }
}

// A tile reaches past its sequence's end, where a weight of 0 would not hide a NaN.
TEST_P(OnEachGpu, AttentionIn16BitsKeepsANanWithinItsSequence) {
  constexpr int64_t kWidth = 64;
  for (OpCase c : {self_case({5, 2, 4}, kWidth, {}), relative_case({5, 2, 4}, kWidth, {})}) {
    c.precision = Precision::fp16;
    std::fill_n(&c.x.frames.values[5 * 3 * kWidth], 2 * 3 * kWidth, std::numeric_limits<float>::quiet_NaN());
    c.x.frames = c.x.frames.rounded_to(DType::f16);
    const TrainingRun run = run_training(stream(), c);
    for (const Floats* rows : {&run.y, &run.results.front()}) {
      const size_t cols = rows->size() / 11;
      for (size_t i = 0; i < rows->size(); ++i) ASSERT_EQ(std::isnan((*rows)[i]), i / cols == 5 || i / cols == 6) << i;
    }
  }
}

TEST_P(OnEachDevice, AttentionSurvivesScoresThatOverflowAnExponential) {
  const OpCase c = self_case({130, 3}, 4, {}, 15);
  Context ctx(stream(), Mode::inference);
  const Floats y = c.run({ctx, c.x.on(stream()), {}, 0}).value().to_host(stream());
  EXPECT_TRUE(close(y, c.reference({Mode::inference, Layout(c.x.lengths), widen(c.x.frames.values), {}}), kRounding));
}

TEST(Attention, TheCpusBf16LosesNothingToAPartThatAllKeysShare) {
  constexpr int64_t kWidth = 24;
  const auto cpu = kernels::open_stream(Device::cpu(), {});
  const kernels::cpu::Amx before = kernels::cpu::amx_in_use();
  kernels::cpu::use_amx(kernels::cpu::Amx::model);  // without fast bf16, attention stays in fp32
  for (const bool causal : {false, true}) {
    OpCase c = self_case({150, 5}, kWidth, {.causal = causal});
    for (size_t i = 0; i < c.x.frames.values.size(); ++i) c.x.frames.values[i] += i / kWidth % 3 == 1 ? 200 : 0;
    Context ctx(*cpu, Mode::inference, {}, Precision::bf16);
    const Floats y = c.run({ctx, c.x.on(*cpu), {}, 0}).value().to_host(*cpu);
    const Doubles exact = c.reference({Mode::inference, Layout(c.x.lengths), widen(c.x.frames.values), {}});
    EXPECT_TRUE(close(y, exact, 1e-2));
    EXPECT_FALSE(close(y, exact, 1e-4));
  }
  kernels::cpu::use_amx(before);
}

// One to three queries go by dot products, whose heads are shared among the threads, and more by tiles.
TEST(Attention, TheCpuTakesKeysAndValuesOfBf16AndGivesTheSameBitsOnAnyThreads) {
  const auto attend = [](Storage storage, Precision precision, int threads) {
    const auto cpu = kernels::open_stream(Device::cpu(), {.threads = threads});
    Context narrow(*cpu, Mode::inference, {}, Precision::bf16), ctx(*cpu, Mode::inference, {}, precision);
    const auto memory = [&](const char* name) {
      const Var rounded =
          epilogue(narrow, random_sequences(kKey / name, {131, 0, 7, 150}, 120).on(*cpu), {.storage = Storage::factor});
      return epilogue(narrow, rounded, {.storage = storage});
    };
    const Var q = random_sequences(kKey, {1, 1, 3, 5}, 120).on(*cpu), k = memory("k");
    EXPECT_EQ(k.value().dtype(), storage == Storage::factor ? DType::bf16 : DType::f32);
    return attention(ctx, q, k, memory("v"), {.heads = 3}).value().to_host(*cpu);
  };
  const Floats found = attend(Storage::factor, Precision::bf16, 1);
  EXPECT_TRUE(close(found, widen(attend(Storage::wide, Precision::fp32, 1)), 1e-2));
  EXPECT_EQ(attend(Storage::factor, Precision::bf16, 3), found);
}

TEST_P(OnEachDevice, AttentionKeepsANanWithinItsSequence) {
  Sequences x = random_sequences(kKey, {5, 2, 4}, 12);
  x.frames.values[4] = x.frames.values[5 * 12 + 4] = std::numeric_limits<float>::quiet_NaN();  // in two keys
  Context ctx(stream(), Mode::inference);
  const Floats y = self_attention(ctx, x.on(stream()), {}).value().to_host(stream());
  for (size_t i = 0; i < y.size(); ++i) EXPECT_EQ(std::isnan(y[i]), i / 4 < 7) << i;
}

// With equal scores and one-hot values, the output is the mask.
TEST_P(OnEachDevice, AttentionDropsItsRateAndDiffersByHead) {
  constexpr int32_t kFrames = 48, kWidth = 2 * kFrames;
  const Var zeros(Tensor::zeros(stream(), {kFrames, 2}), make_layout({kFrames}));
  Floats one_hot(kFrames * kWidth);
  for (int t = 0; t < kFrames; ++t) one_hot[t * kWidth + t] = one_hot[t * kWidth + kFrames + t] = kFrames;
  Context ctx(stream(), Mode::training, {kKey});
  const Var v(Tensor::from_host(stream(), {kFrames, kWidth}, one_hot));
  const Floats y = attention(ctx, zeros, zeros, v, {.heads = 2, .dropout = 0.25F}).value().to_host(stream());
  double dropped = 0, in_both_heads = 0;
  for (size_t i = 0; i < y.size(); ++i) {
    EXPECT_NEAR(y[i], y[i] == 0 ? 0 : 1 / 0.75, 1e-5);
    dropped += y[i] == 0;
    in_both_heads += i % kWidth < kFrames && y[i] == 0 && y[i + kFrames] == 0;
  }
  EXPECT_NEAR(dropped / y.size(), 0.25, 0.02);
  EXPECT_NEAR(in_both_heads / (kFrames * kFrames), 0.25 * 0.25, 0.02);
}

TEST_P(OnEachDevice, AttentionRefusesOperandsThatDoNotFit) {
  Context ctx(stream(), Mode::inference), training(stream(), Mode::training);
  const Var x = random_sequences(kKey, {2}, 6).on(stream()), two = random_sequences(kKey, {1, 1}, 6).on(stream());
  const Var narrow = random_sequences(kKey, {2}, 4).on(stream());
  EXPECT_THROW(attention(ctx, x, x, x, {.heads = 4}), Error);
  EXPECT_THROW(attention(ctx, x, two, two, {}), Error);
  EXPECT_THROW(attention(ctx, x, narrow, x, {}), Error);
  EXPECT_THROW(self_attention(ctx, narrow, {}), Error);
  EXPECT_THROW(self_attention(ctx, x, {.heads = 0}), Error);
  EXPECT_THROW(self_attention(ctx, x, {.dropout = 1}), Error);
  EXPECT_THROW(self_attention(training, x, {.dropout = 0.1F}), Error);  // no random keys
  EXPECT_THROW(attention(ctx, x, x, {}), Error);
  const auto with_distances = [&](int64_t count, int64_t bias_width = 6) {
    const Var bias(Tensor::zeros(stream(), {bias_width}));
    relative_attention(ctx, {x, x, x}, {Var(Tensor::zeros(stream(), {count, 6})), bias, bias}, {});
  };
  EXPECT_THROW(with_distances(3, 5), Error);
  EXPECT_NO_THROW(with_distances(3));
  EXPECT_THROW(with_distances(1), Error);
  EXPECT_THROW(with_distances(4), Error);
}

TEST_P(OnEachDevice, LargeAttentionNeedsMemoryLinearInLength) {
  for (const Mode mode : {Mode::inference, Mode::training}) {
    const auto peak = [&](int32_t frames) {
      const auto own = kernels::open_stream(device(), {});
      Context ctx(*own, mode);
      const Var y =
          self_attention(ctx, random_sequences(kKey, {frames}, 48).on(*own, Gradient::lazy({frames, 48})), {});
      if (ctx.training()) ctx.backward(y, 1.0F);
      own->wait();
      return own->memory_use().peak_in_use;
    };
    const size_t long_peak = peak(4000);
    EXPECT_LE(long_peak, 4 * peak(1000));
    EXPECT_LT(long_peak, 4000 * 4000 * sizeof(float) / 16);
  }
}

}  // namespace
}  // namespace ds::test::attention_test
