// The parts that long recordings are made of: cuts, words and joined transcripts.
#include <cmath>

#include "common/random.h"
#include "data/audio/level.h"
#include "engine/infer/transcribe.h"
#include "tests/tools/library/library_test.h"

namespace ds::test::pieces_test {
namespace {

using ::testing::ElementsAre;

std::vector<data::Piece> pieces_of(const std::vector<float>& samples, const data::CutRules& rules) {
  std::vector<data::Piece> pieces;
  for (data::Cutter cutter(data::AudioSource::of_samples("test", samples, kToneRate), kToneRate, rules);
       !cutter.finished();) {
    if (auto piece = cutter.next()) pieces.push_back(std::move(*piece));
  }
  return pieces;
}

TEST(Cutter, P6NoSoundIsLostOrRepeatedAndNoPieceIsTooLong) {
  Random random(RandomKey(1));
  for (int trial = 0; trial < 20; ++trial) {
    const ToneTalk talk(1 + static_cast<int>(random.below(15)), trial % 4 == 0 ? 0 : random.uniform(0, 5));
    std::vector<float> samples = hiss(std::ssize(talk.samples), trial);
    const auto gain = static_cast<float>(std::pow(10, random.uniform(-3, 0)));
    for (size_t i = 0; i < samples.size(); ++i) samples[i] = gain * (talk.samples[i] + 0.02F * samples[i]);
    const data::CutRules rules{random.uniform(1, 12), random.uniform(0.1, 4)};

    std::vector<int> uses(samples.size());
    for (const data::Piece& piece : pieces_of(samples, rules)) {
      const int64_t first = std::llround(piece.start * kToneRate);
      ASSERT_LE(piece.end - piece.start, rules.longest_piece + 1e-3);
      ASSERT_TRUE(std::equal(piece.samples.begin(), piece.samples.end(), samples.begin() + first));
      for (size_t i = 0; i < piece.samples.size(); ++i) ++uses[first + i];
    }
    for (size_t i = 0; i < uses.size(); ++i)
      ASSERT_TRUE(uses[i] == 1 || (uses[i] == 0 && talk.samples[i] == 0)) << "trial " << trial << ", sample " << i;
  }
}

TEST(Cutter, KeepsAShortClipWholeAndCutsALongOneAtEachPause) {
  const ToneTalk talk(6, 1.2);
  EXPECT_EQ(pieces_of(talk.samples, {20, 0.4}).at(0).samples, talk.samples);
  const std::vector<data::Piece> pieces = pieces_of(talk.samples, {10, 0.4});
  ASSERT_EQ(pieces.size(), 6);
  for (size_t i = 0; i < pieces.size(); ++i) {
    EXPECT_NEAR(pieces[i].sound_start, talk.phrases[i].start, 0.06);
    EXPECT_NEAR(pieces[i].sound_end, talk.phrases[i].end, 0.06);
  }
}

TEST(Cutter, SpeechJustAboveItsNoiseIsKept) {
  const ToneTalk talk(8, 2);
  for (const float noise : {1e-4F, 0.1F}) {
    std::vector<float> samples = hiss(std::ssize(talk.samples), 4);
    const double rms = std::sqrt(data::energy(samples) / static_cast<double>(samples.size()));
    // The tones' amplitude is 0.4, so they are 10 dB over the noise.
    for (size_t i = 0; i < samples.size(); ++i)
      samples[i] = noise * static_cast<float>(samples[i] / rms + talk.samples[i] / 0.4 * std::sqrt(20.0));
    EXPECT_EQ(pieces_of(samples, {10, 0.4}).size(), 8) << noise;
  }
}

TEST(Cutter, AChangeOfBackgroundAnOffsetAndClicksAreNoSound) {
  std::vector<float> samples = hiss(40 * kToneRate, 3);
  for (size_t i = 0; i < samples.size(); ++i)
    samples[i] = 0.1F + (i < samples.size() / 2 ? 1e-3F : 5e-2F) * samples[i] + (i % 9000 == 4000 ? 0.5F : 0);
  EXPECT_EQ(pieces_of(samples, {10, 0.4}).size(), 0);
}

data::Labels dictionary(std::vector<std::string> units) {
  units.insert(units.begin(), "_");
  return data::Labels(data::LabelSpec{.symbols = std::move(units), .units = data::Units::dictionary});
}

std::vector<std::string> shown(const std::vector<data::SpeltWord>& words) {
  std::vector<std::string> all;
  all.reserve(words.size());
  for (const auto& w : words)
    all.push_back(fmt::format("{}{} {}-{}", w.joins_previous ? "+" : "", w.text, w.first, w.end));
  return all;
}

TEST(Words, FollowSpacesWordMarksAndUnspacedScripts) {
  const data::Labels labels = dictionary({"▁the", "re", "▁", "a", "你", "好", "。", "\u0301", "t", "h", "e", "r"});
  EXPECT_THAT(shown(words_of(labels, std::vector{1, 2, 3, 3, 4, 8, 1})), ElementsAre("there 0-2", "á 4-6", "the 6-7"));
  EXPECT_THAT(shown(words_of(labels, std::vector{5, 6, 7, 4, 4, 3, 5})),
              ElementsAre("你 0-1", "+好。 1-3", "+aa 3-5", "你 6-7"));
  const data::SpeltText spelt = spell_loosely(labels, " “There,” 7\n你好");
  EXPECT_THAT(spelt.ids, ElementsAre(1, 2, 3, 5, 6));
  EXPECT_THAT(shown(spelt.words), ElementsAre("“There,” 0-2", "7 2-2", "你 3-4", "+好 4-5"));
}

TEST(Transcript, JoinedReadingsAreTheBestOfAllCombinations) {
  Transcript whole;
  whole.append({.readings = {{"a", -1}, {"b", -2}, {"c", -9}}}, 3);
  whole.append({}, 3);
  whole.append({.readings = {{"你", -1}, {"", -1.5}, {"z", -5}}}, 3);
  whole.append({.readings = {{"好", 0}}}, 3);
  std::vector<std::string> found;
  found.reserve(whole.readings.size());
  for (const auto& reading : whole.readings) found.push_back(fmt::format("{} {}", reading.text, reading.score));
  EXPECT_THAT(found, ElementsAre("a 你好 -2", "a 好 -2.5", "b 你好 -3"));
}

TEST(Transcript, AWordGoesToWhoeverTalksMostOrNearest) {
  Transcript transcript{.words = {{"a", 0, 1}, {"b", 2.5, 5.5}, {"c", 7.2, 7.4}, {"d", 20, 21}}};
  transcript.set_speakers({.turns = {{2, 4, 0}, {3, 6, 1}, {10, 11, 2}}});
  std::vector<int32_t> speakers;
  speakers.reserve(transcript.words.size());
  for (const TimedWord& word : transcript.words) speakers.push_back(word.speaker);
  EXPECT_THAT(speakers, ElementsAre(0, 1, 1, 2));
}

}  // namespace
}  // namespace ds::test::pieces_test
