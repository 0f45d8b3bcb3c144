// Which samples and words a row of a manifest stands for.
#include "data/audio/audio_file.h"
#include "data/corpus/shared_audio.h"
#include "data/diarization/conversations.h"
#include "data/manifests/csv_reader.h"
#include "data/manifests/pipes.h"
#include "data/text/written_transcript.h"
#include "tests/data/helpers.h"

namespace ds::data::row_meaning_test {
namespace {

namespace fs = std::filesystem;
using Samples = std::vector<float>;
using testing::SizeIs;

class RowMeaning : public WithFiles {
 protected:
  RowMeaning() {
    folder_.write("one.wav", wav_bytes(mono_));
    folder_.write("two.wav", wav_bytes(stereo_, {.channels = 2}));
    fs::current_path(folder_.path());
  }
  ~RowMeaning() override { fs::current_path(before_); }

  Corpus at(const std::string& name, const Pipes* pipes = nullptr) {
    return Corpus::read({name}, {.pipes = pipes}, warn());
  }
  // Of a manifest's only row.
  Samples heard(const std::string& manifest) {
    const Corpus corpus = read(manifest);
    return corpus.size() == 1 ? read_samples(corpus[0], 16000) : Samples();
  }
  std::string problem(const std::string& manifest) { return read(manifest).skipped().at(0).message(); }
  Samples part(int first, int end) const { return {mono_.begin() + first, mono_.begin() + end}; }
  Samples side(int channel, int first = 0, int end = 16000) const {
    Samples samples;
    for (int i = first; i < end; ++i) samples.push_back(stereo_[2 * i + channel]);
    return samples;
  }

  const fs::path before_ = fs::current_path();
  const Samples mono_ = hiss(32000, 1), stereo_ = hiss(32000, 2);
};

TEST_F(RowMeaning, SegmentsGoByTheirUsualNamesInTablesAndInJson) {
  constexpr std::string_view kForms[][4] = {{"start", "0.5", "end", "1.25"},
                                            {"offset", "0.5", "duration", "0.75"},
                                            {"Start Time", "0,5", "End Time", "1,25"},
                                            {"begin_time", "0.5", "duration", "0.75"},
                                            {"startTime", "0:00.5", "stopTime", "00:00:01,250"},
                                            {"start_ms", "500", "duration[ms]", "750"},
                                            {"Start (s)", "0.5", "segment_end", "1.25"},
                                            {"Begin Time - ss.msec", "0.5", "End Time - msec", "1250"},
                                            {"onset", "0.5", "offset", "1.25"}};
  for (const auto& [first, from, second, to] : kForms) {
    EXPECT_TRUE(heard(fmt::format("{};audio;text;{}\n{};one.wav;A;{}\n", second, first, to, from)) == part(8000, 20000))
        << first;
    EXPECT_TRUE(heard(fmt::format(R"({{"Audio": "one.wav", "recording_id": "r", "text": "A", "{}": "{}", "{}": "{}"}})",
                                  first, from, second, to)) == part(8000, 20000))
        << first;
  }
  EXPECT_THAT(warnings_, IsEmpty());
}

TEST_F(RowMeaning, AMissingTimeIsTheEdgeOfTheFile) {
  const std::string header = "audio,text,start,end,durations\n";
  EXPECT_TRUE(heard(header + "one.wav,A,,1,x") == part(0, 16000));
  EXPECT_TRUE(heard(header + "one.wav,A,1,") == part(16000, 32000));
  EXPECT_TRUE(heard(header + "one.wav,A,1,-1") == part(16000, 32000));
  EXPECT_TRUE(heard(header + "one.wav,A") == mono_);
  EXPECT_TRUE(heard(R"({"audio": "one.wav", "text": "A", "start": 1, "end": null, "offsets": [3]})") ==
              part(16000, 32000));
}

TEST_F(RowMeaning, TimesThatMarkNoPartAreNamed) {
  EXPECT_THAT(problem("audio,text,start_time\none.wav,A,2024-01-02 10:00\n"),
              Mentions("line 2", "start_time", "rename"));
  EXPECT_THAT(problem("audio,text,start_sample\none.wav,A,1\n"), Mentions("start_sample", "not in seconds"));
  EXPECT_THAT(problem("audio,text,start,stop\none.wav,A,0,16000\n"), Mentions("lasts 2.000 s", "in seconds"));
  EXPECT_THAT(problem("audio,text,start,end\none.wav,A,1,0.5\n"), Mentions("ends at 0.5"));
  EXPECT_THAT(problem("audio,text,start\none.wav,A,-1\n"), Mentions("before its recording"));
}

TEST_F(RowMeaning, AClipThatIsCutAlreadyIsUsedWhole) {
  EXPECT_TRUE(heard("audio,text,begin_time,end_time\none.wav,A,0.3,2.3\n") == mono_);
  EXPECT_TRUE(heard("audio,text,begin_time,end_time\none.wav,A,810,812.01\n") == mono_);
  EXPECT_THAT(warnings_, ElementsAre(Mentions("cut already", "line 2"), Mentions("cut already")));
}

TEST_F(RowMeaning, NemosShortDurationCutsAndSkipmeLeavesOut) {
  const Corpus corpus = read(R"({"audio_filepath": "one.wav", "text": "A", "duration": 1.5, "_skipme": 0}
{"audio_filepath": "one.wav", "text": "B", "duration": 1.95, "_skipme": "", "id": "b"}
{"audio_filepath": "one.wav", "text": "X", "_skipme": "low character rate"}
{"audio_filepath": "gone.wav", "_skipme": true}
{"audio_filepath": "one.wav", "text": "C", "duration": 0, "_skipme": false, "id": "c"})");
  ASSERT_THAT(corpus.texts(), ElementsAre("A", "B", "C"));
  EXPECT_THAT(corpus.durations(), ElementsAre(1.5, 2, 2));
  EXPECT_TRUE(read_samples(corpus[0], 16000) == part(0, 24000));
  EXPECT_EQ(corpus[0].id, "one");
  EXPECT_THAT(corpus.skipped(), IsEmpty());
  EXPECT_THAT(warnings_,
              ElementsAre(Mentions("_skipme", "2 rows", "line 3"), Mentions("as in NeMo", "1 row", "line 1")));
}

TEST_F(RowMeaning, ASpeakerIsOneHoweverTheNameIsTyped) {
  const Corpus corpus =
      read("id,audio,text,speaker_id\n1,one.wav,A,Ren\u00E9\n2,one.wav,A,rene\u0301\n3,one.wav,A,Rene\n");
  ASSERT_EQ(corpus.size(), 3);
  EXPECT_EQ(corpus[1].speaker, "Ren\u00E9");
  EXPECT_EQ(corpus[2].speaker, "Rene");
  EXPECT_THAT(warnings_, ElementsAre(Mentions("taken as one", "1 row")));
}

TEST_F(RowMeaning, ARowGetsTheChannelThatItNames) {
  for (const char* second : {"1", "1.0", "B", "b", "Right"})
    EXPECT_TRUE(heard(fmt::format("audio,Channel,text\ntwo.wav,{},A\n", second)) == side(1)) << second;
  for (const char* first : {R"("channel": 0)", R"("channel_selector": [0])", R"("channel_id": "A")"})
    EXPECT_TRUE(heard(fmt::format(R"({{"audio": "two.wav", "text": "A", {}}})", first)) == side(0)) << first;
  const Corpus both = read("audio,channel,text,start\ntwo.wav,A,X,0.5\ntwo.wav,B,Y,0.5\n");
  ASSERT_EQ(both.size(), 2);
  EXPECT_EQ(both[1].id, "two-ch1@0.5");
  EXPECT_TRUE(read_samples(both[1], 16000) == side(1, 8000));
  EXPECT_TRUE(heard("audio,channel,text\none.wav,Radio 4,A\n") == mono_);
  EXPECT_TRUE(heard("audio,channel,text\none.wav,1,A\n") == mono_);
  EXPECT_THAT(warnings_, IsEmpty());

  EXPECT_EQ(read(R"({"audio": "two.wav", "text": "A", "channel_selector": "average"})")[0].channel, kAudibleMix);
  EXPECT_THAT(problem("audio,channel,text\ntwo.wav,2,A\n"), Mentions("counted from 0", "2 channels"));
  EXPECT_THAT(problem("audio,channel,text\none.wav,B,A\n"), Mentions("1 channel"));
  EXPECT_THAT(problem("audio,channel,text\ntwo.wav,agent,A\n"), Mentions("\"agent\"", "0 or A"));
  EXPECT_THAT(problem(R"({"audio": "two.wav", "text": "A", "channel": [1, 0]})"), Mentions("[1,0]"));
}

TEST_F(RowMeaning, AConversationGetsItsChannelToo) {
  folder_.write("two.rttm", "SPEAKER two 1 0 1 <NA> <NA> ann <NA> <NA>\n");
  folder_.write("calls.csv", "audio,rttm,channel\ntwo.wav,two.rttm,B\ntwo.wav,two.rttm,C\n");
  const Corpus recordings = Conversations::read({"calls.csv"}, 16000, 1, warn()).recordings();
  ASSERT_EQ(recordings.size(), 1);
  EXPECT_TRUE(read_samples(recordings[0], 16000) == side(1));
  EXPECT_THAT(recordings.skipped().at(0).message(), Mentions("line 3", "2 channels"));
}

TEST_F(RowMeaning, KaldiNamesAChannelInSegmentsOrForARecording) {
  folder_.write("d/wav.scp", "call two.wav\nsecond two.wav\nsplit one.wav\n");
  folder_.write("d/reco2file_and_channel", "second call 2\nsplit call B\n");
  folder_.write("d/segments", "a call 0 0.5 1\nb second 0.5 1\nc second 0 1 0\nd split 0 1\ne call 0 1 x\n");
  folder_.write("d/text", "a A\nb B\nc C\nd D\ne E\n");
  const Corpus corpus = at("d");
  ASSERT_EQ(corpus.size(), 4);
  EXPECT_TRUE(read_samples(corpus[0], 16000) == side(1, 0, 8000));
  EXPECT_TRUE(read_samples(corpus[1], 16000) == side(1, 8000));
  EXPECT_TRUE(read_samples(corpus[2], 16000) == side(0));
  EXPECT_TRUE(read_samples(corpus[3], 16000) == part(0, 16000));
  EXPECT_THAT(corpus.skipped().at(0).message(), Mentions("segments line 5", "\"x\" is not a channel"));
}

TEST_F(RowMeaning, AWavScpMayNamePlacesInAnArchive) {
  const std::string first = "a " + wav_bytes(part(0, 800));
  folder_.write("dump/wav.ark", first + "b " + wav_bytes(part(800, 4000)));
  folder_.write("d/text", "a A\nb B\n");
  for (const char* archive : {"dump/wav.ark", "../dump/wav.ark"}) {
    folder_.write("d/wav.scp", fmt::format("a {0}:2\nb {0}:{1}\n", archive, first.size() + 2));
    for (const char* name : {"d", "d/wav.scp"}) {
      const Corpus corpus = at(name);
      ASSERT_EQ(corpus.size(), 2) << archive << " in " << name;
      EXPECT_TRUE(read_samples(corpus[1], 16000) == part(800, 4000));
      const std::vector<SharedAudio> shared = find_shared_audio(corpus, corpus);
      ASSERT_THAT(shared, SizeIs(2));
      EXPECT_EQ(shared[1].other_index, 1);
    }
  }
}

TEST_F(RowMeaning, AMissingFileIsNeverReplacedByItsNamesakeInTheWorkingDirectory) {
  write_clip("set/own.wav", 800);
  folder_.write("words.txt", "OF ANOTHER SET");
  folder_.write("set/first.csv", "audio,text\none.wav,A\ntwo.wav,A\nown.wav,B\n");
  folder_.write("set/words.jsonl", R"({"audio": "own.wav", "text_filepath": "words.txt"}
{"audio": "own.wav", "text": "B"})");
  folder_.write("set/wav.scp", "a one.wav\nb own.wav\n");
  folder_.write("set/piped.scp", "a cat one.wav |\nb cat own.wav |\n");
  folder_.write("set/text", "a A\nb B\n");
  const Pipes pipes(true);
  for (const char* name : {"set/first.csv", "set/words.jsonl", "set/wav.scp", "set/piped.scp"})
    EXPECT_THAT(at(name, &pipes).texts(), ElementsAre("B")) << name;

  folder_.write("set/piped.scp", "a cat one.wav |\nb cat gone.wav |\n");
  EXPECT_THAT(at("set/piped.scp", &pipes).texts(), ElementsAre("A"));
  folder_.write("set/own.rttm", "SPEAKER own 1 0 0.01 <NA> <NA> ann <NA> <NA>\n");
  folder_.write("set/calls.csv", "audio,rttm\none.wav,own.rttm\n");
  EXPECT_TRUE(Conversations::read({"set/calls.csv"}, 16000, 1, warn()).recordings().empty());
}

TEST_F(RowMeaning, SubtitlesGiveTheirCuesText) {
  const auto text_of = [&](std::string_view bytes) { return read_transcript(folder_.write("any", bytes)); };
  EXPECT_EQ(text_of("\xEF\xBB\xBF"
                    "1\r\n00:00:00,000 --> 00:00:01,000 X1:4\r\n{\\an8}<i>Room</i>\r\n101\r\n\r\n"
                    "2\r\n00:00:01,000 --> 00:00:02,000\r\n<font color=\"red\">NOTE</font> <unk>\r\n"
                    "3\r\n0:00:02.0-->0:00:03.0\r\n7\r\n"),
            "Room\n101\nNOTE <unk>\n7\n");
  EXPECT_EQ(text_of("WEBVTT - a talk\nKind: captions\n\nSTYLE\n::cue { color: red }\n\nintro\n"
                    "00:00.000 --> 00:01.000 align:start\n<v Ann Lee>Q&amp;A &lt;i&gt;</v>\n\nNOTE not\nsaid\n\n"
                    "00:01.000 --> 00:02.000\n<ruby>東<rt>ひがし</rt></ruby> no\nno\nno\n"),
            "Q&A <i>\n東 no\nno\nno\n");
  EXPECT_EQ(
      text_of(
          "WEBVTT\n\n00:00.000 --> 00:01.000\n \nso<00:00:00.500><c> it</c>\n\n00:01.000 --> 00:01.010\nso it\n \n\n"
          "00:01.010 --> 00:02.000\nso it\nrolls<00:00:01.500><c> up</c>\n"),
      "so it\nrolls up\n");
  EXPECT_EQ(text_of("1\n10:30 --> lunch <i>\n"), "1\n10:30 --> lunch <i>\n");
  EXPECT_THAT(error_of([&] { text_of("fine\ncaf\xE9"); }), Mentions("any", "line 2", "UTF-8"));
}

TEST_F(RowMeaning, SubtitlesServeWhereverATranscriptFileDoes) {
  write_clip("set/a.wav", 800);
  write_clip("set/b.wav", 800);
  folder_.write("set/a.srt", "1\n00:00:00,000 --> 00:00:01,000\nONE\nTWO\n");
  folder_.write("set/b.vtt", "WEBVTT\n\n00:00.000 --> 00:01.000\nTHREE\n");
  const std::string rows = "set/a.wav,set/a.srt\nset/b.wav,set/b.vtt\n";
  for (const Corpus& corpus :
       {at("set"), read(rows), read("audio,transcript_path\n" + rows), read("audio,text\n" + rows)})
    EXPECT_THAT(corpus.texts(), ElementsAre("ONE TWO", "THREE"));
  EXPECT_EQ(transcript_named("set/b"), "set/b.vtt");
  EXPECT_EQ(transcript_named("set/c"), "set/c.txt");
}

TEST(CsvReader, AnyFieldsSurviveQuotingWithAnyDelimiter) {
  Random random(RandomKey(15));
  for (const char delimiter : {',', ';', '\t', '|'}) {
    std::vector<std::vector<std::string>> records(100), found;
    std::string text;
    for (std::vector<std::string>& record : records) {
      for (int64_t fields = 1 + random.below(4); fields > 0; --fields) {
        std::string& field = record.emplace_back("<");
        text += "\"<";
        for (int64_t count = random.below(6); count > 0; --count) {
          field += "a\",;\t\n |"[random.below(8)];
          text.append(field.back() == '"' ? 2 : 1, field.back());
        }
        field += '>';
        text.append(random.below(2) == 0 ? ">\"" : ">\" ").push_back(fields > 1 ? delimiter : '\n');
      }
    }
    text.pop_back();
    CsvReader reader(text, {delimiter}, [](std::string_view /*line*/) { return false; });
    for (CsvRecord record; reader.next(record);) found.push_back(record.fields);
    EXPECT_EQ(found, records);
  }
}

}  // namespace
}  // namespace ds::data::row_meaning_test
