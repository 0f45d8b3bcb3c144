// The manifests of other toolkits, and folders that have none.
#include "common/options.h"
#include "common/text_file.h"
#include "data/audio/audio_file.h"
#include "data/batching/survey.h"
#include "data/manifests/pipes.h"
#include "data/manifests/shell.h"
#include "tests/data/helpers.h"
#include "tests/support/gzip.h"

namespace ds::data::formats_test {
namespace {

namespace fs = std::filesystem;
using test::gzipped;
using testing::Field;
using testing::Pair;

class Formats : public WithFiles {
 protected:
  Corpus at(const fs::path& name, const Pipes* pipes = nullptr) {
    return Corpus::read({(folder_.path() / name).string()}, {.threads = 3, .pipes = pipes}, warn());
  }
  std::string refusal(const fs::path& name) {
    return error_of([&] { at(name); });
  }
  // "id|text|speaker|samples" for each usable row, then the message of each bad one.
  static std::vector<std::string> rows(const Corpus& corpus) {
    std::vector<std::string> all;
    for (const Utterance& u : corpus) all.push_back(fmt::format("{}|{}|{}|{}", u.id, u.text, u.speaker, u.samples));
    for (const Skipped& skipped : corpus.skipped()) all.push_back(skipped.message());
    return all;
  }

  const std::vector<float> clip_ = read_audio(write_clip("a.wav", 16003), 16000);
};

TEST_F(Formats, F9TablesWithOtherNamesOrNoHeaderGiveTheSameRow) {
  for (const char* bytes : {"a.wav,\"Да, and/or no.\"\n", "My clips\na.wav\tДа, and/or no.\n", "Да, and/or no.|a.wav\n",
                            "wav_filename;wav_filesize;transcript\na.wav;9;Да, and/or no.\n",
                            "Transcription\tFile name\nДа, and/or no.\ta.wav\n",
                            "path;audio;text;notes\nelse.wav;a.wav;Да, and/or no.;x\n"}) {
    EXPECT_THAT(rows(read(bytes)), ElementsAre("a|Да, and/or no.||16003")) << bytes;
  }
  EXPECT_THAT(error_of([&] { read("file,voice\na.wav,anna\n"); }), Mentions("no column named \"text\""));
  EXPECT_THAT(error_of([&] { read("a.wav,1.5\n"); }), Mentions("no header"));
  EXPECT_THAT(error_of([&] { read("# notes\n{}\n"); }), Mentions("line 2", "JSON"));
}

TEST_F(Formats, CommonVoiceHasItsClipsInAFolderAndItsQuotesAsTheyCome) {
  for (const char* name : {"1", "2", "3"}) write_clip(fmt::format("cv/clips/{}.mp3", name), 800);
  folder_.write("cv/dev.tsv",
                "client_id\tpath\tsentence_id\tsentence\taccents\n"
                "x\t1.mp3\t7\t\"Open\tsays \"\ny\t2.mp3\t8\t\"\"\"Go,\"\" he said.\"\t\nx\t3.mp3\t9\t\"Go\" on\t\n");
  EXPECT_THAT(rows(at("cv/dev.tsv")), ElementsAre("1|\"Open|x|800", "2|\"Go,\" he said.|y|800", "3|\"Go\" on|x|800"));
  folder_.write("cv/broken.tsv", "client_id\tpath\tsentence\tup_votes\nx\t1.mp3\tFirst half\nsecond half\t2\n");
  EXPECT_THAT(rows(at("cv/broken.tsv")), ElementsAre(Mentions("line 2", "only 3 of 4"), Mentions("line 3")));
  EXPECT_THAT(refusal("cv"), Mentions("Name a manifest", "dev.tsv"));
}

TEST_F(Formats, P6NemosRowsMayBeSegmentsAndABadOneSpoilsNoOther) {
  folder_.write("a.txt", "filed\n");
  const Corpus corpus = read(R"({"audio_filepath": "a.wav", "text": "cut sho
{"audio_filepath": "a.wav", "offset": 0.25, "duration": 0.5, "text": "part", "speaker": 7}

{"audio_filename": "a.wav", "offset": 0, "duration": 1.0, "text_filepath": "a.txt", "extra": [{"a": null}]}
{"audio_filepath": "a.wav", "offset": "0,5", "text": ""}
{"audio_filepath": "a.wav", "duration": 1}
{"audio_filepath": "a.wav", "offset": 3, "duration": 1, "text": "late"}
{"audio_filepath": "a.wav", "text": ["no"]}
)" + std::string(40, '[') + std::string(40, ']'));
  ASSERT_THAT(rows(corpus),
              ElementsAre("a@0.25|part|7|8000", "a|filed||16003", "a@0.5|||8003", Mentions("line 1", "not valid JSON"),
                          Mentions("line 6", "no transcript"), Mentions("line 7", "lasts 1.000"),
                          Mentions("line 8", "must be a string"), Mentions("line 9", "32 levels")));
  EXPECT_EQ(read_samples(corpus[0], 16000), std::vector(clip_.begin() + 4000, clip_.begin() + 12000));
  EXPECT_THAT(warnings_, IsEmpty());
}

TEST_F(Formats, LhotsesSupervisionsFindTheirRecordingsAndChannels) {
  const std::vector<float> both = hiss(3200, 5);
  folder_.write("two.wav", wav_bytes(both, {.channels = 2}));
  const std::string recordings = folder_.write("m/x_recordings_dev.jsonl.gz", gzipped(R"(
{"id": "call", "sources": [{"type": "file", "channels": [0, 1], "source": "../two.wav"}, {"type": "file", "channels": [2], "source": "../a.wav"}]}
{"id": "fast", "sources": [{"type": "file", "channels": [0], "source": "../a.wav"}], "transforms": [{"name": "Speed"}]}
{"id": "far", "sources": [{"type": "url", "channels": [0], "source": "elsewhere"}]})"));
  EXPECT_THAT(refusal(recordings), Mentions("no supervisions are beside it"));
  const std::string supervisions = folder_.write("m/x_supervisions_dev.jsonl", R"(
{"id": "b", "recording_id": "call", "start": 0, "duration": 0.1, "channel": 1, "text": "B", "speaker": "s"}
{"id": "c", "recording_id": "call", "start": 0, "duration": 1.0, "channel": [2], "text": "C"}
{"id": "d", "recording_id": "fast", "start": 0, "duration": 1.0, "channel": 0, "text": "D"}
{"id": "e", "recording_id": "far", "start": 0, "duration": 1.0, "channel": 0, "text": "E"}
{"id": "f", "recording_id": "gone", "start": 0, "duration": 1.0, "channel": 0, "text": "F"})");
  const Corpus corpus = at(supervisions);
  ASSERT_THAT(rows(corpus), ElementsAre("b|B|s|1600", "c|C||16003", Mentions("supervisions_dev.jsonl line 4", "Speed"),
                                        Mentions("line 5", "\"url\""), Mentions("line 6", "\"gone\" is not in")));
  std::vector<float> second;
  for (size_t i = 1; i < both.size(); i += 2) second.push_back(both[i]);
  EXPECT_EQ(read_samples(corpus[0], 16000), second);
  EXPECT_EQ(rows(at(recordings)), rows(corpus));
  EXPECT_EQ(rows(Corpus::read({recordings, supervisions}, 16000, 1, warn())), rows(corpus));
}

TEST_F(Formats, TheSupervisionsOfACutCountFromItsStart) {
  const Corpus corpus = read(R"([
 {"id": "cut", "start": 0.5, "duration": 0.5, "channel": 0, "type": "MonoCut",
  "supervisions": [{"id": "in", "start": 0.25, "duration": 0.125, "text": "A"}, {"id": "out", "start": -0.2, "duration": 0.3, "text": "B"}],
  "recording": {"id": "a", "sources": [{"type": "file", "channels": [0], "source": "a.wav"}]}},
 {"id": "mix", "tracks": [], "type": "MixedCut"},
 7])");
  ASSERT_THAT(rows(corpus), ElementsAre("in|A||2000", Mentions("\"out\"", "line 2", "outside its cut"),
                                        Mentions("\"mix\"", "line 5"), Mentions("line 6", "not an object")));
  EXPECT_EQ(read_samples(corpus[0], 16000), std::vector(clip_.begin() + 12000, clip_.begin() + 14000));
}

TEST_F(Formats, DeepSpeechsJsonAndFolderGiveTheSameRows) {
  write_clip("set/wav/deep/1.wav", 800);
  folder_.write("set/txt/deep/1.txt", "ONE\n");
  const Corpus corpus = read(R"({"samples": [{"wav_path": "wav/deep/1.wav", "transcript_path": "txt/deep/1.txt"},
                                             {"wav_path": "a.wav"}], "root_path": "set"})");
  EXPECT_THAT(rows(corpus), ElementsAre("1|ONE||800", Mentions("line 2", "transcript_path")));
  for (const char* name : {"set", "set/wav", "set/wav/deep/"}) EXPECT_THAT(rows(at(name)), ElementsAre("1|ONE||800"));
}

TEST_F(Formats, P6AFolderNamesAudioWithNoTextAndTextWithNoAudio) {
  for (const char* name : {"19/198/19-198-0.flac", "loose/b.WAV", "loose/c.wav", "loose/._b.wav"})
    write_clip(fmt::format("set/{}", name), 800);
  folder_.write("set/19/198/19-198.trans.txt", "19-198-0 FIRST WORDS\r\n19-198-1 LOST\r\n");
  folder_.write("set/loose/b.txt", "beside");
  fs::create_directory_symlink("..", folder_ / "set/loose/loop");
  EXPECT_THAT(rows(at("set")),
              ElementsAre("19-198-0|FIRST WORDS|19|800", "b|beside||800", Mentions("trans.txt line 2", "no audio"),
                          Mentions("c.wav has no transcript")));
}

TEST_F(Formats, ALongTableKeepsItsQuotedLinesAndLineNumbers) {
  std::string bytes = "audio,id,text\n";
  for (int row = 0; row < 3000; ++row) bytes += fmt::format("a.wav,{0},\"row\n{0:030}\"\n", row);
  const Corpus corpus = read(gzipped(bytes));
  ASSERT_EQ(corpus.size(), 3000);
  for (int row = 0; row < 3000; ++row) {
    ASSERT_EQ(corpus[row].text, fmt::format("row {:030}", row));
    ASSERT_EQ(corpus[row].line, 2 + 2 * row);
  }
}

TEST_F(Formats, F9TextIsTheSameWhereverItsBlocksEnd) {
  Random random(RandomKey(3));
  using namespace std::string_view_literals;
  constexpr std::string_view kPieces[][3] = {{"a", "a", "a\0"sv},
                                             {"😀", "😀", "\x3D\xD8\0\xDE"sv},
                                             {"b\n", "b\r", "b\0\r\0"sv},
                                             {"c\n", "c\r\r\n\xEF\xBB\xBF", "c\0\r\0\n\0\xFF\xFE"sv}};
  std::string clean, windows, utf16 = "\xFF\xFE";
  while (clean.size() < 200000) {
    const auto& piece = kPieces[random.below(4)];
    clean += piece[0];
    windows += piece[1];
    utf16 += piece[2];
  }
  const std::string joined = gzipped(windows.substr(0, 1001)) + gzipped(windows.substr(1001));
  for (const std::string& bytes : {windows, utf16, gzipped(utf16), joined}) {
    EXPECT_TRUE(read_text_file(folder_.write("text", bytes)) == clean);
    TextStream text(folder_ / "text");
    std::string lines;
    for (std::string_view line; text.next_line(line);) lines.append(line).push_back('\n');
    EXPECT_TRUE(lines == (clean.ends_with('\n') ? clean : clean + '\n'));
  }
  folder_.write("text", joined.substr(0, joined.size() - 3));
  EXPECT_THAT(error_of([&] { read_text_file(folder_ / "text"); }), Mentions("text", "gzip", "cut short"));
}

TEST_F(Formats, WhatIsPastALimitIsRefusedByName) {
  const auto refused = [&](const std::string& bytes) { return error_of([&] { read(bytes); }); };
  const std::string long_line(kMostLineBytes + 100, 'x');
  EXPECT_THAT(refused("audio,text\na.wav," + long_line), Mentions("rows.csv line 2", "8 MiB"));
  EXPECT_THAT(refused(R"({"utts": {")" + long_line), Mentions("rows.csv line 1", "8 MiB"));
  EXPECT_THAT(refused(std::string(1000, '[')), Mentions("32 levels"));
  EXPECT_THAT(refused(gzipped("audio,text\n" + std::string(5 << 20, '\n'))), Mentions("250 times"));
}

TEST_F(Formats, ACommandRunsOnceAndOnlyOnRequest) {
  const std::string log = folder_ / "log";
  write_clip("d/b.wav", 800);
  write_clip("d/c.flac", 1600);
  folder_.write("d/wav.scp.gz",
                gzipped(fmt::format("b echo ran >> {0}; cat b.wav |\nsame echo ran >> {0}; cat b.wav |\n"
                                    "c flac -c -d -s c.flac |\nbad echo no disk >&2; exit 3 |\nmute echo words |\n",
                                    log)));
  folder_.write("d/text", "b B\nsame B\nc C\nbad X\nmute X\n");
  EXPECT_THAT(rows(at("d")), testing::Each(Mentions("wav.scp.gz line", "--allow-pipes")));

  Pipes from_a_model;
  OptionList list;
  from_a_model.describe(list);
  list.apply_defaults({{"allow-pipes", "true"}});
  EXPECT_TRUE(at("d", &from_a_model).empty());
  ASSERT_FALSE(fs::exists(log));

  fs::path output;
  {
    const Pipes pipes(true);
    const Corpus corpus = at("d", &pipes);
    ASSERT_THAT(rows(corpus),
                ElementsAre("b|B||800", "same|B||800", "c|C||1600", Mentions("line 4", "status 3", "no disk"),
                            Mentions("line 5", "echo words", "its output")));
    EXPECT_EQ(read_samples(at("d", &pipes)[0], 16000), read_audio(folder_ / "d/b.wav", 16000));
    output = corpus[0].audio;
  }
  EXPECT_EQ(test::read_file(log), "ran\n");
  EXPECT_FALSE(fs::exists(output.parent_path()));
}

TEST_F(Formats, F3ASurveyFlagsSilenceAndFindsDamageInsideAFile) {
  folder_.write("zeros.wav", wav_bytes(std::vector<float>(16000), {.sample_rate = 8000}));
  folder_.write("nan.wav", wav_bytes(std::vector<float>{0, NAN, 0}, {.bits = 32, .tag = 3}));
  const Survey survey(read("audio,text\nnan.wav,X\na.wav,é é\nzeros.wav,\n"), /*decodes=*/true, 2);
  EXPECT_THAT(rows(survey.corpus), ElementsAre("a|é é||16003", "zeros|||32000", Mentions("line 2", "not finite")));
  EXPECT_THAT(survey.silent, ElementsAre(1));
  EXPECT_THAT(survey.sample_rates, ElementsAre(Pair(8000, 1), Pair(16000, 1)));
  EXPECT_EQ(survey.durations.longest, 2);
  EXPECT_EQ(survey.alphabet.size(), 2);
  EXPECT_EQ(survey.alphabet.at(U'é').count, 2);
}

TEST_F(Formats, SharedAudioIsTheSameSamplesAndNotTheSameName) {
  write_clip("b.wav", 800);
  write_clip("copy.wav", 800);
  write_clip("other/b.wav", 801);
  const auto row = [](const char* audio, const char* more = "") {
    return fmt::format("{{\"audio_filepath\": \"{}\", \"text\": \"\"{}}}\n", audio, more);
  };
  const Survey train(read(row("a.wav", R"(, "offset": 0, "duration": 0.5)") + row("b.wav")), true, 1);
  const Survey test(
      read(row("a.wav", R"(, "offset": 0.49)") + row("other/b.wav") + row("other/../a.wav") + row("copy.wav")), true,
      1);
  EXPECT_THAT(find_shared_audio(test.corpus, train.corpus), ElementsAre(Field(&SharedAudio::index, 2)));
  EXPECT_THAT(test.shared_with(train),
              ElementsAre(Field(&SharedAudio::other_index, 0), Field(&SharedAudio::other_index, 1)));
}

TEST_F(Formats, RealSamplesOfEachFormatAreRead) {
  DS_REQUIRE_REFERENCE();
  const fs::path samples = test::reference("data/formats");
  const Pipes pipes(true);
  const Corpus kaldi = at(samples / "kaldi/an4");
  ASSERT_EQ(kaldi.size(), 10);
  for (const char* name : {"kaldi/an4/wav.pipe.scp", "lhotse/an4_recordings.jsonl", "lhotse/an4_supervisions.jsonl"})
    EXPECT_EQ(at(samples / name, &pipes).fingerprint(), kaldi.fingerprint()) << name;
  EXPECT_EQ(at(samples / "nemo/an4.jsonl").durations(), kaldi.durations());
  EXPECT_EQ(at(samples / "commonvoice/validated.tsv").size(), 3);
  EXPECT_EQ(at(samples / "commonvoice/release-6.1-rows/test.tsv").skipped().at(0).utterance.text,
            "She'll be all right.");
  EXPECT_EQ(at(samples / "lhotse/ami_cuts.json").skipped().at(1).utterance.text, "YOU CAN CALL ME ABBIE");
  EXPECT_THAT(rows(at(samples / "lhotse/mini_librispeech_supervisions.jsonl.gz")),
              testing::Each(Mentions("--allow-pipes")));
  EXPECT_EQ(at(test::reference("data/librispeech/LibriSpeech")).size(), 70);
}

}  // namespace
}  // namespace ds::data::formats_test
