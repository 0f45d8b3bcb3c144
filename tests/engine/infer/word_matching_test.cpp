// From a rough text and a recogniser's words to pieces.
#include <gmock/gmock.h>

#include "common/random.h"
#include "engine/infer/piece_choice.h"

namespace ds::word_matching_test {
namespace {

using ::testing::ElementsAre;

RoughText rough(std::string_view text) {
  RoughText all;
  all.add(text);
  return all;
}

// The differences, each as written/heard.
std::vector<std::string> differences(std::string_view written, std::string_view heard, const MatchRules& rules = {}) {
  const RoughText text = rough(written), said = rough(heard);
  std::vector<std::string> found;
  for (const WordMatch& match : match_words(text.words, said.words, rules)) {
    if (!match.agrees)
      found.push_back(joined_text(match.written.of(text.words)) + '/' + joined_text(match.heard.of(said.words)));
  }
  return found;
}

TEST(RoughText, KeepsWhatIsWrittenAndKnowsItsSentenceEnds) {
  const std::string written = "“ Mr. Hale—come ! ” well-known? 他说：「好。」 U.S. 3.5";
  const RoughText text = rough("Title\n\n" + written);
  EXPECT_EQ(joined_text(text.words), "Title " + written);
  std::string shown;
  for (const RoughWord& word : text.words) shown += word.text + (word.ends_sentence ? "#" : "|");
  EXPECT_EQ(shown, "Title#“ Mr.|Hale—|come ! ”#well-known?#他|说：|「好。」#U.S.#3.5|");
}

TEST(WordMatching, OtherSpellingsAndNearMissesAgree) {
  EXPECT_THAT(differences("Mr. Hale’s well-known café had 21 rooms of grey stone in 1984.",
                          "MISTER HALE'S WELL KNOWN CAFE HAD TWENTY ONE ROOMS OF GRAY STONE IN NINETEEN EIGHTY FOUR"),
              ElementsAre());
  EXPECT_THAT(differences("es sind 21", "es sind einundzwanzig", {.language = "de"}), ElementsAre());
  EXPECT_THAT(differences("a grey room", "a gray room", {.max_misheard = 0}), ElementsAre("grey/gray"));
}

TEST(WordMatching, WrongMissingAndAddedWordsDiffer) {
  EXPECT_THAT(differences("we saw a horse on hill at the very top with 16 men",
                          "we saw a dog on the hill at the top with sixty men"),
              ElementsAre("horse/dog", "/the", "very/", "16/sixty"));
  EXPECT_THAT(differences("all of it", ""), ElementsAre("all of it/"));
}

TEST(WordMatching, AChapterIsFoundInItsBookInOnePiece) {
  Random random(RandomKey(3));
  std::string book, chapter;
  for (int i = 0; i < 20000; ++i) {
    const std::string word{static_cast<char>('a' + random.below(26)), static_cast<char>('a' + random.below(26)), ' '};
    book += word;
    if (i >= 12000 && i < 12500) chapter += i % 50 == 25 ? "misheard " : word;
  }
  int64_t agreeing = 0;
  for (const WordMatch& match : match_words(rough(book).words, rough(chapter).words, {})) {
    if (match.agrees && match.written.first == 12000 + match.heard.first) ++agreeing;
  }
  EXPECT_EQ(agreeing, 490);
}

TEST(WordMatching, AnEndlessRefrainStillMatches) {
  std::string text;
  for (int i = 0; i < 1000; ++i) text += "row your boat ";
  EXPECT_THAT(differences(text + "home", text + "away"), ElementsAre("home/away"));
}

// Each letter is a word of a second, and x is one that differs. A comma is a pause after it, and a point ends a
// sentence.
std::vector<std::string> pieces_of(std::string_view plan, PieceLengths lengths) {
  std::string words;
  std::vector<WordMatch> matches;
  std::vector<Seam> seams = {{.gap = {.pause = 1}}};
  for (const char c : plan) {
    if (c == ',' || c == '.' || c == '|') {
      seams.back().gap.pause = 0.4;
      seams.back().ends_sentence = c == '.';
      seams.back().must_cut = c == '|';
      continue;
    }
    words += c;
    matches.push_back({.written = {std::ssize(words) - 1, std::ssize(words)}, .agrees = c != 'x'});
    const auto now = static_cast<double>(words.size());
    seams.push_back({.gap = {now, now}});
  }
  std::vector<std::string> pieces;
  for (const WordRange& piece : choose_pieces(matches, seams, lengths))
    pieces.push_back(words.substr(piece.first, piece.size()));
  return pieces;
}

TEST(PieceChoice, CutsAtSentenceEndsThenPausesAndAroundDifferences) {
  EXPECT_THAT(pieces_of("abcd.efgh,ijkl.", {1, 20}), ElementsAre("abcd", "efghijkl"));
  EXPECT_THAT(pieces_of("abcde,fgh.", {1, 6}), ElementsAre("abcde", "fgh"));
  EXPECT_THAT(pieces_of("abcxdexfxgh|ij.", {1, 20}), ElementsAre("abc", "de", "gh", "ij"));
  EXPECT_THAT(pieces_of("abcxde.", {3, 20}), ElementsAre("abc"));
}

}  // namespace
}  // namespace ds::word_matching_test
