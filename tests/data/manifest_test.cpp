#include "data/manifests/manifest.h"

#include "tests/data/helpers.h"

namespace ds::data::manifest_test {
namespace {

class Manifest : public WithFiles {
 protected:
  // Each row as "line|audio|text", or as "line: problem".
  std::vector<std::string> rows(std::string_view bytes) {
    std::vector<std::string> all;
    read_manifest(folder_.write("rows.csv", bytes), [&](const ManifestRow& row) {
      all.push_back(row.problem.empty() ? fmt::format("{}|{}|{}{}", row.line, row.audio, row.text, row.text_file)
                                        : fmt::format("{}: {}", row.line, row.problem));
    });
    return all;
  }
  std::string refusal(std::string_view bytes) {
    return error_of([&] { rows(bytes); });
  }
};

TEST_F(Manifest, F9DialectsGiveTheSameRow) {
  for (const char* bytes : {
           "audio,text\n\n\"set a, b/1.wav\",\"SAY \"\"HI\"\"\"\n",
           "\xEF\xBB\xBF\"Audio\",\"TEXT\"\r\n\r\n\"set a, b/1.wav\",SAY \"HI\"\r\n",
           "Recordings, March\ntext;notes;audio\nSAY \"HI\";;set a, b/1.wav\n;;\n",
           "sep=;\naudio;text;;\nset a, b/1.wav;SAY \"HI\";;",
           "id\taudio\ttext\n\t\t\n\tset a, b/1.wav\tSAY \"HI\"\nid\taudio\ttext\n",
           " audio , text , speaker\n \n \"set a, b/1.wav\" , SAY \"HI\" \n",
       }) {
    EXPECT_THAT(rows(bytes), ElementsAre("3|set a, b/1.wav|SAY \"HI\"")) << bytes;
  }
}

TEST_F(Manifest, ThePeersFormHasNoHeader) {
  EXPECT_THAT(rows("wav/1.wav,txt/1.txt\r\n2.wav,2.txt\r\n3.wav,\r\n"),
              ElementsAre("1|wav/1.wav|txt/1.txt", "2|2.wav|2.txt", "3: the row names no transcript file"));
}

TEST_F(Manifest, ATitleIsPassedOverButABadFirstRowIsNot) {
  EXPECT_THAT(rows("Recordings, March\n1.wav\n2.wav,2.txt\n"), ElementsAre(Mentions("2: ", "only 1"), "3|2.wav|2.txt"));
}

TEST_F(Manifest, QuotesThatDoNotEncloseAFieldAreText) {
  EXPECT_THAT(rows("audio\ttext\n1.wav\t\"Go,\" she said\n"), ElementsAre("2|1.wav|\"Go,\" she said"));
}

TEST_F(Manifest, AQuotedLineBreakKeepsLaterLineNumbersRight) {
  EXPECT_THAT(rows("audio,text\n1.wav,\"A\nB, C\"\n2.wav,\n"), ElementsAre("2|1.wav|A\nB, C", "4|2.wav|"));
}

TEST_F(Manifest, F9MalformedRowsGiveTheirLineAndSpoilNoOthers) {
  EXPECT_THAT(rows("audio,text\n1.wav,\"OPEN\n2.wav,FINE\n3.wav,SHUT\"\n4.wav,YES, NO\n5.wav\n,LOST\n"),
              ElementsAre(Mentions("2: ", "never closed"), "3|2.wav|FINE", "4|3.wav|SHUT\"",
                          Mentions("5: ", "3 fields instead of 2"), Mentions("6: ", "only 1 of 2"),
                          Mentions("7: ", "no audio")));
}

TEST_F(Manifest, AFileThatIsNoManifestIsRefusedWithTheCause) {
  EXPECT_THAT(refusal("\n"), Mentions("rows.csv", "empty"));
  EXPECT_THAT(refusal("audio,speaker\n1.wav,a\n"), Mentions("rows.csv line 1", "no column named \"text\""));
  EXPECT_THAT(refusal("audio,text,Text\n"), Mentions("two columns", "Text"));
  EXPECT_THAT(refusal("1.wav,HELLO THERE,anna\n"), Mentions("no header", "audio,text"));
  EXPECT_THAT(refusal(R"({"samples": []})"), Mentions("JSON"));
}

TEST_F(Manifest, AnyTextSurvivesQuoting) {
  Random random(RandomKey(1));
  std::string bytes = "audio,text\n";
  std::vector<std::string> expected;
  for (int row = 0, line = 2; row < 300; ++row, ++line) {
    std::string text = "<", quoted = "<";
    for (int64_t count = random.below(8); count > 0; --count) {
      text += "a\",;\t\n |"[random.below(8)];
      quoted.append(text.back() == '"' ? 2 : 1, text.back());
    }
    bytes += fmt::format("{}.wav,\"{}>\"\n", row, quoted);
    expected.push_back(fmt::format("{}|{}.wav|{}>", line, row, text));
    line += static_cast<int>(std::count(text.begin(), text.end(), '\n'));
  }
  EXPECT_EQ(rows(bytes), expected);
}

}  // namespace
}  // namespace ds::data::manifest_test
