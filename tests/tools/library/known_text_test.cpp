// Transcripts as people write them: with gaps, dashes and dots.
#include "data/text/words.h"
#include "tests/tools/library/library_test.h"

namespace ds::test::known_text_test {
namespace {

using ::testing::ElementsAre;

data::Labels units(std::vector<std::string> symbols) {
  symbols.insert(symbols.begin(), "_");
  return data::Labels(data::LabelSpec{.symbols = std::move(symbols), .units = data::Units::dictionary});
}

// With a bar where two words part without a space.
std::string parted(std::string_view text) {
  std::string shown;
  for (const data::SpeltWord& word : spell_loosely(units({"a", "b", "<space>"}), text).words)
    shown += (shown.empty() ? "" : word.joins_previous ? "|" : " ") + word.text;
  return shown;
}

TEST(WrittenWords, DashesAndDotsPartThem) {
  for (const char* sign : {"—", "–", "―", "--", "---", "...", "..", "…", "?—", ".…"})
    EXPECT_EQ(parted(fmt::format("a{}b", sign)), fmt::format("a{}|b", sign));
  EXPECT_EQ(parted("“ab,”—“ba” 1914–18 ab.ba,ab/ba"), "“ab,”—|“ba” 1914–|18 ab.|ba,|ab/|ba");
}

TEST(WrittenWords, HyphensAbbreviationsNumbersAndOuterSignsDoNot) {
  for (const char* text :
       {"ab-ba ab‑ba", "A.B.A. Ab.B. a.b.,", "3.14 1,000 12:30 1/2", "ab'ba ab’ba", "—ab ab—” ...ab... —"})
    EXPECT_EQ(parted(text), text);
}

TEST(WrittenWords, EachPartOfACompoundIsSpeltAsAWordsStart) {
  const data::SpeltText spelt = spell_loosely(units({"▁a", "▁b", "a", "b", "▁"}), "a-b a'b");
  EXPECT_THAT(spelt.ids, ElementsAre(1, 2, 1, 4));
  ASSERT_EQ(spelt.words.size(), 2);
  EXPECT_EQ(spelt.words[0].text, "a-b");
  EXPECT_EQ(spelt.words[0].end, 2);
  EXPECT_THAT(spell_loosely(units({"a", "b", "-"}), "a-b").ids, ElementsAre(1, 3, 2));
}

class Aligning : public LibraryTest {
 protected:
  std::string warnings;
  dsengine::Session session{dsengine::Model(tone_model, {.log = [this](const char* text) { warnings += text; }})};
};

TEST_F(Aligning, SignsBetweenWordsCostNoConfidence) {
  const dsengine::Audio clip = audio_of(tones_for("ab cd ea"));
  const auto plain = session.align(clip, "ab cd ea").words, dashed = session.align(clip, "ab—cd...ea").words;
  ASSERT_EQ(dashed.size(), 3);
  for (size_t i = 0; i < dashed.size(); ++i) {
    EXPECT_EQ(dashed[i].start, plain[i].start);
    EXPECT_EQ(dashed[i].confidence, plain[i].confidence);
  }
  const dsengine::Word compound = session.align(clip, "ab-cd ea").words.at(0);
  EXPECT_EQ(compound.end, plain[1].end);
  EXPECT_NEAR(compound.confidence, plain[0].confidence * plain[1].confidence, 1e-3);
  EXPECT_EQ(warnings, "");
}

TEST_F(Aligning, BothKindsOfGapAreNamedAndMoveNoWord) {
  const std::string first = "abc de ab ed cb aca ", second = "bad ace de cab bed ea ", third = "dab ce bca eda db ac";
  const std::string unwritten = "eb ec eb ec ebe ce eb ec ebe ", unsaid = "dcd cd dc dcd cdc ";
  const dsengine::Audio clip = audio_of(tones_for(first + unwritten + second + third));
  const auto exact = session.align(clip, first + unwritten + second + third).words;
  EXPECT_EQ(warnings, "");
  const auto words = session.align(clip, first + second + unsaid + third).words;
  ASSERT_EQ(words.size(), 23);
  for (size_t i = 0; i < words.size(); ++i) {
    if (i >= 12 && i < 17) {
      EXPECT_TRUE(words[i].confidence == 0 && words[i].start == words[11].end && words[i].end == words[11].end) << i;
    } else {
      EXPECT_EQ(words[i].start, exact.at(i < 6 ? i : i < 12 ? i + 9 : i + 4).start) << i;
    }
  }
  EXPECT_THAT(warnings, Mentions("lacks 5 words of the transcript", "\"dcd\"", "leaves out speech in 1 part"));
}

TEST_F(Aligning, SilenceFitsOnlyAnEmptyText) {
  const dsengine::Audio silence = audio_of(std::vector<float>(kToneRate));
  EXPECT_TRUE(session.align(silence, " \n").words.empty());
  EXPECT_THROW(session.align(silence, "ab"), dsengine::Error);
}

}  // namespace
}  // namespace ds::test::known_text_test
