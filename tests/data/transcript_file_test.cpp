#include "data/transcripts/transcript_file.h"

#include <gtest/gtest.h>

#include "common/error.h"

namespace ds::test::transcript_file_test {
namespace {

// "id|speaker|text;" for each.
std::string parsed(const std::string& path, std::string_view text) {
  std::string all;
  for (const data::TranscriptLine& t : data::parse_transcripts(path, text).transcripts)
    all += t.id + '|' + t.speaker + '|' + t.text + ';';
  return all;
}

TEST(TranscriptFile, TrnIsToldFromIdAndTextByItsContent) {
  EXPECT_EQ(parsed("ref", ";; by hand\r\na (b)  c (ann-1_x)\r\n\r\n(bo_2)\nd(4k0c)"),
            "ann-1_x|ann|a (b) c;bo_2|bo|;4k0c||d;");
  EXPECT_EQ(parsed("ref", "u1 yes (laughs)\nu2 no (coughs)\n"), "u1||yes (laughs);u2||no (coughs);");
  EXPECT_EQ(parsed("ref", "u1 in (1999)\nu2 no\n"), "u1||in (1999);u2||no;");
  EXPECT_EQ(parsed("ref.TRN", "yes (first)\n"), "first||yes;");
  EXPECT_EQ(parsed("ref.trn", "u1 yes\n"), "u1||yes;");
}

TEST(TranscriptFile, ALostOrRepeatedIdIsRefused) {
  EXPECT_THROW(parsed("ref.trn", "a (s-1)\nb\n"), Error);
  EXPECT_THROW(parsed("ref", "a (s-1)\nb (s-1)\n"), Error);
}

TEST(TranscriptFile, WrittenIdsStartWithTheSpeakerAndStayDistinct) {
  EXPECT_EQ(data::as_trn({{"ann-1", "a b", "ann"}, {"bo_2", "", "bo"}}), "a b (ann-1)\n(bo_2)\n");
  EXPECT_EQ(data::as_trn({{"a-1", "x", "a"}, {"1", "y", "a"}, {"take (2)", "z", "Li-Na"}, {"take%20(2)", "w"}}),
            "x (a-a-1)\ny (a-1)\nz (Li%2DNa-take%20%282%29)\nw (all-take%2520%282%29)\n");
}

}  // namespace
}  // namespace ds::test::transcript_file_test
