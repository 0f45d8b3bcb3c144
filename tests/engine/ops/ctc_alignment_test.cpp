#include "engine/ops/ctc_alignment.h"

#include <cmath>

#include "engine/decode/align.h"
#include "engine/decode/batch_alignment.h"
#include "tests/support/device/arrays.h"
#include "tests/support/device/on_each_device.h"
#include "tests/support/errors.h"

namespace ds::test::ctc_alignment_test {
namespace {

constexpr SearchSymbols kSymbols{.count = 6, .blank = 2, .end = 5};

// The reference is the host's aligner, which is tested against a search of all paths.
void expect_aligned_as_on_the_host(Stream& stream, const Sequences& log_probs, const std::vector<Labels>& texts) {
  Context ctx(stream, Mode::inference);
  CtcOutput output(ctx, log_probs.on(stream));
  std::vector<std::vector<Token>> found;
  found.reserve(texts.size());
  for (const Labels& text : texts) found.push_back(tokens_of(text));
  const bool all_fit = align_batch(ctx, output, kSymbols, std::vector<std::span<Token>>(found.begin(), found.end()));
  bool all_should_fit = true;
  for (int32_t i = 0; i < std::ssize(texts); ++i) {
    std::vector<Token> expected = tokens_of(texts[i]);
    all_should_fit = align_tokens(log_probs.only(i).frames.values, kSymbols, expected) && all_should_fit;
    const auto fields = [](const Token& t) { return std::tuple(t.id, t.first_frame, t.end_frame, t.log_prob); };
    for (size_t k = 0; k < expected.size(); ++k) EXPECT_EQ(fields(found[i][k]), fields(expected[k])) << i << " " << k;
  }
  EXPECT_EQ(all_fit, all_should_fit);
}

Labels text_of(int32_t length) {
  Random random(RandomKey(4) / length);
  Labels text(length);
  for (int32_t& id : text) id = static_cast<int32_t>(random.below(kSymbols.count));
  return text;
}

TEST_P(OnEachDevice, CtcAlignmentFindsThePathsThatTheHostFinds) {
  Sequences log_probs = random_sequences(RandomKey(9), {20, 0, 3, 1, 7, 330}, kSymbols.count, -6, 0);
  const std::vector<Labels> texts = {text_of(9), {}, {1, 1, 5}, {4}, {}, text_of(220)};
  expect_aligned_as_on_the_host(stream(), log_probs, texts);
  for (float& x : log_probs.frames.values) x = x < -5.9F ? NAN : x < -5.5F ? -INFINITY : std::round(x / 3);  // ties
  expect_aligned_as_on_the_host(stream(), log_probs, texts);
}

TEST_P(OnEachDevice, CtcAlignmentLeavesATextThatDoesNotFit) {
  const Sequences log_probs = random_sequences(RandomKey(9), {2, 0, 4}, kSymbols.count, -6, 0);
  expect_aligned_as_on_the_host(stream(), log_probs, {{1, 1}, {}, {3, 1}});
  expect_aligned_as_on_the_host(stream(), log_probs, {{1}, {3}, {}});
}

TEST(CtcAlignment, AnUtterancePastTheLimitsIsAlignedOnTheHost) {
  const auto cpu = kernels::open_stream(Device::cpu(), {.threads = 2});
  const Lengths lengths = {static_cast<int32_t>(AlignLimits().frames) + 1, 9};
  expect_aligned_as_on_the_host(*cpu, random_sequences(RandomKey(9), lengths, kSymbols.count, -6, 0), {{0, 1}, {3, 4}});
}

TEST_P(OnEachDevice, P3CtcAlignmentRefusesForeignTensorsAndWrongLabels) {
  Context ctx(stream(), Mode::inference);
  const auto other = kernels::open_stream(Device::cpu(1), {});
  const Sequences x = random_sequences(RandomKey(9), {3}, 4);
  const auto refusal = [&](Stream& home, const Labels& text) {
    return error_of([&] { ctc_alignment(ctx, x.on(home), make_targets({&text, 1}), 0); });
  };
  EXPECT_THAT(refusal(*other, {1}), Mentions("ctc_alignment", "cpu:1"));
  EXPECT_THAT(refusal(stream(), {4}), Mentions("ctc_alignment", "label 4"));
}

}  // namespace
}  // namespace ds::test::ctc_alignment_test
