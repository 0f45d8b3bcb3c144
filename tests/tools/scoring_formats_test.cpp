// The files that dsengine-eval --ref --hyp scores, and how it pairs their texts.
#include <fmt/format.h>

#include <sstream>

#include "common/random.h"
#include "tests/support/sclite.h"
#include "tests/tools/support/program_test.h"

namespace ds::test::scoring_formats_test {
namespace {

struct File {
  std::string name, text;
};

class ScoringFormats : public ::testing::Test {
 protected:
  Finished eval(const File& reference, const File& hypothesis, const Words& options = {}) const {
    return run(Words{built("bin/dsengine-eval"), "--json", "--bootstrap", "0", "--ref",
                     dir.write("ref/" + reference.name, reference.text), "--hyp",
                     dir.write("hyp/" + hypothesis.name, hypothesis.text)} +
               options);
  }
  // "errors/words", or the refusal.
  std::string score(const File& reference, const File& hypothesis, const Words& options = {}) const {
    const Finished finished = eval(reference, hypothesis, options);
    if (finished.status != 0) return finished.err;
    const Json words = Json::parse(finished.out)["words"];
    return words["errors"].dump() + '/' + words["reference"].dump();
  }

  TempDir dir;
};

TEST_F(ScoringFormats, EveryFormatWithIdsGivesTheSameScoreOnEitherSide) {
  const std::vector<File> forms = {
      {"text", "b7 we sail, now\nc8 go\n"},
      {"text", "ID Text\nC8 go\nB7 we sail, now\n"},
      {"a.txt", "b7\tSpeaker 0: we\nb7\tChannel 1, speaker 12: sail, now\nc8\tgo\n"},
      {"a.trn", "go (C8)\nwe sail, now (b7)\n"},
      {"a.csv", "id,text\nb7,\"we sail,\nnow\"\nid,text\nc8,go\n"},
      {"a.csv", "b7,\"we sail, now\"\nc8,go\n"},
      {"a.csv", "clip_id,text\nc8,go\nb7,\"we sail, now\"\n"},
      {"piped", "Transcript\n\nSentence;Speaker;Utt ID;\nwe sail, now;x;b7;\n;;;\ngo;y;c8;\n"},
      {"a.tsv", "path\tsentence\tvotes\nclips/b7.mp3\twe sail, now\t2\nclips/c8.mp3\tgo\t1\n"},
      {"a.csv", "normalized_text,file_path\ngo,c8.wav\n\"we sail, now\",b7.wav\n"},
      {"piped", "segment_id\ttext\nb7\twe sail, now\nc8\tgo\n"},
      {"piped", "\"b7\"\t\"we sail, now\"\n\"c8\"\t\"go\"\n"},
      {"a.tsv", "b7\twe sail, now\nc8\tgo\n"},
      {"piped", ";; a note\nb7 A x 2.5 3 <o,f0> sail, now\nb7 A x 0 2.5 we\nc8 1 y 0 1.0 go\n"},
      {"piped", "b7 1 0.1 0.2 we 0.9\nb7 1 0.6 0.2 now 0.9\nb7 1 0.3 0.2 sail, 0.9\nc8 1 0 1 go 1\n"},
  };
  const File other{"other", "c8 go on\nb7 we sale now\n"};
  for (const File& form : forms) {
    EXPECT_EQ(score(form, other), "2/4") << form.text;
    EXPECT_EQ(score(other, form), "2/5") << form.text;
    EXPECT_EQ(score(form, form), "0/4") << form.text;
  }
}

TEST_F(ScoringFormats, PlainLinesKeepTheirFirstWordsAndTheirBlanks) {
  EXPECT_EQ(score({"r", "the sun\n\nthe moon set\nstop\n\n"}, {"h", "the sun\num\nthe noon set\n\n"}), "3/6");
  EXPECT_EQ(score({"r", "red sky\nblue sea\n"}, {"h", "bed sky\nblue sea\n"}), "1/4");
  EXPECT_EQ(score({"r", "yes\nno\n"}, {"h", "yes\nno way\n"}), "1/2");
  EXPECT_EQ(score({"r", "1 2 3 4 5\n1 3 3 7 9\n"}, {"h", "1 2 3 4 5\n1 3 3 7 0\n"}), "1/10");
  EXPECT_THAT(score({"r", "the sun\nthe moon\n"}, {"h", "the sun\n"}), Mentions("2 utterances", "blank line"));
  EXPECT_EQ(score({"r", "the sun\nthe moon\n"}, {"h", "the sun a moon\n"}, {"--ref-format", "whole"}), "1/4");
}

TEST_F(ScoringFormats, FirstWordsThatMayBeIdsAreRefusedUntilAnOptionOrTheOtherFileTells) {
  const File said{"r", "mark my words\nbill me later\n"}, heard{"h", "mark my word\nbill me later\n"};
  EXPECT_THAT(score(said, heard), Mentions("\"mark\"", "--ref-format kaldi", "--ref-format lines"));
  EXPECT_EQ(score(said, heard, {"--ref-format", "lines"}), "1/6");
  EXPECT_EQ(score(said, heard, {"--hyp-format", "kaldi"}), "1/4");
  EXPECT_EQ(score(said, {"h", "mark\tmy word\nbill\tme later\n"}), "1/4");
  EXPECT_EQ(score(said, {"h", "bill me later\nmark my word\n"}), "1/4");
  const File with_ids{"r", "u1 mark my words\nu2 bill me later\n"};
  EXPECT_THAT(score(with_ids, heard), Mentions("--hyp-format lines"));
  EXPECT_EQ(score(with_ids, heard, {"--hyp-format", "lines"}), "1/6");
}

TEST_F(ScoringFormats, OtherDoubtsNameTheLineAndTheRemedy) {
  const File heard{"h", "u1 a\nu2 b\n"};
  const std::vector<std::pair<File, std::string>> refusals = {
      {{"r", "u1,a\nu2,b\n"}, "--ref-format csv"},
      {{"r", "u1\tann\ta\nu2\tbo\tb\n"}, "no header"},
      {{"r", "u1 1 ann 0 2 a\nu2 1 bo 0 3 b\n"}, "--ref-format stm"},
      {{"r", "u1 1 ann 0.5 2 a\nu2 1 bo 0.5 b\n"}, "r line 2"},
      {{"r", "a (u1)\nb (u2)\nc\n"}, "r line 3"},
      {{"r", "a (one)\nb (two)\n"}, "--ref-format trn"},
      {{"r", "{\"id\":\"u1\",\"text\":\"a\"}\n"}, "JSON"},
      {{"r.srt", "1\n00:00:00,000 --> 00:00:01,000\na\n"}, "subtitles"},
      {{"r", "clip_id\twords\nu1\ta\nu2\tb\n"}, "--ref-column"},
      {{"r.ctm", "u1 1 * * <ALT_BEGIN>\n"}, "alternatives in a CTM"},
      {{"r.csv", "clip,words\nu1,a\nu2,b\n"}, "--ref-column"},
      {{"r.csv", "id,text,sentence\nu1,a,a\n"}, "--ref-column"},
      {{"r.csv", "id,text\nu1,a\nu2,b, c\n"}, "line 3: the row has 3 fields"},
      {{"r.csv", "id,text\nu1,\"a\nu2,b\"\n"}, "line 2: a field opens with a quote"},
      {{"r.ctm", "u1 1 0.1 0.2 new york\n"}, "r.ctm line 1"},
  };
  for (const auto& [file, remedy] : refusals) EXPECT_THAT(eval(file, heard), EndedWith(1, remedy)) << file.text;
}

TEST_F(ScoringFormats, OneTableMayHoldBothSides) {
  const File usual{"t.csv", "text,prediction\nup we go,up he go\n"}, own{"t.csv", "gold,mine\nup we go,up he go\n"};
  EXPECT_EQ(score(usual, usual), "1/3");
  EXPECT_EQ(score(own, own, {"--ref-column", "gold", "--hyp-column", "Mine"}), "1/3");
}

TEST_F(ScoringFormats, IdsMatchInAnyCaseOrAsFileNamesButNeverByGuess) {
  EXPECT_EQ(score({"r", "Été1 a\n"}, {"h", "éTÉ1 a\n"}), "0/1");
  const File twins{"r", "xY1 a\nXy1 b\n"}, paths{"r.csv", "audio,text\nw/a/take 1.wav,a\nw/b/take 1.wav,b\n"};
  EXPECT_EQ(score(twins, {"h", "Xy1 b\nxY1 a\n"}), "0/2");
  EXPECT_THAT(score(twins, {"h", "xy1 a\n"}), Mentions("\"xy1\" is not in"));
  EXPECT_THAT(score({"r", "u1 a\n"}, {"h", "u1 a\nU1 a\n"}), Mentions("h line 2", "same id"));
  EXPECT_EQ(score(paths, {"h", "b/take_1\tb\na/take_1\ta\n"}), "0/2");
  EXPECT_THAT(score(paths, {"h", "take_1\ta\n"}), Mentions("is not in"));
}

TEST_F(ScoringFormats, ChannelsAreScoredApartWhereBothSidesNameThem) {
  const File call{"r.stm", "c1 A ann 0 4 so how are you\nc1 B bo 1 2 hi\nc1 A ann 5 6 good\n"};
  const std::string turns = "c1\tChannel 0: so how\nc1\tChannel 1: hi\nc1\tChannel 0: are you good\n";
  EXPECT_EQ(score(call, {"h", turns}), "0/6");
  EXPECT_EQ(score(call, {"h", turns}, {"--merge-channels"}), "2/6");
  EXPECT_EQ(score(call, {"h", "Channel 1: hi\nChannel 0: so how are you good\n"}), "0/6");
  EXPECT_EQ(score(call, {"h", "so how are you hi good\n"}), "0/6");
  EXPECT_EQ(score({"r.stm", "c1 0 ann 0 4 so how are you good\nc1 1 bo 1 2 hi\n"}, {"h", turns}), "0/6");
  EXPECT_THAT(score({"r.stm", "c1 1 ann 0 4 so\n"}, {"h", turns}), Mentions("h line 2", "--merge-channels"));
  EXPECT_THAT(eval(call, {"h.ctm", "c1 1 0 1 so\n"}), EndedWith(0, "r.stm line 2", "deleted", "--merge-channels"));
}

TEST_F(ScoringFormats, IgnoredSegmentsNeedAHypothesisWithTimes) {
  const File talk{"r.stm", "t1 1 ann 0 2 a b\nt1 1 gap 2 4 ignore_time_segment_in_scoring\nt1 1 ann 4 6 c\n"};
  const File words{"h.ctm", "t1 1 0 1 a\nt1 1 1 1 b\nt1 1 2 1 la\nt1 1 4 1 c\n"};
  EXPECT_EQ(score(talk, words), "0/3");
  EXPECT_EQ(score(talk, words, {"--merge-channels"}), "0/3");
  EXPECT_EQ(score(talk, words, {"--score-ignored-segments"}), "1/3");
  EXPECT_EQ(score(talk, {"h.stm", "t1 1 x 0 2 a\nt1 1 x 2 4 la\nt1 1 x 4 6 b c\n"}), "2/3");
  EXPECT_EQ(score(talk, {"h.stm", "t1 1 x 0 1 a\nt1 1 x 1 2 b\nt1 1 x 2.5 3 la\nt1 1 x 4 5 c\n"}), "0/3");
  EXPECT_THAT(score(talk, {"h", "t1 a b la c\n"}), Mentions("r.stm line 2", "CTM", "--score-ignored-segments"));
  EXPECT_EQ(score(talk, {"h", "t1 a b la c\n"}, {"--score-ignored-segments"}), "1/3");
}

TEST_F(ScoringFormats, AlternativesFollowTheTextRules) {
  EXPECT_EQ(score({"r.trn", "{ Um, / @ } { I'm / I am } here. (s-1)\n"}, {"h.trn", "i am hear (s-1)\n"},
                  {"--text-case", "lower", "--remove-punctuation"}),
            "1/3");
}

// No word is said twice, so that sclite's weights lead to the same alignments.
TEST_F(ScoringFormats, StmAgainstCtmCountsAsScliteDoes) {
  DS_REQUIRE_SCLITE();
  Random random(RandomKey(6));
  std::string stm, ctm;
  int word = 0;
  for (const char* track : {"one A", "one B", "two A"}) {
    double time = 1;
    for (int segment = 0; segment < 40; ++segment) {
      const double start = time + random.uniform(-0.7, 0.7);
      std::string text;
      for (int64_t left = 1 + random.below(3); left > 0; --left, time += 1) {
        text += random.below(8) == 0 ? fmt::format(" {{ v{0} / w{0} }}", ++word) : fmt::format(" w{}", ++word);
        if (const int64_t fate = random.below(8); fate > 0)
          ctm += fmt::format("{} {:.3f} {:.3f} {}{}\n", track, time, random.uniform(0, 1), fate == 1 ? 'x' : 'w', word);
      }
      stm += fmt::format("{} s{} {:.3f} {:.3f} <o>{}\n", track, segment % 3, start,
                         std::max(start, time + random.uniform(-1, 0.5)),
                         random.below(6) == 0 ? " IGNORE_TIME_SEGMENT_IN_SCORING" : text);
      time += 1;
    }
  }
  const Json ours = Json::parse(eval({"r.stm", stm}, {"h.ctm", ctm}).out);
  const std::string report =
      run({"sctk", "sclite", "-r", dir / "ref/r.stm", "stm", "-h", dir / "hyp/h.ctm", "ctm", "-o", "rsum", "stdout"})
          .out;
  std::string sums = report.substr(report.find("| Sum") + 5);
  std::erase(sums, '|');
  std::istringstream fields(sums);
  int64_t segments = 0, words = 0, correct = 0, substitutions = 0, deletions = 0, insertions = 0;
  fields >> segments >> words >> correct >> substitutions >> deletions >> insertions;
  EXPECT_EQ(ours["utterances"].size(), segments);
  EXPECT_EQ(ours["words"], (Json{{"reference", words},
                                 {"errors", substitutions + deletions + insertions},
                                 {"substitutions", substitutions},
                                 {"deletions", deletions},
                                 {"insertions", insertions}}));
  EXPECT_EQ(ours["speakers"].size(), 3);
}

}  // namespace
}  // namespace ds::test::scoring_formats_test
