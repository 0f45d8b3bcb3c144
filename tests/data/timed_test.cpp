// Subtitles, TextGrids and ELAN files, as manifests and as turns.
#include "data/diarization/conversation_manifest.h"
#include "data/timed/spoken_text.h"
#include "data/timed/timed_text.h"
#include "tests/data/helpers.h"

namespace ds::data::timed_test {
namespace {

using Lines = std::vector<std::string>;

struct Written {
  double start, end;
  std::string text;
};
struct WrittenTier {
  std::string name;
  std::vector<Written> intervals;
};

// A cue's times are on line 3 × its number.
std::string vtt(const std::vector<Written>& cues) {
  std::string text = "WEBVTT\n";
  for (const Written& cue : cues)
    text += fmt::format("\n00:{:06.3f} --> 00:{:06.3f}\n{}\n", cue.start, cue.end, cue.text);
  return text;
}

std::string short_textgrid(const std::vector<WrittenTier>& tiers) {
  std::string text =
      fmt::format("File type = \"ooTextFile\"\nObject class = \"TextGrid\"\n\n0\n9\n<exists>\n{}\n", tiers.size());
  for (const WrittenTier& tier : tiers) {
    text += fmt::format("\"IntervalTier\"\n\"{}\"\n0\n9\n{}\n", tier.name, tier.intervals.size());
    for (const Written& cue : tier.intervals) text += fmt::format("{}\n{}\n\"{}\"\n", cue.start, cue.end, cue.text);
  }
  return text;
}

// The slot tN is at N seconds.
std::string elan(const std::string& tiers, const std::string& header = "") {
  std::string text = "<?xml version=\"1.0\"?>\n<ANNOTATION_DOCUMENT><HEADER>" + header + "</HEADER><TIME_ORDER>";
  for (int i = 0; i < 5; ++i) text += fmt::format(R"(<TIME_SLOT TIME_SLOT_ID="t{0}" TIME_VALUE="{0}000"/>)", i);
  return text + "<TIME_SLOT TIME_SLOT_ID=\"t9\"/></TIME_ORDER>\n" + tiers + "</ANNOTATION_DOCUMENT>";
}
std::string tier(std::string_view attributes, const std::string& annotations) {
  return fmt::format("<TIER {}>{}</TIER>\n", attributes, annotations);
}
std::string aligned(std::string_view id, int start, int end, std::string_view text) {
  return fmt::format(
      R"(<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="{}" TIME_SLOT_REF1="t{}" TIME_SLOT_REF2="t{}">)"
      "<ANNOTATION_VALUE>{}</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION>",
      id, start, end, text);
}
std::string referring(std::string_view id, std::string_view to, std::string_view text) {
  return fmt::format(R"(<ANNOTATION><REF_ANNOTATION ANNOTATION_ID="{}" ANNOTATION_REF="{}">)"
                     "<ANNOTATION_VALUE>{}</ANNOTATION_VALUE></REF_ANNOTATION></ANNOTATION>",
                     id, to, text);
}

Lines cues_in(std::string_view text) {
  Lines shown;
  for (const Cue& cue : parse_timed_text("f", text).cues) {
    shown.push_back(cue.problem.empty() ? fmt::format("{:g}-{:g} {}|{}", cue.start, cue.end, cue.speaker, cue.text)
                                        : fmt::format("line {}: {}", cue.line, cue.problem));
  }
  return shown;
}

std::string refusal_of(const std::string& text) {
  return error_of([&] { parse_timed_text("f", text); });
}

TEST(SpokenText, SoundsAndSongAreLeftOut) {
  EXPECT_EQ(spoken_text("[door slams] Who's there?\n(WHISPERING) Me (laughs) again. (Applause)"),
            "Who's there? Me again.");
  EXPECT_EQ(spoken_text("- Yes *sighs* <noise>\n- No ♪ la la\nla ♪ >> Well"), "Yes No Well");
  for (const char* nothing : {"[Music]", "♪♪", "♪ Happy birthday", "...", "sil", "<p:>", "- (birds)", "（拍手）"})
    EXPECT_EQ(spoken_text(nothing), "") << nothing;
  for (const char* speech : {"We (that is, Ann and I) left", "-5 is <unk> 2 * 3 * 4", "a [ b", "1984"})
    EXPECT_EQ(spoken_text(speech), speech);
}

TEST(Captions, VoiceTagsAndLabelsAreSpeakers) {
  EXPECT_THAT(cues_in(vtt({{0, 1, "<v.loud Ann Lee>Q&amp;A</v>"},
                           {1, 2, "[Speaker 1] Note: <i>this</i>"},
                           {2, 3, "BEN: Hello\nthere"},
                           {3, 4, "<v Ann>Yes\n<v Ben>No"},
                           {4, 5, "- BEN: Yes\n- No"},
                           {5, 6, "Remember: no"}})),
              ElementsAre("0-1 Ann Lee|Q&A", "1-2 Speaker 1|Note: this", "2-3 BEN|Hello there", "3-4 |Yes No",
                          "4-5 |Yes No", "5-6 |Remember: no"));
  EXPECT_THAT(cues_in(vtt({{0, 1, "Ann Lee: hi"}, {1, 2, "Ben: so: yes"}})),
              ElementsAre("0-1 Ann Lee|hi", "1-2 Ben|so: yes"));
}

TEST(Captions, RollingLinesAreSpokenOnce) {
  EXPECT_THAT(cues_in(vtt({{0, 1, "so it"}, {1, 1.01, "so it"}, {1.01, 2, "so it\nrolls"}, {2, 3, "rolls\nrolls"}})),
              ElementsAre("0-1 |so it", "1.01-2 |rolls", "2-3 |rolls"));
  EXPECT_THAT(cues_in(vtt({{0, 1, "No."}, {1, 2, "No."}, {2, 3, "No."}})), testing::SizeIs(3));
  EXPECT_THAT(cues_in(vtt({{0, 2, "a"}, {1, 3, "b"}, {2, 4, "c"}, {3, 5, "d"}, {4, 6, "e"}})),
              ElementsAre("0-1 |a", "1-2 |b", "2-3 |c", "3-4 |d", "4-6 |e"));
}

TEST(Captions, AWrongTimeCostsOnlyItsCue) {
  EXPECT_THAT(
      cues_in(vtt({{0, 1, "a"}, {1, 50, "b"}, {2, 3, "c"}, {5, 4, "d"}, {6, 6, "e"}, {7, 8.03, "f"}, {8, 9, "g"}})),
      ElementsAre("0-1 |a", Mentions("line 6", "overlaps that of line 9"), "2-3 |c", Mentions("line 12", "backward"),
                  Mentions("line 15", "no time"), "7-8.03 |f", "8-9 |g"));
  EXPECT_THAT(cues_in("1\n00:00:00,000 --> 00:00:01,000\na\n\n2\n00:00:01,000 -> 00:00:02,000\nb\n\n"
                      "3\n00:00:02,000 --> 00:00:73,000\nc\n\n4\n00:00:03,5 --> 00:00:04\nd"),
              ElementsAre("0-1 |a", Mentions("line 6", "times"), Mentions("line 10", "times"), "3.5-4 |d"));
  EXPECT_THAT(parse_timed_text("f", vtt({{2, 3, "b"}, {0, 1, "a"}})).notes,
              ElementsAre(Mentions("backward at line 6")));
}

TEST(Tiers, OnlyUtterancesAreSpeech) {
  const std::string grid = short_textgrid({{"Ann - phones", {{0, 0.5, "AH"}}},
                                           {"Ann - words", {{0.1, 1, "uno"}, {1, 1.9, "dos"}}},
                                           {"tier 3", {{0.1, 1, "uno"}, {1, 1.9, "dos"}, {4.1, 5, "tres"}}},
                                           {"Ann", {{0, 2, "Uno \"\"dos\"\"."}, {2, 4, ""}, {4, 6, "Tres y"}}},
                                           {"English", {{0, 2, "One two"}, {4, 6, "Three and"}}},
                                           {"Ben", {{1, 1.5, "mm"}, {4.5, 5, "yes"}}},
                                           {"comments", {{7, 8, "a dog"}}}});
  EXPECT_THAT(cues_in(grid), ElementsAre("0-2 Ann|Uno \"dos\".", "1-1.5 Ben|mm", "4-6 Ann|Tres y", "4.5-5 Ben|yes"));
  EXPECT_THAT(parse_timed_text("f", grid).notes,
              ElementsAre(Mentions("phones", "words", "tier 3", "English", "comments")));
  EXPECT_THAT(refusal_of(short_textgrid({{"phones", {{0, 1, "AH"}}}})), Mentions("no tier of speech", "phones"));
}

TEST(Tiers, WordsAloneAreJoinedAtPauses) {
  EXPECT_THAT(
      cues_in(short_textgrid({{"words", {{0, 1, "a"}, {1, 1.1, "sp"}, {1.1, 2, "b"}, {2, 3, "sil"}, {3, 4, "c"}}},
                              {"phones", {{0, 1, "AH"}}}})),
      ElementsAre("0-2 |a b", "3-4 |c"));
}

TEST(TextGrid, DamageIsNamedByItsLine) {
  const std::string grid = short_textgrid({{"Ann", {{0, 1, "a"}, {1, 2, "b"}}}});
  EXPECT_THAT(refusal_of(grid.substr(0, grid.size() - 6)), Mentions("f line 17", "cut short"));
  EXPECT_THAT(refusal_of(grid + "2\n3\n\"c\""), Mentions("f line 19", "more follows"));
  EXPECT_THAT(refusal_of(short_textgrid({{"Ann", {{0, 1, "a \"b\""}}}})), Mentions("f line 15", "not doubled"));
  EXPECT_THAT(refusal_of(short_textgrid(std::vector<WrittenTier>(257))), Mentions("limit is 256"));
}

TEST(Elan, SpeechIsTheHighestTierThatHoldsIt) {
  EXPECT_THAT(cues_in(elan(tier(R"(TIER_ID="other" PARENT_REF="tx@A")", referring("c", "b", "one")) +
                           tier(R"(TIER_ID="ref@A")", aligned("a", 0, 2, "001")) +
                           tier(R"(TIER_ID="tx@A" PARENT_REF="ref@A")",
                                referring("b", "a", "x &amp;") + referring("d", "a", "y")) +
                           tier(R"(TIER_ID="B" PARTICIPANT="Ben")", aligned("e", 1, 3, "z") + aligned("f", 4, 9, "w")) +
                           tier(R"(TIER_ID="C" PARTICIPANT="Cy")", aligned("g", 1, 3, "z")) +
                           tier(R"(TIER_ID="hands" LINGUISTIC_TYPE_REF="g")", aligned("h", 3, 4, "wave")) +
                           R"(<LINGUISTIC_TYPE LINGUISTIC_TYPE_ID="g" CONTROLLED_VOCABULARY_REF="v"/>)")),
              ElementsAre("0-2 A|x & y", "1-3 Ben|z", "1-3 Cy|z", Mentions("line 6", "no time")));
}

TEST(Elan, LimitsHold) {
  EXPECT_THAT(refusal_of("<?xml version=\"1.0\"?>\n<!DOCTYPE a [<!ENTITY b \"c\">]><ANNOTATION_DOCUMENT/>"),
              Mentions("f line 2", "DOCTYPE"));
  std::string deep;
  for (int i = 0; i < 32; ++i) deep += "<a>";
  EXPECT_THAT(refusal_of(elan(deep)), Mentions("f line 3", "32 levels"));
  EXPECT_THAT(refusal_of(elan(std::string(size_t{64} << 20, ' '))), Mentions("64 MiB"));
  EXPECT_THAT(refusal_of(elan("<TIER>")), Mentions("f line 3", "malformed"));
  EXPECT_THAT(refusal_of("<?xml version=\"1.0\"?><tt/>"), Mentions("<tt>", "ELAN"));
  EXPECT_THAT(cues_in(elan(tier(R"(TIER_ID="A" PARENT_REF="A")", referring("a", "a", "round")))),
              ElementsAre(Mentions("no time")));
}

class TimedManifests : public WithFiles {
 protected:
  TimedManifests() { write_clip("set/talk.wav", 4 * 16000); }

  Corpus at(const std::filesystem::path& path) { return Corpus::read({folder_.path() / path}, 16000, 1, warn()); }
  Lines rows_at(const std::filesystem::path& path) {
    const Corpus corpus = at(path);
    Lines rows;
    for (const Utterance& row : corpus)
      rows.push_back(
          fmt::format("{}+{} {}|{}", row.segment ? row.segment->first : 0, row.samples, row.speaker, row.text));
    for (const Skipped& skipped : corpus.skipped()) rows.push_back(skipped.message());
    return rows;
  }
  std::vector<ConversationRow> conversations_at(std::string_view name) {
    return read_conversation_manifest(folder_ / name, nullptr, warn());
  }
};

TEST_F(TimedManifests, EachFormatAndTheirFolderGiveTheCuesOnce) {
  std::string utf16 = "\xFE\xFF";
  for (const char c : short_textgrid({{"Ann", {{0, 1, "a"}, {1, 2, ""}, {2, 4, "b"}}}})) utf16 += {'\0', c};
  folder_.write("set/talk.TextGrid", utf16);
  folder_.write("set/talk.en-US.vtt", vtt({{0, 1, "<v Ann>a"}, {2, 4, "<v Ann>b"}}));
  folder_.write("set/talk.wav.srt",
                "\xEF\xBB\xBF"
                "1\r\n0:00:00,000 --> 0:00:01,000\r\nAnn: a\r\n\r\n2\r\n0:00:02,000 --> 0:00:04,000\r\nAnn: b");
  folder_.write("set/talk.eaf", elan(tier(R"(TIER_ID="Ann")", aligned("a", 0, 1, "a") + aligned("b", 2, 4, "b"))));
  for (const char* name : {"set/talk.TextGrid", "set/talk.en-US.vtt", "set/talk.wav.srt", "set/talk.eaf", "set"}) {
    EXPECT_THAT(rows_at(name), ElementsAre("0+16000 Ann|a", "32000+32000 Ann|b")) << name;
    const std::vector<ConversationRow> rows = conversations_at(name);
    ASSERT_EQ(rows.size(), 1) << name;
    EXPECT_EQ(rows[0].id, "talk");
    EXPECT_THAT(rows[0].annotation.turns, ElementsAre(Turn{"Ann", 0, 1}, Turn{"Ann", 2, 4})) << name;
  }
  EXPECT_THAT(warnings_, IsEmpty());
}

TEST_F(TimedManifests, PlainTextBesideARecordingComesFirst) {
  folder_.write("set/talk.srt", vtt({{0, 1, "cue"}}));
  folder_.write("set/talk.txt", "whole");
  EXPECT_THAT(rows_at("set"), ElementsAre("0+64000 |whole"));
}

TEST_F(TimedManifests, TranslationsAreNotGuessedAt) {
  folder_.write("set/talk.de.vtt", vtt({{0, 1, "ja"}}));
  folder_.write("set/talk.en.vtt", vtt({{0, 1, "yes"}}));
  EXPECT_THAT(rows_at("set"), ElementsAre(Mentions("talk.de.vtt and talk.en.vtt")));
  folder_.write("set/talk.srt", vtt({{0, 1, "oui"}}));
  EXPECT_THAT(rows_at("set"), ElementsAre("0+16000 |oui"));
}

TEST_F(TimedManifests, ElanFindsItsRecordingAndItsOrigin) {
  folder_.write("set/notes.eaf", elan(tier(R"(TIER_ID="default")", aligned("a", 0, 1, "a")),
                                      R"(<MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/old/talk.wav" TIME_ORIGIN="500"/>)"));
  for (const char* name : {"set/notes.eaf", "set"}) EXPECT_THAT(rows_at(name), ElementsAre("8000+16000 |a")) << name;
  folder_.write("set/lone.srt", vtt({{0, 1, "a"}}));
  EXPECT_THAT(error_of([&] { at("set/lone.srt"); }), Mentions("no recording", "lone.wav"));
}

TEST_F(TimedManifests, BadCuesAndFilesAreNamedAndTheRestIsUsed) {
  write_clip("set/other.wav", 800);
  folder_.write("set/other.eaf", elan("<TIER>"));
  folder_.write("set/talk.vtt",
                vtt({{0, 2, "<v Ann>a"}, {1, 2, "<v Ben>b"}, {3, 2.5, "<v Ann>c"}, {3.5, 4, "<v Ben>d"}}));
  EXPECT_THAT(rows_at("set"), ElementsAre("0+32000 Ann|a", "16000+16000 Ben|b", "56000+8000 Ben|d",
                                          Mentions("other.eaf line 3"), Mentions("talk.vtt line 9", "backward")));
  EXPECT_THAT(warnings_, ElementsAre(Mentions("talk.vtt", "overlap in lines 3 and 6")));

  warnings_.clear();
  const std::vector<ConversationRow> rows = conversations_at("set");
  ASSERT_EQ(rows.size(), 2);
  EXPECT_THAT(rows[0].problem, Mentions("other.eaf line 3"));
  EXPECT_EQ(rows[1].annotation.turns.size(), 3);
  EXPECT_THAT(rows[1].annotation.spans, ElementsAre(Interval{0, 2.5}, Interval{3.5, 4}));
  EXPECT_THAT(warnings_, ElementsAre(Mentions("talk.vtt line 9", "backward")));
}

TEST_F(TimedManifests, TurnsNeedSpeakers) {
  EXPECT_THAT(error_of([&] { parse_rttm("a.vtt", vtt({{0, 1, "a"}})); }), Mentions("a.vtt", "who speaks"));
  const std::vector<Track<Turn>> tracks = parse_rttm("x/a.en.vtt", vtt({{0, 1, "<v Ann Lee>a"}}));
  ASSERT_EQ(tracks.size(), 1);
  EXPECT_EQ(tracks[0].recording, "a");
  EXPECT_THAT(tracks[0].items, ElementsAre(Turn{"Ann_Lee", 0, 1}));
}

TEST_F(TimedManifests, TheReferenceRecordingGivesItsFourUtterances) {
  DS_REQUIRE_REFERENCE();
  for (const char* name : {"long.srt", "long.vtt", "long.TextGrid", "long.eaf", ""}) {
    const Corpus corpus = at(test::reference("data/formats/corpora/timed") / name);
    EXPECT_THAT(corpus.texts(), ElementsAre("k, e a n e.", "m, a c a l u s o.", "enter, 8 1 9 6.", "stop.")) << name;
    EXPECT_NEAR(corpus.seconds(), 9.1, 1e-9) << name;
  }
}

}  // namespace
}  // namespace ds::data::timed_test
