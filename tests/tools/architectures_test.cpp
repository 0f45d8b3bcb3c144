// The attention recognisers through the programs, and what the trainer gained for them.
#include "engine/io/safetensors.h"
#include "tests/tools/support/program_test.h"

namespace ds::test::architectures_test {
namespace {

namespace fs = std::filesystem;

class Architectures : public ProgramTest {
 protected:
  static inline const Words kAttentionModels = {"transformer", "hybrid"};

  // The first of the architecture's tiny variants, on one thread.
  Finished train_tiny(const std::string& architecture, const std::string& folder, const Words& options) const {
    Words command = {"--arch", architecture,   "--features", "log-mel",   "--mel-bands",
                     "8",      "--batch-size", "8",          "--threads", "1"};
    const auto variants = nlohmann::ordered_json::parse(read_file(fixture("tiny/" + architecture + ".json")));
    for (const auto& [name, value] : variants.front().items())
      command.push_back("--" + name + "=" + value.get<std::string>());
    return run(bare_train_command(folder, command + options));
  }

  // A copy of the run as it was when it had just written this checkpoint.
  void rewind(const std::string& from, const std::string& to, int step) const {
    fs::create_directory(dir / to);
    for (const std::string& name :
         {std::string("run.json"), std::string("metrics.jsonl"), fmt::format("checkpoint-{:08}.safetensors", step)})
      fs::copy(dir / from / name, dir / to / name);
  }

  void expect_same_bytes(const std::string& folder, const std::string& other, const std::string& file) const {
    EXPECT_TRUE(read_file(dir / folder / file) == read_file(dir / other / file)) << file;
  }
};

TEST_F(Architectures, P5F19AttentionModelsResumeToTheSameBitsAndValidateAsEvalScores) {
  const Words options = {"--epochs",           "2", "--val-manifest", val_csv, "--checkpoint-per-batch", "3",
                         "--keep-checkpoints", "9", "--decoder",      "beam",  "--beam-width",           "2"};
  for (const std::string& architecture : kAttentionModels) {
    SCOPED_TRACE(architecture);
    ASSERT_THAT(train_tiny(architecture, architecture, options), EndedWith(0, "teacher-forced accuracy"));
    const std::string again = architecture + "-again";
    rewind(architecture, again, 3);
    ASSERT_THAT(train_tiny(architecture, again, options + Words{"--threads", "2"}),
                EndedWith(0, "resuming after step 3"));
    for (const char* file : {"metrics.jsonl", "model.safetensors", "checkpoint-00000010.safetensors"})
      expect_same_bytes(again, architecture, file);

    const Json best = metrics(architecture, "best").back();
    const Json scored = scores(model(architecture), val_csv, {"--batch-size", "3", "--devices", "cpu:0,cpu:1"});
    for (const std::string name : {"wer", "cer", "loss", "teacher_forced_accuracy"})
      EXPECT_EQ(scored[name], best["val_" + name]) << name;
  }
}

TEST_F(Architectures, F10ARunStaysNearThePeakThatItsCheckGaveAndALowerLimitStopsItBeforeAStep) {
  const std::string with_peak =
      "import resource, subprocess, sys; status = subprocess.call(sys.argv[1:]);"
      "print('peak', resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10); sys.exit(status)";
  const auto number_after = [](const std::string& text, const std::string& words) {
    return std::stoi(text.substr(text.rfind(words) + words.size()));
  };
  const Words options = {"--arch=conformer", "--num-hidden-layers=4", "--hidden-size=256", "--batch-size=20",
                         "--epochs=2",       "--average-last=2",      "--val-manifest",    val_csv};
  const Finished free = run(Words{"python3", "-c", with_peak} + bare_train_command("free", options));
  ASSERT_THAT(free, EndedWith(0));
  const int said = number_after(free.err, "memory: about ");
  EXPECT_NEAR(number_after(free.out, "peak "), said, 0.15 * said);

  const auto limited_to = [&](double mib) {
    return run(bare_train_command("limited", options + Words{"--memory-limit", fmt::format("{:.0f}", mib)}));
  };
  EXPECT_THAT(limited_to(0.9 * said), EndedWith(1, "does not fit"));
  EXPECT_FALSE(fs::exists(dir / "limited/metrics.jsonl"));
  EXPECT_THAT(limited_to(1.08 * said), EndedWith(0));
}

TEST_F(Architectures, F10TheCheckCoversTheSearchOfAValidation) {
  const Words options = {"--dim-model=256", "--decoder=beam", "--beam-width=10",
                         "--max-steps=1",   "--val-manifest", val_csv};
  const auto said_with = [&](const std::string& folder, const Words& more) {
    const Finished done =
        run(bare_train_command(folder, Words{"--arch=transformer", "--batch-size=2"} + options + more));
    EXPECT_THAT(done, EndedWith(0));
    const std::string words = "memory: about ";
    return std::stoi(done.err.substr(done.err.find(words) + words.size()));
  };
  const int said = said_with("free", {});
  EXPECT_NEAR(said_with("limited", {"--memory-limit", std::to_string(said + 5)}), said, 5);
}

TEST_F(Architectures, F23DecodingEndsOnLongAndOnMeaninglessAudioAndFlagsACap) {
  std::string phrases;
  while (tones_for(phrases).size() < size_t{90} * kToneRate) phrases += "abc dead cab bead ace deed ";
  const std::string csv = manifest(
      "long.csv", clip("loop.wav", tones_for(phrases), "abc") + clip("hiss.wav", hiss(int64_t{30} * kToneRate, 1), ""));
  for (const std::string& architecture : kAttentionModels) {
    SCOPED_TRACE(architecture);
    ASSERT_THAT(train_tiny(architecture, architecture, {"--max-steps", "2"}), EndedWith(0));
    EXPECT_EQ(scores(model(architecture), csv, {"--decoder", "beam", "--beam-width", "2"})["utterances"].size(), 2);
    const Finished capped = eval({"--model-path", model(architecture), "--test-manifest", csv, "--json", "--decoder",
                                  "greedy", "--maxlenratio", "0.0001"});
    EXPECT_THAT(capped, EndedWith(0, "\"loop\"", "length limit"));
    EXPECT_EQ(Json::parse(capped.out)["utterances"][0]["capped"], true);
  }
}

TEST_F(Architectures, M2TheReportedHybridTrainsOnFourRanksAsOnOne) {
  const Words options = reported_hybrid_options();
  ASSERT_THAT(run(bare_train_command("four", options + Words{"--devices", "cpu:0,cpu:1,cpu:2,cpu:3"})), EndedWith(0));
  ASSERT_THAT(run(bare_train_command("one", options)), EndedWith(0));
  expect_same_steps("four", "one", {5, 1});
}

TEST_F(Architectures, M3M4TheReportedTransformerTrainsOnAShortLastBatchAndAnyDeviceList) {
  const Words options = {
      "--arch",           "transformer", "--train-manifest", manifest("ten.csv", write_tone_clips(dir, "ten", 10)),
      "--feat_extractor", "vgg_cnn",     "--dropout",        "0.1",
      "--num-layers",     "4",           "--num-heads",      "8",
      "--dim-model",      "512",         "--dim-inner",      "2048",
      "--batch-size",     "8",           "--epochs",         "1"};
  ASSERT_THAT(run(bare_train_command("four", options + Words{"--devices", "cpu:3,cpu:1,cpu:0,cpu:2"})), EndedWith(0));
  ASSERT_THAT(run(bare_train_command("one", options)), EndedWith(0));
  expect_same_steps("four", "one", {8, 2});
}

TEST_F(Architectures, AWorseValidationShrinksAdadeltasEpsilonAndGoesBackToTheBestWeights) {
  const Words options = {"--optimizer",
                         "adadelta",
                         "--lr",
                         "1",
                         "--eps",
                         "0.1",
                         "--max-norm",
                         "0",
                         "--eps-decay",
                         "1e-10",
                         "--criterion",
                         "loss",
                         "--val-manifest",
                         val_csv,
                         "--val-every-steps",
                         "1",
                         "--max-steps",
                         "9",
                         "--keep-checkpoints",
                         "9"};
  ASSERT_THAT(train("run", options), EndedWith(0, "eps of 1e-11, with the weights of step"));
  const std::vector<Json> validations = metrics("run", "val_loss");
  size_t worse = 0;
  while (validations.at(worse).contains("best")) ++worse;
  const auto checkpoint = [&](size_t step) {
    return SafetensorsFile(dir / "run" / fmt::format("checkpoint-{:08}.safetensors", step))
        .read("fc.0.module.1.weight");
  };
  EXPECT_EQ(checkpoint(worse + 1), checkpoint(worse));

  rewind("run", "again", static_cast<int>(worse) + 1);
  fs::copy(dir / "run" / fmt::format("checkpoint-{:08}.safetensors", worse), dir / "again");
  ASSERT_THAT(train("again", options), EndedWith(0, "resuming"));
  expect_same_bytes("again", "run", "checkpoint-00000009.safetensors");
  ASSERT_THAT(train("steady", options + Words{"--eps-decay", "0.999"}), EndedWith(0));
  EXPECT_NE(metrics("steady", "val_loss").at(worse + 1)["val_loss"], validations.at(worse + 1)["val_loss"]);
}

TEST_F(Architectures, EachValidationSetIsReportedOnItsOwn) {
  const std::string other = manifest("other.csv", write_tone_clips(dir, "other", 7));
  const Finished finished = train("run", {"--epochs", "1", "--val-manifest", val_csv, other});
  ASSERT_THAT(finished, EndedWith(0, "other.csv: WER"));
  EXPECT_THAT(finished.out, Mentions("val.csv: WER", "other.csv: WER"));
  const std::vector<Json> lines = metrics("run", "val_cer");
  ASSERT_EQ(lines.size(), 3);
  EXPECT_EQ(lines[1]["set"], other);
  EXPECT_EQ(lines[1]["val_cer"], scores(model("run"), other)["cer"]);
  EXPECT_EQ(lines[2]["val_cer"], scores(model("run"), val_csv, {"--test-manifest", other})["cer"]);
}

TEST_F(Architectures, FineTuningStartsFromTheModelsWeightsSizesAndFeatures) {
  const Words from = {"--finetune-from", trained_model, "--max-steps", "1"};
  ASSERT_THAT(run(bare_train_command("same", from + Words{"--lr", "0"})), EndedWith(0, "tensors kept\n"));
  EXPECT_EQ(SafetensorsFile(model("same")).read("rnns.1.rnn.weight_hh_l0"),
            SafetensorsFile(trained_model).read("rnns.1.rnn.weight_hh_l0"));
  EXPECT_THAT(run(bare_train_command("deeper", from + Words{"--hidden-layers", "3"})), EndedWith(0, "new are rnns.2."));
  EXPECT_THAT(run(bare_train_command("other", from + Words{"--arch", "hybrid"})), EndedWith(2, "--arch deepspeech2"));
}

TEST_F(Architectures, F23ValidationCountsTheTextsThatALimitCutOff) {
  const Words options = {"--finetune-from", trained_model, "--max-steps", "1",
                         "--val-manifest",  val_csv,       "--decoder",   "beam"};
  const Finished finished = run(bare_train_command("short", options + Words{"--maxlenratio", "0.01"}));
  const Json scored = scores(model("short"), val_csv);
  int capped = 0;
  for (const Json& utterance : scored["utterances"]) capped += utterance.contains("capped") ? 1 : 0;
  EXPECT_GT(capped, 0);
  EXPECT_THAT(finished, EndedWith(0, fmt::format("{} of 20 cut off at the length limit", capped)));
  EXPECT_EQ(metrics("short", "val_loss").at(0)["val_capped"], capped);
  EXPECT_THAT(run(bare_train_command("whole", options)).err, testing::Not(Mentions("cut off")));
  EXPECT_THAT(metrics("whole", "val_capped"), testing::IsEmpty());
}

TEST_F(Architectures, FineTuningCarriesEachLabelsRowsOverByItsSymbol) {
  const std::string longer = dir.write("longer.txt", "y 1\ne 2\nd 3\nc 4\nb 5\na 6\n<space> 7\nz 8\n");
  struct Case {
    std::string architecture;
    int first_unit;
    Words tensors;
  };
  for (const Case& c :
       {Case{"deepspeech2", 1, {"fc.0.module.1.weight"}},
        Case{"transformer",
             3,
             {"decoder.trg_embedding.weight", "decoder.output_linear.weight", "ctc.ctc_lo.weight", "ctc.ctc_lo.bias"}},
        Case{"hybrid",
             2,
             {"dec.embed.weight", "dec.output.weight", "dec.output.bias", "ctc.ctc_lo.weight", "ctc.ctc_lo.bias"}}}) {
    const std::string& architecture = c.architecture;
    SCOPED_TRACE(architecture);
    const bool is_hybrid = architecture == "hybrid";
    const Words heads = architecture == "deepspeech2" ? Words() : Words{"--mtlalpha", "0.5"};
    const std::string blank = architecture == "transformer" ? "" : "_\n";
    const std::string alphabet = dir.write("before.txt", blank + "<space>\na\nb\nc\nd\ne\nx\n");
    const std::string turned = dir.write("turned.txt", blank + "y\ne\nd\nc\nb\na\n<space>\n");
    ASSERT_THAT(train_tiny(architecture, architecture, heads + Words{"--max-steps", "1", "--labels-path", alphabet}),
                EndedWith(0));
    const int specials = c.first_unit + (is_hybrid ? 1 : 0);
    // Both lists put the six symbols that they share with the first in reverse, after a new one.
    const auto expect_rows = [&](const std::string& folder, const Words& labels, int count, int first, int kept) {
      const Words options = {"--finetune-from", model(architecture), "--max-steps=1",
                             "--lr=0",          "--min-lr=0",        "--seed=9"};
      ASSERT_THAT(run(bare_train_command(folder, options + labels)),
                  EndedWith(0, fmt::format("{} of {} keep their weights", kept, count)));
      for (const std::string& name : c.tensors) {
        const std::vector<float> old = SafetensorsFile(model(c.architecture)).read(name),
                                 now = SafetensorsFile(model(folder)).read(name);
        const int64_t width = std::ssize(now) / count;
        const auto row = [width](const std::vector<float>& values, int id) {
          return std::vector(values.begin() + id * width, values.begin() + (id + 1) * width);
        };
        EXPECT_EQ(row(now, 0), row(old, 0)) << name;
        for (int i = 0; i < 6; ++i) EXPECT_EQ(row(now, first + 6 - i), row(old, c.first_unit + i)) << name;
        EXPECT_NE(row(now, first), row(old, c.first_unit)) << name;
        if (is_hybrid) {
          EXPECT_EQ(row(now, count - 1), row(old, 9)) << name;  // the end symbol comes last
        }
      }
    };
    const int unknown = is_hybrid ? 1 : 0;  // which a dictionary has only if it lists it
    expect_rows(architecture + "-longer", {"--dict", longer}, specials - unknown + 8, c.first_unit - unknown,
                specials - unknown + 6);
    expect_rows(architecture + "-turned", {"--labels-path", turned}, specials + 7, c.first_unit, specials + 6);
  }
}

TEST_F(Architectures, FineTuningInheritsTheSearchOnlyWithTheSameOutputs) {
  ASSERT_THAT(train_tiny("hybrid", "joint", {"--max-steps", "1", "--ctc-weight", "0.6", "--beam-width", "2"}),
              EndedWith(0));
  const auto search_with = [&](const std::string& alpha) {
    EXPECT_THAT(
        run(bare_train_command(alpha, {"--finetune-from", model("joint"), "--max-steps", "1", "--mtlalpha", alpha})),
        EndedWith(0));
    const Json stored = Json::parse(SafetensorsFile(model(alpha)).metadata().at("decode_options"));
    return Words{stored["decoder"].get<std::string>(), stored["ctc-weight"].get<std::string>(),
                 stored["beam-width"].get<std::string>()};
  };
  EXPECT_EQ(search_with("0.8"), Words({"beam", "0.6", "2"}));
  EXPECT_EQ(search_with("0"), Words({"beam", "0", "10"}));
  EXPECT_EQ(search_with("1"), Words({"greedy", "1", "10"}));
}

TEST_F(Architectures, WhatNeedsADecoderIsNotAcceptedSilentlyWithoutOne) {
  const Words by_accuracy = {"--criterion", "acc", "--val-manifest", val_csv};
  EXPECT_THAT(train("run", by_accuracy), EndedWith(2, "--criterion acc", "attention decoder"));
  EXPECT_THAT(train_tiny("transformer", "run", by_accuracy + Words{"--mtlalpha", "1"}),
              EndedWith(2, "--criterion acc"));
  EXPECT_THAT(run(bare_train_command("run", by_accuracy + Words{"--arch", "eend"})), EndedWith(2, "--criterion acc"));
  EXPECT_THAT(train("run", {"--max-steps", "1", "--ctc-weight", "0"}), EndedWith(0, "--ctc-weight 0 has no effect"));
  EXPECT_THAT(eval({"--model-path", trained_model, "--test-manifest", val_csv, "--ctc-weight", "0.0"}),
              EndedWith(0, "--ctc-weight 0 has no effect"));
}

TEST_F(Architectures, TheDefaultWindowFollowsTheKindOfFeatures) {
  const auto window_of = [&](const std::string& folder, const Words& options) {
    EXPECT_THAT(train(folder, options + Words{"--max-steps", "1"}), EndedWith(0));
    return Json::parse(SafetensorsFile(model(folder)).metadata().at("feature_options"))["window-size"];
  };
  EXPECT_EQ(window_of("mel", {}), "0.02");
  EXPECT_EQ(window_of("kaldi", {"--features", "kaldi-fbank", "--finetune-from", model("mel")}), "0.025");
  EXPECT_EQ(window_of("wide", {"--features", "kaldi-fbank", "--window-size", "0.032"}), "0.032");
  EXPECT_EQ(window_of("tuned", {"--features", "kaldi-fbank", "--finetune-from", model("wide")}), "0.032");
}

}  // namespace
}  // namespace ds::test::architectures_test
