// From single voices to a scored diarizer, as a user would go.
#include <csignal>
#include <thread>

#include "tests/tools/support/program_test.h"

namespace ds::test::diarization_test {
namespace {

constexpr const char* kRecipe = R"(
arch: eend
hidden-size: 16
dim-feedforward: 32
transformer-encoder-n-layers: 1
transformer-encoder-n-heads: 2
context-size: 1
num-frames: 50
batch-size: 8
lr: 0.3
warmup-steps: 20
epochs: 6
)";

class Diarization : public ::testing::Test {
 protected:
  // Each manifest has one voice, low or high, and both are called "anna".
  std::string voice(const std::string& name, double hertz) const {
    std::string rows = "audio,speaker\n";
    for (int i = 0; i < 3; ++i) {
      std::vector<float> samples = tone(hertz + 30 * i, 8000 + 2000 * i, 8000, 0.3);
      samples.insert(samples.begin(), 4000, 0.0F);
      dir.write(fmt::format("{}{}.wav", name, i), wav_bytes(samples, {.sample_rate = 8000}));
      rows += fmt::format("{}{}.wav,anna\n", name, i);
    }
    return dir.write(name + ".csv", rows);
  }

  Finished simulate(const std::string& folder, const Words& options) const {
    return run(Words{built("bin/dsengine-data"), "simulate", "--manifest", low, "--manifest", high, "--out",
                     dir / folder, "--synthetic-noise"} +
               options);
  }
  Words train_command(const std::string& folder, const Words& options) const {
    return Words{built("bin/dsengine-train"),
                 "--config",
                 recipe,
                 "--save-folder",
                 dir / folder,
                 "--devices",
                 "cpu",
                 "--threads",
                 "1"} +
           options;
  }
  std::string model(const std::string& folder) const { return dir / folder / "model.safetensors"; }
  static Finished eval(const Words& options) { return run(Words{built("bin/dsengine-eval")} + options); }
  static Json json_of(const Finished& finished) {
    if (finished.status != 0) fail("dsengine-eval failed: {}", finished.err);
    return Json::parse(finished.out);
  }

  TempDir dir;
  const std::string low = voice("low", 300), high = voice("high", 2000), recipe = dir.write("eend.yaml", kRecipe);
};

TEST_F(Diarization, LearnsFromASimulatedDirectoryAndIsScoredOnAnyRanks) {
  ASSERT_THAT(simulate("train", {"--count", "40", "--seconds", "12", "--seed", "1"}), EndedWith(0));
  ASSERT_THAT(simulate("test", {"--count", "3", "--min-utts", "3", "--max-utts", "5", "--seed", "2"}), EndedWith(0));
  EXPECT_THAT(simulate("test", {}), EndedWith(2, "not empty"));
  ASSERT_THAT(run(train_command("run", {"--train-manifest", dir / "train", "--val-manifest", dir / "test"})),
              EndedWith(0, "120 chunks", "validation DER", "heard"));
  EXPECT_THAT(read_file(dir / "run/metrics.jsonl"), Mentions("val_der", "val_miss", "val_confusion"));
  EXPECT_THAT(read_file(dir / "run/report.html"),
              Mentions("Best validation DER", "speaker 0, reference", "<path d=\"M"));

  const Words scoring = {"--model-path", model("run"), "--test-manifest", dir / "test", "--devices", "cpu", "--json"};
  const Json one = json_of(eval(scoring));
  EXPECT_LT(one["der"], 15);
  EXPECT_EQ(one["recordings"].size(), 3);
  EXPECT_EQ(one["speaker_count_accuracy"], 100);
  EXPECT_THAT(eval(scoring + Words{"--devices", "cpu:0,cpu:1", "--report", dir / "turns.html"}), EndedWith(0));
  EXPECT_THAT(read_file(dir / "turns.html"), Mentions("Diarization error rate", "lane heard curve1"));
  EXPECT_EQ(json_of(eval(scoring + Words{"--devices", "cpu:0,cpu:1"})), one);
  EXPECT_EQ(json_of(eval(scoring + Words{"--threshold", "1"}))["miss"], 100);
  const Json chunked = json_of(eval(scoring + Words{"--chunk-by-chunk"}));
  EXPECT_LT(chunked["der"], 15);
  EXPECT_NEAR(chunked["seconds"]["speech"].get<double>(), one["seconds"]["speech"].get<double>(), 1e-6);
  EXPECT_THAT(eval(scoring + Words{"--decoder", "beam"}), EndedWith(0, "--decoder has no effect"));
  EXPECT_THAT(eval(scoring + Words{"--beam-width", "4"}),
              EndedWith(0, "--beam-width has no effect", "of a recogniser"));

  // A recording that the UEM lists with no turns is silence, and all that is heard in it is a false alarm.
  std::filesystem::create_directory(dir / "quiet");
  for (const char* name : {"quiet/a.wav", "quiet/b.wav"})
    std::filesystem::copy(dir / "test/wav/mix_2_0000001.wav", dir / name);
  dir.write("quiet/a.rttm", "SPEAKER a 1 0 3 <NA> <NA> x <NA> <NA>\n");
  const Words quiet = {"--model-path", model("run"), "--test-manifest", dir / "quiet", "--devices", "cpu", "--json"};
  const std::string uem = dir.write("b.uem", "b 1 0 99\n");
  const Json given = json_of(eval(quiet + Words{"--uem", uem}));
  EXPECT_GT(given["recordings"].at(1)["seconds"]["false_alarm"], 3);
  std::filesystem::rename(uem, dir / "quiet/b.uem");
  EXPECT_EQ(json_of(eval(quiet)), given);
  EXPECT_THAT(eval(quiet), EndedWith(0, "\"a\"", "is not in", "b.uem"));
  EXPECT_THAT(eval(quiet + Words{"--strict"}), EndedWith(1, "\"a\"", "is not in", "b.uem"));

  // F28
  dir.write("test/rttm", read_file(dir / "test/rttm") + "SPEAKER mix_2_0000002 1 1 3 <NA> <NA> third <NA> <NA>\n");
  const Finished crowded = eval(scoring);
  EXPECT_THAT(crowded, EndedWith(0, "mix_2_0000002", "3 speakers"));
  EXPECT_GT(json_of(crowded)["seconds"]["miss"], one["seconds"]["miss"].get<double>() + 0.5);
  EXPECT_THAT(run(train_command("strict", {"--train-manifest", dir / "test", "--strict"})),
              EndedWith(1, "mix_2_0000002", "3 speakers"));
  EXPECT_THAT(run(train_command("lenient",
                                {"--train-manifest", dir / "test", "--val-manifest", dir / "test", "--epochs", "1"})),
              EndedWith(0, "skipped \"mix_2_0000002\"", "validation counts them all"));
}

TEST_F(Diarization, P5MixesOnTheFlyWithTheSameBitsAfterAKill) {
  const std::string section = dir.write("mix.yaml",
                                        "simulate:\n  count: 48\n  speed_max: 1.1\n  noise-snrs: [20, 30]\n"
                                        "  synthetic-noise: true\n");
  const Words options = {
      "--config",       section, "--train-manifest",       low, high, voice("third", 800), voice("fourth", 1400),
      "--val-fraction", "0.2",   "--checkpoint-per-batch", "4"};
  ASSERT_THAT(run(train_command("whole", options + Words{"--num-workers", "1"})),
              EndedWith(0, "4 speakers", "48 new mixtures", "validation set: 10 chunks"));
  {
    Process first(train_command("broken", options));
    while (first.running() && !std::filesystem::exists(model("broken")))
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    kill(first.pid(), SIGKILL);
    first.wait();
  }
  ASSERT_THAT(run(train_command("broken", options + Words{"--simulate-cache-mib", "0"})), EndedWith(0));
  EXPECT_TRUE(read_file(model("broken")) == read_file(model("whole")));
  EXPECT_EQ(read_file(dir / "broken/metrics.jsonl"), read_file(dir / "whole/metrics.jsonl"));

  EXPECT_NE(run(train_command("whole", options + Words{"--simulate-pause", "1"})).status, 0);
  EXPECT_THAT(run(train_command("x", options + Words{"--simulate-speakers", "1-3"})), EndedWith(2, "has 2 speakers"));
  EXPECT_THAT(run(train_command("x", {"--train-manifest", low})), EndedWith(1, "audio and rttm", "--simulate"));
  EXPECT_THAT(run(train_command("x", {"--config", dir.write("bad.yaml", "simulate:\n  count: 4\n  speekers: 2\n")})),
              EndedWith(2, "bad.yaml line 3", "--simulate-speakers"));
}

TEST_F(Diarization, ARecipeThatMixesRefusesConversationsUntilItIsToldNotTo) {
  ASSERT_THAT(simulate("talk", {"--count", "2", "--seconds", "5"}), EndedWith(0));
  const Words options = {"--config",         dir.write("mix.yaml", "simulate:\n  count: 8\n  pause: 1\n"),
                         "--train-manifest", dir / "talk",
                         "--epochs",         "1"};
  EXPECT_THAT(run(train_command("run", options)), EndedWith(1, "lists conversations", "--no-simulate"));
  const Finished plain = run(train_command("run", options + Words{"--no-simulate"}));
  EXPECT_THAT(plain, EndedWith(0, "2 chunks"));
  EXPECT_THAT(plain.err, ::testing::Not(Mentions("no effect")));

  EXPECT_THAT(run(train_command("adapted", {"--train-manifest", dir / "talk", "--epochs", "1", "--finetune-from",
                                            model("run"), "--num-frames", "30", "--attractor-threshold", "0.3"})),
              EndedWith(0, "--attractor-threshold has no effect"));
  EXPECT_EQ(Json::parse(read_file(dir / "adapted/run.json"))["settings"]["chunk-size"], "50")
      << "the model's is longer";
  ASSERT_THAT(run(train_command("longer", {"--train-manifest", dir / "talk", "--epochs", "1", "--finetune-from",
                                           model("run"), "--num-frames", "70"})),
              EndedWith(0));
  EXPECT_EQ(Json::parse(read_file(dir / "longer/run.json"))["settings"]["chunk-size"], "70");
}

TEST_F(Diarization, ScoresRttmFromSeveralFilesAndFolders) {
  const auto turn = [&](const std::string& file, const char* id, int seconds) -> std::string {
    return dir.write(file, fmt::format("SPEAKER {} 1 0 {} <NA> <NA> x <NA> <NA>\n", id, seconds));
  };
  turn("ref/a.rttm", "a", 4);
  turn("ref/more/b.rttm", "b", 4);
  const Words files = {"--ref",           dir / "ref", "--hyp", turn("a", "a", 4), "--hyp",
                       turn("b", "b", 2), "--collar",  "0",     "--json"};
  EXPECT_EQ(json_of(eval(files))["der"], 25);
  const Words uem = {"--uem", dir.write("uem/a.uem", "a 1 0 1\n"), "--strict"};
  EXPECT_THAT(eval(files + uem), EndedWith(1, "\"b\"", "is not in", "a.uem"));
  dir.write("uem/b.uem", "b 1 0 3\na 1 1 2\n");
  EXPECT_EQ(json_of(eval(files + uem + Words{"--uem", dir / "uem"}))["der"], 20);
  EXPECT_THAT(eval(files + Words{"--hyp", turn("again", "a", 1)}), EndedWith(1, "both", "again"));
  dir.write("ref/c.rttm", "NOSCORE a 1 0 1 <NA> <NA> <NA> <NA>\n");
  EXPECT_THAT(eval(files), EndedWith(0, "c.rttm line 1", "NOSCORE"));

  const std::string text = dir.write("text", "u1 a\n");
  EXPECT_THAT(eval({"--ref", text, "--hyp", text, dir.write("more", "u2 a\n")}), EndedWith(2, "one file"));
}

TEST_F(Diarization, ScoresTwoRttmFiles) {
  const std::string reference = fixture("golden/eend_der/overlap.ref.rttm");
  const Words files = {"--ref", reference, "--hyp", fixture("golden/eend_der/overlap.hyp.rttm")};
  EXPECT_THAT(eval(files).out, Mentions("DER 18.82%", "collar 0.25 s", "false alarm", "total"));
  EXPECT_NEAR(json_of(eval(files + Words{"--json", "--collar", "0"}))["der"].get<double>(), 25.45, 0.01);
  EXPECT_NEAR(json_of(eval(files + Words{"--json", "--no-score-overlap"}))["der"].get<double>(), 14.67, 0.01);
  EXPECT_THAT(eval(files + Words{"--threshold", "0.4"}), EndedWith(0, "--threshold has no effect"));

  const Finished nothing = eval({"--ref", reference, "--hyp", dir.write("empty", ""), "--json"});
  EXPECT_THAT(nothing, EndedWith(0, "counts as missed"));
  EXPECT_EQ(json_of(nothing)["der"], 100);
  EXPECT_THAT(eval({"--ref", reference, "--hyp", dir.write("bad", "\nSPEAKER a 1 0\n")}), EndedWith(1, "bad line 2"));

  // Channel 2 is scored apart, and the UEM adds the false alarm after the last turn.
  const auto line = [](const char* place, const char* who) {
    return fmt::format("SPEAKER {} <NA> <NA> {} <NA>\n", place, who);
  };
  const Json spanned =
      json_of(eval({"--ref", dir.write("ref", line("a 1 0 4", "x") + line("b 1 0 2", "x") + line("b 2 0 2", "y")),
                    "--hyp", dir.write("hyp", line("a 1 0 9", "p") + line("b 1 0 2", "p") + line("b 2 0 2", "p")),
                    "--uem", dir.write("uem", "a NA 0 6\n"), "--collar", "0", "--json"}));
  EXPECT_EQ(spanned["der"], 25);
  EXPECT_EQ(spanned["recordings"].size(), 3);

  const std::string text = dir.write("text", "u1 a\n");
  EXPECT_THAT(eval({"--ref", text, "--hyp", text, "--collar", "0"}), EndedWith(0, "--collar has no effect"));
}

}  // namespace
}  // namespace ds::test::diarization_test
