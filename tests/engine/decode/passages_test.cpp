// Texts that do not match their recordings, aligned to the output of a made-up network.
#include "engine/decode/passages.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "common/random.h"

namespace ds::test::passages_test {
namespace {

constexpr int32_t kBlank = 0, kSpace = 1;
constexpr int64_t kUnsaid = -1;

using Word = std::vector<int32_t>;

// A recording and its text, built together.
class Reading {
 public:
  // The network mishears or drops a share `errors` of the labels.
  Reading(uint64_t seed, int32_t classes, double errors)
      : random_(RandomKey(seed)), frames_(classes, kBlank, kSpace), errors_(errors) {}

  std::vector<Word> new_words(int64_t count) {
    std::vector<Word> words(count);
    for (Word& word : words) {
      word.resize(3 + random_.below(5));
      for (int32_t& label : word) label = any_letter();
    }
    return words;
  }
  void read(const std::vector<Word>& words) {
    for (const Word& word : words) write(word, say(word));
  }
  void only_say(const std::vector<Word>& words) {
    for (const Word& word : words) say(word);
  }
  void only_write(const std::vector<Word>& words) {
    for (const Word& word : words) write(word, kUnsaid);
  }

  const SparseFrames& frames() const { return frames_; }
  std::vector<Passage> passages() const { return find_passages(frames_, labels_, starts_); }
  // The words that are not found within `slack` frames of where they were said, or are found though they were not.
  int64_t misplaced(int64_t slack = 0) const {
    const std::vector<Token> spans = align_passages(frames_, labels_, passages());
    int64_t count = 0, end = 0;
    for (size_t i = 0; i < starts_.size(); ++i) {
      const Token& span = spans[starts_[i]];
      const bool right = said_at_[i] == kUnsaid
                             ? span.end_frame == 0
                             : span.end_frame > 0 && std::abs(span.first_frame - said_at_[i]) <= slack;
      count += right ? 0 : 1;
    }
    for (const Token& span : spans) {
      EXPECT_TRUE(span.end_frame == 0 || (end <= span.first_frame && span.first_frame < span.end_frame));
      end = std::max(end, span.end_frame);
    }
    return count;
  }

 private:
  int32_t any_letter() { return 2 + static_cast<int32_t>(random_.below(frames_.classes() - 2)); }
  void emit(int32_t label, int64_t count) {
    std::vector<float> frame(frames_.classes(), -12);
    frame[label] = 0;
    for (int64_t i = 0; i < count; ++i) frames_.feed(frame);
  }
  int64_t say(const Word& word) {
    const int64_t first = frames_.size();
    for (const int32_t label : word) {
      emit(random_.uniform() >= errors_ ? label : random_.below(2) == 0 ? kBlank : any_letter(), 1 + random_.below(2));
      emit(kBlank, 1);
    }
    emit(kSpace, 1 + random_.below(2));
    emit(kBlank, random_.below(3));
    if (random_.below(10) == 0) frames_.end_piece();
    return first;
  }
  void write(const Word& word, int64_t frame) {
    if (!labels_.empty()) labels_.push_back(kSpace);
    starts_.push_back(static_cast<int32_t>(labels_.size()));
    labels_.insert(labels_.end(), word.begin(), word.end());
    said_at_.push_back(frame);
  }

  Random random_;
  SparseFrames frames_;
  double errors_;
  std::vector<int32_t> labels_, starts_;
  std::vector<int64_t> said_at_;
};

// Gaps of each kind, of up to `longest` words, at the start, in the middle and at the end.
void read_with_gaps(Reading& reading, uint64_t seed, int64_t longest) {
  Random random(RandomKey(seed) / "gaps");
  for (int part = 0; part < 5; ++part) {
    if (part > 0) reading.read(reading.new_words(30));
    const uint64_t kind = (seed + part) % 4;
    if (kind & 1U) reading.only_say(reading.new_words(longest / 3 + random.below(longest - longest / 3) + 1));
    if (kind & 2U) reading.only_write(reading.new_words(longest / 3 + random.below(longest - longest / 3) + 1));
  }
}

TEST(Passages, WordsKeepTheirFramesAroundGapsOfAnyLength) {
  for (uint64_t seed = 0; seed < 12; ++seed) {
    Reading reading(seed, seed % 3 == 0 ? 200 : 30, 0);
    read_with_gaps(reading, seed, seed < 4 ? 600 : 12);
    EXPECT_EQ(reading.misplaced(), 0) << seed;
  }
}

TEST(Passages, OneWordMayBeLeftOutOrPutIn) {
  Reading reading(1, 30, 0);
  for (int i = 0; i < 20; ++i) {
    reading.read(reading.new_words(4));
    reading.only_say(reading.new_words(1));
    reading.read(reading.new_words(4));
    reading.only_write({Word(1 + i % 2, 5)});
  }
  EXPECT_EQ(reading.misplaced(), 0);
}

TEST(Passages, APoorNetworkLosesFewWords) {
  int64_t misplaced = 0;
  for (uint64_t seed = 0; seed < 4; ++seed) {
    Reading reading(seed, 30, 0.2);
    read_with_gaps(reading, seed, 200);
    misplaced += reading.misplaced(8);
  }
  EXPECT_LE(misplaced, 480 * 3 / 100);
}

TEST(Passages, EachRepeatOfARefrainIsFoundInItsTurn) {
  Reading reading(2, 30, 0);
  const std::vector<Word> refrain = reading.new_words(8);
  for (int i = 0; i < 60; ++i) {
    reading.read(refrain);
    if (i == 20) reading.only_say(reading.new_words(100));
    if (i == 40) reading.only_write(reading.new_words(100));
  }
  EXPECT_EQ(reading.misplaced(), 0);
}

TEST(Passages, ALineIsFoundInALongRecordingAndAClipInABook) {
  for (const auto rest : {&Reading::only_say, &Reading::only_write}) {
    Reading reading(3, 30, 0);
    (reading.*rest)(reading.new_words(500));
    reading.read(reading.new_words(5));
    (reading.*rest)(reading.new_words(500));
    EXPECT_EQ(reading.misplaced(), 0);
  }
}

TEST(Passages, AnotherRecordingsTextHasNone) {
  for (const int64_t said : {0, 3, 300}) {
    for (const int64_t written : {3, 300}) {
      Reading reading(said + written, 30, 0);
      reading.only_say(reading.new_words(said));
      reading.only_write(reading.new_words(written));
      EXPECT_TRUE(reading.passages().empty()) << said << " " << written;
    }
  }
}

TEST(Passages, ALongReadingIsAlignedInShortOnes) {
  Reading reading(4, 30, 0);
  reading.read(reading.new_words(1000));
  int32_t end = 0;
  for (const Passage& passage : reading.passages()) {
    EXPECT_EQ(passage.first_label, end);
    EXPECT_LT(passage.end_label - end, 300);
    end = passage.end_label;
  }
  EXPECT_EQ(reading.misplaced(), 0);
}

}  // namespace
}  // namespace ds::test::passages_test
