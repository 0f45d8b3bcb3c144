// Users' data as it is, through the programs.
#include <map>

#include "tests/support/gzip.h"
#include "tests/tools/support/program_test.h"

namespace ds::test::manifests_test {
namespace {

class Manifests : public ProgramTest {
 protected:
  static Finished check(const Words& words) { return run(Words{built("bin/dsengine-data"), "check"} + words); }
};

TEST_F(Manifests, F9EveryFormatGivesTheSameScores) {
  const Words texts = {"ab c", "dd", "e ba"};
  std::map<std::string, std::string> files = {{"plain.csv", "audio,text\n"},
                                              {"cv/dev.tsv", "client_id\tpath\tsentence\n"}};
  Json espnet, deepspeech = {{"root_path", "ds"}};
  std::vector<float> whole;
  for (size_t i = 0; i < texts.size(); ++i) {
    const std::string id = fmt::format("1-2-{}", i), wav = id + ".wav";
    const std::string& text = texts[i];
    const std::vector<float> samples = tones_for(text);
    const double start = static_cast<double>(whole.size()) / kToneRate,
                 seconds = static_cast<double>(samples.size()) / kToneRate;
    whole.insert(whole.end(), samples.begin(), samples.end());
    for (const char* folder : {"", "cv/clips/", "ds/wav/", "libri/1/2/", "loose/"})
      files[folder + wav] = wav_bytes(samples, {.sample_rate = kToneRate});
    files["ds/txt/" + id + ".txt"] = files["loose/" + id + ".txt"] = text + '\n';
    files["plain.csv"] += fmt::format("{},{}\n", wav, text);
    files["bare.tsv"] += fmt::format("{}\t{}\r\n", wav, text);
    files["pairs.csv"] += fmt::format("{},loose/{}.txt\n", wav, id);
    files["cv/dev.tsv"] += fmt::format("x\t{}\t{}\n", wav, text);
    for (const char* name : {"libri/1/2/1-2.trans.txt", "kaldi/text", "piped/text"})
      files[name] += fmt::format("{} {}\n", id, text);
    files["kaldi/segments"] += fmt::format("{} whole {} {}\n", id, start, start + seconds);
    files["piped/wav.scp"] += fmt::format("{} cat ../{} |\n", id, wav);
    files["nemo.jsonl"] +=
        Json{{"audio_filepath", "whole.wav"}, {"offset", start}, {"duration", seconds}, {"text", text}}.dump() + '\n';
    files["supervisions.jsonl"] +=
        Json{{"id", id}, {"recording_id", "whole"}, {"start", start}, {"duration", seconds}, {"text", text}}.dump() +
        '\n';
    espnet["utts"][id]["input"][0] = {{"feat", wav}, {"filetype", "sound"}};
    espnet["utts"][id]["output"][0]["text"] = text;
    deepspeech["samples"].push_back({{"wav_path", "wav/" + wav}, {"transcript_path", "txt/" + id + ".txt"}});
  }
  files["whole.wav"] = wav_bytes(whole, {.sample_rate = kToneRate});
  files["kaldi/wav.scp"] = "whole ../whole.wav\n";
  files["recordings.jsonl"] =
      R"({"id": "whole", "sources": [{"type": "file", "channels": [0], "source": "whole.wav"}]})";
  files["data.json.gz"] = gzipped(espnet.dump(2));
  files["deepspeech.json"] = deepspeech.dump();
  for (const auto& [name, bytes] : files) dir.write(name, bytes);

  const auto results = [&](const char* name) {
    Json utterances = scores(trained_model, dir / name, {"--allow-pipes", "--strict"})["utterances"];
    for (Json& utterance : utterances) utterance = {utterance["reference"], utterance["hypothesis"], utterance["loss"]};
    return utterances;
  };
  const Json expected = results("plain.csv");
  ASSERT_EQ(expected.size(), texts.size());
  for (const char* name : {"bare.tsv", "pairs.csv", "cv/dev.tsv", "deepspeech.json", "ds", "libri", "loose", "kaldi",
                           "piped", "nemo.jsonl", "supervisions.jsonl", "data.json.gz"})
    EXPECT_EQ(results(name), expected) << name;
  EXPECT_THAT(train("no", {"--train-manifest", dir / "piped"}), EndedWith(1, "wav.scp line 3", "--allow-pipes"));
  EXPECT_THAT(train("yes", {"--train-manifest", dir / "piped", "--allow-pipes", "--max-steps", "1"}),
              EndedWith(0, "3 utterances"));
}

TEST_F(Manifests, F2F3TheCheckListsEveryBadRowSilenceAndSharedAudio) {
  dir.write("copy.wav", read_file(dir / "train0.wav"));
  const std::string test_csv = manifest(
      "test.csv", unreadable_rows() + clip("zeros.wav", std::vector<float>(2 * kToneRate), "") + "copy.wav,\x1b\n");
  const Finished text = check({train_csv, test_csv});
  ASSERT_THAT(text, EndedWith(0));
  EXPECT_THAT(text.out, Mentions("40 usable", "2 usable, 4 bad, 1 silent", "test.csv line 2", "test.csv line 5",
                                 "line 6) is digital silence", "8000 Hz (40 rows)", "U+001B is not in",
                                 "line 7) and \"train0\""));

  const Finished strict = check({train_csv, test_csv, "--json", "--strict"});
  EXPECT_THAT(strict, EndedWith(1, "4 bad rows", "1 row with shared audio"));
  const Json report = Json::parse(strict.out);
  EXPECT_EQ(report["manifests"][1]["skipped"].size(), 4);
  EXPECT_EQ(report["manifests"][1]["silent"][0]["line"], 6);
  EXPECT_EQ(report["manifests"][0]["alphabet"].size(), 6);
  EXPECT_EQ(report["shared"][0]["also"]["id"], "train0");
  EXPECT_THAT(check({train_csv, val_csv, "--quick", "--strict"}), EndedWith(0));
  EXPECT_THAT(check({manifest("none.csv", unreadable_rows())}), EndedWith(1, "no row of"));
}

TEST_F(Manifests, TrainingWarnsOfAudioThatItAlsoValidatesOn) {
  EXPECT_THAT(
      train("run", {"--val-manifest", manifest("leaky.csv", "val0.wav,a\n./train3.wav,a\n"), "--max-steps", "1"}),
      EndedWith(0, "shares audio with the training set", "1 utterance", "leaky.csv line 3", "train.csv line 5"));
}

TEST_F(Manifests, TheIndexingBenchmarkPlansEveryRow) {
  const Finished bench = run({built("bin/dsengine-bench"), "--mode", "index", "--rows", "1010"});
  ASSERT_THAT(bench, EndedWith(0));
  EXPECT_EQ(Json::parse(bench.out)["rows"], 1010);
  EXPECT_EQ(Json::parse(bench.out)["batches"], 51);
}

}  // namespace
}  // namespace ds::test::manifests_test
