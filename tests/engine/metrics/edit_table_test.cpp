#include <gtest/gtest.h>

#include <algorithm>
#include <string>

#include "common/random.h"
#include "common/strings.h"
#include "engine/metrics/alternatives.h"
#include "engine/metrics/error_rate.h"

namespace ds::edit_table_test {
namespace {

bool is_better(const EditCounts& a, const EditCounts& b) {
  return a.errors() != b.errors() ? a.errors() < b.errors() : a.substitutions < b.substitutions;
}

// Fills every cell.
EditCounts by_whole_table(std::string_view reference, std::string_view hypothesis) {
  std::vector<EditCounts> row(hypothesis.size() + 1);
  for (size_t j = 0; j < row.size(); ++j) row[j].insertions = static_cast<int64_t>(j);
  for (const char said : reference) {
    const std::vector<EditCounts> above = row;
    ++row[0].deletions;
    for (size_t j = 1; j < row.size(); ++j) {
      EditCounts paired = above[j - 1], deleted = above[j], inserted = row[j - 1];
      paired.substitutions += said != hypothesis[j - 1] ? 1 : 0;
      ++deleted.deletions;
      ++inserted.insertions;
      row[j] = std::min({paired, deleted, inserted}, is_better);
    }
  }
  row.back().reference_length = std::ssize(reference);
  return row.back();
}

std::string letters(Random& random, int64_t length, int64_t kinds, char first = 'a') {
  std::string text(length, ' ');
  for (char& letter : text) letter = static_cast<char>(first + random.below(kinds));
  return text;
}

// Stretches are kept, lost, made up, replaced by other letters or by a loop, as by a recogniser.
std::string misheard(Random& random, std::string_view text, int64_t kinds) {
  const int64_t longest = int64_t{1} << random.below(8), kept = random.below(12);
  std::string heard;
  while (!text.empty()) {
    const std::string_view stretch = text.substr(0, 1 + random.below(longest));
    const int64_t fate = random.below(4 + kept);
    if (fate == 0 || fate == 1) heard += letters(random, std::ssize(stretch), kinds, random.below(4) == 0 ? 'A' : 'a');
    if (fate == 2) heard.append(random.below(2 * longest), stretch[0]);
    if (fate > 3) heard += stretch;
    if (fate != 0) text.remove_prefix(stretch.size());
  }
  return heard;
}

void expect_alignment_with(const EditCounts& expected, const std::string& reference, const std::string& hypothesis) {
  EditCounts counts{.reference_length = std::ssize(reference)};
  std::string said, heard;
  for (const AlignedPair& pair : align_texts(reference, hypothesis, ErrorUnit::character)) {
    counts += {pair.edit() == Edit::substitution, pair.edit() == Edit::deletion, pair.edit() == Edit::insertion};
    said += pair.reference;
    heard += pair.hypothesis;
  }
  EXPECT_EQ(counts, expected);
  EXPECT_TRUE(said == reference && heard == hypothesis);
}

TEST(EditTable, CountsAndAlignmentsAreThoseOfTheWholeTable) {
  Random random(RandomKey(3));
  for (int trial = 0; trial < 120; ++trial) {
    const int64_t kinds = 1 + random.below(trial % 2 == 0 ? 3 : 26);
    const std::string reference = letters(random, random.below(trial % 10 == 0 ? 700 : 260), kinds);
    const std::string hypothesis =
        trial % 7 == 0 ? letters(random, random.below(400), kinds) : misheard(random, reference, kinds);
    const EditCounts expected = by_whole_table(reference, hypothesis);
    ASSERT_EQ(count_errors(reference, hypothesis).characters, expected) << reference << " / " << hypothesis;
    expect_alignment_with(expected, reference, hypothesis);
  }
}

TEST(EditTable, APathFarFromTheDiagonalIsFound) {
  Random random(RandomKey(4));
  const std::string shared = letters(random, 20'000, 26);
  const std::string reference = letters(random, 3'000, 5, 'A') + shared,
                    hypothesis = shared + letters(random, 3'000, 5, 'N');
  const EditCounts expected{.deletions = 3'000, .insertions = 3'000, .reference_length = 23'000};
  EXPECT_EQ(count_errors(reference, hypothesis).characters, expected);
  expect_alignment_with(expected, reference, hypothesis);
}

std::string unchanged(std::string_view text) { return std::string(text); }

// Appends words and choices to `marked`, and returns every way to read them.
std::vector<std::string> add_choices(Random& random, int depth, std::string& marked) {
  std::vector<std::string> readings{""};
  for (int64_t left = random.below(depth == 0 ? 6 : 3); left > 0; --left) {
    std::vector<std::string> endings, longer;
    if (depth == 2 || random.below(3) > 0) {
      endings = {letters(random, 1, 3) + ' '};
      marked += endings[0];
    } else {
      for (const char* mark : {"{ ", "/ "}) {
        marked += mark;
        for (const std::string& ending : add_choices(random, depth + 1, marked)) endings.push_back(ending);
        if (marked.ends_with(mark)) marked += "@ ";
      }
      marked += "} ";
    }
    for (const std::string& reading : readings) {
      for (const std::string& ending : endings) longer.push_back(reading + ending);
    }
    readings = longer;
  }
  return readings;
}

TEST(Alternatives, TheBestOfAllReadingsIsChosen) {
  Random random(RandomKey(5));
  for (int trial = 0; trial < 200; ++trial) {
    std::string marked, heard;
    const std::vector<std::string> readings = add_choices(random, 0, marked);
    for (const char letter : letters(random, random.below(6), 3)) heard += {letter, ' '};
    const std::string chosen = best_reading(trim(marked), trim(heard), unchanged).value();
    EXPECT_TRUE(std::any_of(readings.begin(), readings.end(), [&](const std::string& r) { return trim(r) == chosen; }));
    for (const std::string& reading : readings)
      ASSERT_FALSE(is_better(count_errors(reading, heard).words, count_errors(chosen, heard).words)) << marked << heard;
  }
}

TEST(Alternatives, MarksCountOnlyBetweenBracesThatPairUp) {
  EXPECT_EQ(best_reading("a / { b / c } @", "C", ascii_upper), "A / C @");
  EXPECT_FALSE(best_reading("{ a / b", "a", unchanged));
  EXPECT_FALSE(best_reading("a } { b", "a", unchanged));
}

}  // namespace
}  // namespace ds::edit_table_test
