#include <gtest/gtest.h>

#include <cmath>

#include "common/random.h"
#include "data/text/unicode.h"
#include "engine/decode/align.h"
#include "engine/decode/ctc_search.h"
#include "engine/infer/live_transcript.h"
#include "tests/engine/decode/on_cpu.h"
#include "tests/support/errors.h"

namespace ds::test::live_search_test {
namespace {

constexpr double kFrameSeconds = 0.04;

// Runs of a favoured class, now and then of many seconds, over noise.
std::vector<float> made_up_log_probs(int64_t frames, int classes, Random& random) {
  std::vector<float> all;
  for (int64_t favoured = 0, left = 0; std::ssize(all) < frames * classes; --left) {
    if (left == 0) {
      favoured = random.below(3) == 0 ? 0 : random.below(classes);
      left = 1 + random.below(favoured == 0 && random.below(30) == 0 ? 400 : 4);
    }
    std::vector<double> weights(classes);
    double sum = 0;
    for (int c = 0; c < classes; ++c) sum += weights[c] = random.uniform(0.1, 1) + (c == favoured ? 5000 : 0);
    for (const double weight : weights) all.push_back(static_cast<float>(std::log(weight / sum)));
  }
  return all;
}

Transcript all_at_once(const data::Labels& labels, const DecodeOptions& options, std::span<const float> log_probs) {
  const Layout layout({static_cast<int32_t>(std::ssize(log_probs) / labels.size())});
  const SearchSymbols symbols{labels.size(), labels.blank()};
  const Hypothesis best = OnCpu().run(CtcSearch(options, symbols), layout, log_probs, labels.size())[0].hypotheses[0];
  std::vector<Token> aligned = tokens_of(best.symbols());
  EXPECT_TRUE(align_tokens(log_probs, symbols, aligned));
  const auto seconds_of = [](int64_t t) { return data::Interval{t * kFrameSeconds, (t + 1) * kFrameSeconds}; };
  return {.readings = {{data::normalize_text(labels.decode(best.symbols())), best.score}},
          .words = timed_words(data::words_of(labels, best.symbols()), aligned, seconds_of)};
}

class Listener {
 public:
  Listener(const data::Labels& labels, const DecodeOptions& options)
      : classes_(labels.size()),
        search_(CtcSearch(options, {classes_, labels.blank()}).start_live(kFrameSeconds)),
        transcript_(labels, kFrameSeconds) {}

  void feed(std::span<const float> log_probs) {
    transcript_.settle(search_->feed(cpu_.ctx, cpu_.matrix(log_probs, classes_).value()));
  }
  Transcript partial(double seconds) const { return transcript_.followed_by(std::vector{search_->best()}, seconds); }
  Transcript whole(double seconds) { return transcript_.followed_by(search_->results(), seconds); }

 private:
  OnCpu cpu_;
  int32_t classes_;
  std::unique_ptr<LiveSearch> search_;
  LiveTranscript transcript_;
};

void expect_same(const Transcript& found, const Transcript& expected) {
  EXPECT_EQ(found.text(), expected.text());
  ASSERT_EQ(found.words.size(), expected.words.size());
  const auto fields = [](const TimedWord& w) {
    return std::tie(w.text, w.start, w.end, w.confidence, w.joins_previous);
  };
  for (size_t i = 0; i < found.words.size(); ++i) ASSERT_EQ(fields(found.words[i]), fields(expected.words[i]));
}

TEST(LiveSearch, F24AMinuteInPiecesHasTheWordsAndTimesOfTheWhole) {
  Random random(RandomKey(24));
  for (const data::Labels& labels : {data::Labels({"_", " ", "a", "b", "c"}, 0),
                                     data::Labels({"_", " ", "a", "中", "文"}, 0), data::Labels({"_", "a", "b"}, 0)}) {
    for (const Decoder decoder : {Decoder::greedy, Decoder::beam}) {
      const DecodeOptions options{.decoder = decoder};
      const std::vector<float> log_probs = made_up_log_probs(1500, labels.size(), random);
      Listener live(labels, options);
      for (size_t fed = 0; fed < log_probs.size();) {
        const size_t count = std::min<size_t>(random.below(300) * labels.size(), log_probs.size() - fed);
        live.feed(std::span(log_probs).subspan(fed, count));
        fed += count;
        expect_same(live.partial(60), all_at_once(labels, options, std::span(log_probs).first(fed)));
      }
      const Transcript whole = all_at_once(labels, options, log_probs);
      ASSERT_GT(whole.text().size(), 50);
      expect_same(live.whole(60), whole);
      EXPECT_NEAR(live.whole(60).readings[0].score, whole.readings[0].score, 0.01);
    }
  }
}

TEST(LiveSearch, ALabelThatOutlastsTheOpenFramesIsWrittenOnce) {
  const data::Labels labels({"_", " ", "a"}, 0);
  for (const Decoder decoder : {Decoder::greedy, Decoder::beam}) {
    Listener live(labels, {.decoder = decoder});
    for (int frame = 0; frame < 1000; ++frame) live.feed(std::vector<float>{-20, -20, 0});
    const Transcript whole = live.whole(39.99);
    EXPECT_EQ(whole.text(), "a");
    EXPECT_EQ(whole.words.at(0).end, 39.99);
  }
}

TEST(LiveSearch, RefusesASearchThatNeedsTheLength) {
  const data::Labels labels({"_", "a"}, 0);
  EXPECT_THAT(error_of<UsageError>([&] { Listener(labels, {.decoder = Decoder::beam, .maxlenratio = 0.5}); }),
              Mentions("--maxlenratio"));
}

}  // namespace
}  // namespace ds::test::live_search_test
