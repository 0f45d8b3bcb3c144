#include "data/batching/screening.h"
#include "tests/data/helpers.h"

namespace ds::data::corpus_test {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> ids(const Corpus& corpus) {
  std::vector<std::string> all;
  for (const Utterance& utterance : corpus) all.emplace_back(utterance.id);
  return all;
}

std::vector<std::string> skips(const Corpus& corpus) {
  std::vector<std::string> all;
  for (const Skipped& skipped : corpus.skipped()) all.push_back(skipped.message());
  return all;
}

class CorpusTest : public WithFiles {
 protected:
  CorpusTest() { write_clip("a.wav", 1600); }
};

TEST_F(CorpusTest, F2AllBadRowsAreFoundInOnePassAndKeepTheirText) {
  folder_.write("empty.wav", "");
  folder_.write("header.wav", wav_bytes({}));
  folder_.write("words.wav", "These words are not a recording.");
  write_clip("b.wav", 800);
  const Corpus corpus = read(
      "audio,text\nempty.wav,ONE\na.wav,A\nheader.wav,TWO\nwords.wav,THREE\nb.wav,\nabsent.wav, FOUR  MORE\n"
      "latin.wav,caf\xE9\n,SIX\n");
  EXPECT_THAT(ids(corpus), ElementsAre("a", "b"));
  EXPECT_THAT(corpus.durations(), ElementsAre(0.1, 0.05));
  EXPECT_DOUBLE_EQ(corpus.seconds(), 0.15);
  ASSERT_THAT(skips(corpus),
              ElementsAre(Mentions("\"empty\"", "rows.csv line 2", "is empty"), Mentions("line 4", "no samples"),
                          Mentions("line 5", "not audio"), Mentions("line 7", "absent.wav does not exist"),
                          Mentions("line 8", "UTF-8"), Mentions("\"line-9\"", "no audio")));
  EXPECT_EQ(corpus.skipped()[3].utterance.text, "FOUR MORE");
  EXPECT_EQ(corpus.skipped()[3].utterance.position, 5);
  EXPECT_EQ(corpus[1].position, 4);
  EXPECT_THAT(warnings_, IsEmpty());
}

TEST_F(CorpusTest, F5ConversionsAreReportedOnce) {
  folder_.write("low.wav", wav_bytes(hiss(800, 1), {.sample_rate = 8000}));
  folder_.write("high.wav", wav_bytes(hiss(2 * 4410, 1), {.sample_rate = 44100, .channels = 2}));
  EXPECT_THAT(read("audio,text\na.wav,A\nlow.wav,A\nhigh.wav,A\n").durations(), ElementsAre(0.1, 0.1, 0.1));
  EXPECT_THAT(warnings_, ElementsAre(Mentions("resampled to 16000", "2 rows", "line 3", "8000 Hz"),
                                     Mentions("averaged", "1 row,", "line 4")));
}

TEST_F(CorpusTest, AWrongDurationIsReportedAndNotUsed) {
  EXPECT_THAT(read("id;audio;text;duration\nx;a.wav;A;0,1\ny;a.wav;A;7,5\n").durations(), ElementsAre(0.1, 0.1));
  EXPECT_THAT(warnings_, ElementsAre(Mentions("duration", "1 row,", "line 3", "7.5")));
}

TEST_F(CorpusTest, TranscriptsMayLieInFiles) {
  folder_.write("a.txt", "cafe\u0301\r\nnoir\r\n");
  const Corpus corpus = read("a.wav,a.txt\nb.wav,b.txt\n");
  EXPECT_THAT(corpus.texts(), ElementsAre("caf\u00E9 noir"));
  EXPECT_THAT(skips(corpus), ElementsAre(Mentions("line 2", "b.txt does not exist")));
}

TEST_F(CorpusTest, EachManifestsPathsStartBesideItOrInTheWorkingDirectory) {
  write_clip("lists/a.wav", 160);
  write_clip("lists/deep/c.wav", 480);
  write_clip("b.wav", 320);
  folder_.write("lists/one.csv", "audio,text\na.wav,A\n");
  folder_.write("lists/here.csv", "audio,text\nb.wav,B\n");
  folder_.write("lists/two.csv", "audio,text\ndeep\\c.wav,C\n");
  const fs::path before = fs::current_path();
  fs::current_path(folder_.path());
  const Corpus corpus = Corpus::read({"lists/one.csv", "lists/here.csv", "lists/two.csv"}, 16000, 1, warn());
  fs::current_path(before);
  ASSERT_THAT(corpus.durations(), ElementsAre(0.01, 0.02, 0.03));
  EXPECT_EQ(corpus[2].where(), "\"c\" (lists/two.csv line 2)");
  EXPECT_EQ(corpus[2].position, 2);
}

TEST_F(CorpusTest, IdsAreUnique) {
  write_clip("x/1.wav", 10);
  write_clip("y/1.wav", 10);
  EXPECT_THAT(ids(read("audio,text,id\nx/1.wav,A\ny/1.wav,A\na.wav,A\na.wav,A,p/q\na.wav,A\na.wav,A,a#2\n")),
              ElementsAre("x/1", "y/1", "a", "p/q", "a#2", "a#2#2"));
  EXPECT_THAT(warnings_, ElementsAre(Mentions("repeated", "line 6")));
}

TEST_F(CorpusTest, AManifestWithNoRowsIsAnError) {
  EXPECT_THAT(error_of([&] { read("audio,text\n"); }), Mentions("rows.csv", "no rows"));
}

TEST_F(CorpusTest, ManyRowsKeepTheirOrder) {
  std::string manifest = "id,audio,text\n";
  for (int i = 0; i < 4200; ++i) manifest += fmt::format("u{},a.wav,A\n", i);
  const Corpus corpus = read(manifest);
  ASSERT_EQ(corpus.size(), 4200);
  for (int i = 0; i < 4200; ++i) ASSERT_EQ(corpus[i].id, fmt::format("u{}", i));
}

TEST_F(CorpusTest, TheFingerprintFollowsContentAndNotPlace) {
  const uint64_t original = read("audio,text\na.wav,B\n").fingerprint();
  write_clip("moved/a.wav", 1600);
  EXPECT_EQ(read("text,audio\nB,moved/a.wav\n").fingerprint(), original);
  EXPECT_NE(read("audio,text\na.wav,C\n").fingerprint(), original);
  EXPECT_NE(read("audio,text,id\na.wav,,aB\n").fingerprint(), original);
  write_clip("a.wav", 1601);
  EXPECT_NE(read("audio,text\na.wav,B\n").fingerprint(), original);
}

TEST_F(CorpusTest, F7UnknownCharactersAreListedAndTheirRowsSkipped) {
  Corpus corpus = read("id,audio,text\nx,a.wav,A 7\ny,absent.wav,A\nz,a.wav,A A\nw,a.wav,7é7\n");
  const Labels labels({"_", "A", " "}, 0);
  skip_untrainable(corpus, FeatureExtractor({}), labels, [](int, std::span<const int>) { return ""; });
  EXPECT_THAT(ids(corpus), ElementsAre("z"));
  ASSERT_THAT(skips(corpus), ElementsAre(Mentions("line 2", "'7' (U+0037)"), Mentions("line 3"),
                                         Mentions("line 5", "'7' (U+0037), 'é' (U+00E9)")));
  EXPECT_EQ(corpus.skipped()[0].utterance.text, "A 7");

  const std::vector<UnknownCharacter> unknown = unknown_characters(corpus, labels);
  ASSERT_EQ(unknown.size(), 2);
  EXPECT_THAT(unknown[0].message(), Mentions("U+0037", "3 times", "line 2"));
  EXPECT_THAT(unknown[1].message(), Mentions("U+00E9", "1 time,", "line 5"));
}

TEST_F(CorpusTest, F1ClipsThatDoNotFitAreSkippedWithTheModelsReason) {
  write_clip("b.wav", 1599);
  Corpus corpus = read("audio,text\na.wav,AA\nb.wav,AA\n");
  skip_untrainable(corpus, FeatureExtractor({}), Labels({"_", "A"}, 0), [](int frames, std::span<const int> target) {
    return frames >= 11 ? "" : fmt::format("{} frames for {} labels", frames, target.size());
  });
  EXPECT_THAT(ids(corpus), ElementsAre("a"));
  EXPECT_THAT(skips(corpus), ElementsAre(Mentions("line 3", "10 frames for 2 labels")));
}

}  // namespace
}  // namespace ds::data::corpus_test
