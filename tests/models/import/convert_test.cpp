// Other systems' checkpoints on the command line.
#include <sstream>

#include "data/text/unicode.h"
#include "engine/io/safetensors.h"
#include "tests/models/import/pickling.h"
#include "tests/support/archive.h"
#include "tests/support/audio.h"
#include "tests/support/stored.h"
#include "tests/tools/support/program_test.h"

namespace ds::test::convert_test {
namespace {

namespace fs = std::filesystem;

class Convert : public ::testing::Test {
 protected:
  static Finished convert(const Words& words) { return run(Words{built("bin/dsengine-convert")} + words); }

  // The checkpoint itself, and the model file that it is converted to.
  Words both_forms(const fs::path& checkpoint, const Words& options = {}) const {
    EXPECT_THAT(convert(Words{checkpoint, out, "--overwrite"} + options), EndedWith(0));
    return {checkpoint, out};
  }

  static Json utterances(const std::string& model, const fs::path& manifest, const Words& options = {}) {
    const Finished eval = run(Words{built("bin/dsengine-eval"), "--model-path", model, "--test-manifest", manifest,
                                    "--devices", "cpu", "--threads", "1", "--json"} +
                              options);
    EXPECT_THAT(eval, EndedWith(0));
    return Json::parse(eval.out).at("utterances");
  }

  // A Kaldi directory of the features and texts of a golden file's utterances.
  fs::path golden_features(const std::string& stem, const Json& facts) const {
    const SafetensorsFile golden(stem + ".safetensors");
    std::string archive, index, texts;
    for (size_t i = 0; i < facts.size(); ++i) {
      const std::string name = fmt::format("eval.{}.features", i);
      const size_t offset = append_matrix(archive, std::to_string(i), golden.read(name), golden.entry(name).shape[1]);
      index += fmt::format("{} {}:{}\n", i, (dir / "set/feats.ark").string(), offset);
      texts += fmt::format("{} {}\n", i, facts[i].at("text").get<std::string>());
    }
    dir.write("set/feats.ark", archive);
    dir.write("set/feats.scp", index);
    return dir.write("set/text", texts).parent_path();
  }

  void expect_golden_outputs(const fs::path& checkpoint, const std::string& stem) const {
    const Json expected = Json::parse(read_file(stem + ".json")).at("utterances");
    const fs::path set = golden_features(stem, expected);
    for (const std::string& model : both_forms(checkpoint)) {
      SCOPED_TRACE(model);
      const Json found = utterances(model, set);
      ASSERT_EQ(found.size(), expected.size());
      for (size_t i = 0; i < found.size(); ++i) {
        const bool is_ctc = expected[i].contains("ctc_loss");
        const Json& greedy = expected[i].at("greedy");
        EXPECT_EQ(found[i].at("hypothesis"),
                  data::normalize_text((is_ctc ? greedy : greedy.at("text")).get<std::string>()));
        const double loss = expected[i].at(is_ctc ? "ctc_loss" : "loss");
        EXPECT_NEAR(found[i].at("loss").get<double>(), loss, 1e-4 * loss);
      }
    }
  }

  void expect_espnet_results(const fs::path& checkpoint) const {
    const fs::path folder = checkpoint.parent_path();
    const Json expected = Json::parse(read_file(folder / "result.json")).at("utts");
    for (const std::string& model : both_forms(checkpoint)) {
      const Json found = utterances(model, folder / "data.json",
                                    {"--search", "espnet-sequential", "--beam-width", "4", "--nbest", "3"});
      ASSERT_EQ(found.size(), expected.size());
      for (const Json& utterance : found) {
        const Json& best = expected.at(utterance.at("id").get<std::string>()).at("output");
        for (size_t n = 0; n < best.size(); ++n) {
          const Json& hypothesis = utterance.at("nbest").at(n);
          const std::string text = best[n].at("rec_text");
          EXPECT_EQ(hypothesis.at("text"), data::normalize_text(text.substr(0, text.find("<eos>"))));
          EXPECT_NEAR(hypothesis.at("score").get<double>(), best[n].at("score").get<double>(), 1e-4);
        }
      }
    }
  }

  TempDir dir;
  const std::string out = dir / "out.safetensors";
  const fs::path transformer = fixture("golden/ckpt_tf_none_tied_legacy.th");
};

TEST_F(Convert, P7ATransformerGivesItsPeersOutputs) {
  expect_golden_outputs(transformer, fixture("golden/tf_none_tied"));
}

TEST_F(Convert, P7AnEspnetModelGivesItsPeersResults) {
  expect_espnet_results(fixture("golden/hybrid_checkpoint/model.acc.best"));
}

// The reference model with its first layer widened to the 83 columns of ESPnet's recipes.
py::StateDict wide_espnet_model() {
  const SafetensorsFile golden(fixture("golden/hybrid_blstmp_eval.safetensors"));
  py::StateDict state;
  for (const auto& [name, entry] : golden.entries()) {
    if (name.starts_with("w.enc.enc.0.birnn0.weight_ih")) {
      state.add(name.substr(2), {entry.shape[0], 83}, hiss(entry.shape[0] * 83, 1));
    } else if (name.starts_with("w.")) {
      state.add(name.substr(2), entry.shape, golden.read(name));
    }
  }
  return state;
}

TEST_F(Convert, P7AnEspnetModelGivesForAudioWhatItGivesForKaldisDump) {
  const py::StateDict state = wide_espnet_model();
  const std::string checkpoint = dir.write("model.acc.best", py::zip_file(state.object(), state.storages()));
  std::string conf = read_file(fixture("golden/hybrid_checkpoint/model.json"));
  dir.write("model.json", conf.replace(conf.find("11"), 2, "83"));
  // The bands have mean 10 and deviation 4, and the pitch features 0 and 0.5.
  dir.write("cmvn.ark",
            "[\n" + py::repeated("10 ", 80) + "0 0 0 1\n" + py::repeated("116 ", 80) + "0.25 0.25 0.25 0 ]\n");

  const SafetensorsFile kaldi(fixture("golden/kaldi_features.safetensors"));
  const std::vector<float> bands = kaldi.read("fbank80.utt1"), pitch = kaldi.read("pitch3.utt1");
  std::vector<float> dump, samples;
  for (size_t t = 0; t < pitch.size() / 3; ++t) {
    for (size_t i = 0; i < 83; ++i) dump.push_back(i < 80 ? (bands[80 * t + i] - 10) / 4 : 2 * pitch[3 * t + i - 80]);
  }
  for (const int16_t sample : integers_in<int16_t>(kaldi, "pcm.utt1"))
    samples.push_back(static_cast<float>(sample) / 32768);
  std::string archive;
  const size_t offset = append_matrix(archive, "a", dump, 83);
  dir.write("dump/feats.scp", fmt::format("a {}:{}\n", dir.write("feats.ark", archive).string(), offset));
  dir.write("dump/text", "a FACE BAD\n");
  dir.write("a.wav", wav_bytes(samples));

  EXPECT_THAT(convert({checkpoint, out}), EndedWith(0, "assumed --mel-bands 80 --pitch --sample-rate 16000"));
  const Json expected = utterances(checkpoint, dir / "dump").at(0);
  const Json found = utterances(out, dir.write("audio.csv", "audio,text\na.wav,FACE BAD\n")).at(0);
  EXPECT_EQ(found.at("hypothesis"), expected.at("hypothesis"));
  EXPECT_NEAR(found.at("loss").get<double>(), expected.at("loss").get<double>(), 0.01);
}

TEST_F(Convert, P7TheOtherReferenceRecognisersGiveTheirPeersOutputs) {
  DS_REQUIRE_REFERENCE();
  expect_golden_outputs(reference("golden/ckpt_ds2_bigru_2018.pth"), reference("golden/ds2_bigru"));
  expect_golden_outputs(reference("golden/ckpt_ds2_unilstm_v21.pth"), reference("golden/ds2_unilstm"));
  expect_golden_outputs(reference("golden/ckpt_ds2_bilstm_lightning.ckpt"), reference("golden/ds2_bilstm"));
  expect_golden_outputs(reference("golden/ckpt_tf_none_zip.th"), reference("golden/tf_none"));
  expect_espnet_results(reference("golden/hybrid_checkpoint/model.legacy.best"));
  // These two were trained further, and only their weights have a reference.
  EXPECT_THAT(convert({reference("golden/ckpt_tf_none_after3_legacy.th"), out, "--overwrite"}), EndedWith(0));
  EXPECT_THAT(convert({reference("golden/hybrid_checkpoint/snapshot.ep.1"), out, "--overwrite"}),
              EndedWith(0, "model.json"));
}

// The peer writes fewer decimals and fields.
std::string turns_in(const std::string& rttm) {
  std::istringstream lines(rttm);
  std::string turns, unused, speaker;
  double start = 0, duration = 0;
  while (lines >> unused >> unused >> unused >> start >> duration >> unused >> unused >> speaker &&
         getline(lines, unused))
    turns += fmt::format("{} {:.2f} {:.2f}\n", speaker, start, duration);
  return turns;
}

TEST_F(Convert, P7EendGivesItsPeersTurns) {
  DS_REQUIRE_REFERENCE();
  const auto turns = [](const std::string& model, const Words& options) {
    return turns_in(run(Words{built("bin/dsengine-diarize"), "--model-path", model, "--devices", "cpu",
                              reference("golden/eend_data/wav/recA.wav"), reference("golden/eend_data/wav/recB.wav")} +
                        options)
                        .out);
  };
  const fs::path folder = reference("golden/eend_checkpoint");
  ASSERT_THAT(turns_in(read_file(folder / "hyp_0.5_1.rttm")), Mentions("recA_0 0.30 1.40", "recB_1"));
  const Words as_peer = {"--no-link-speakers", "--no-discount-silence"};
  EXPECT_EQ(turns(folder / "avg.th", as_peer), turns_in(read_file(folder / "hyp_0.5_1.rttm")));
  EXPECT_EQ(turns(folder / "transformer_gpu_legacy.th", as_peer + Words{"--median", "11"}),
            turns_in(read_file(folder / "hyp_0.5_11.rttm")));
  both_forms(folder / "avg.th", as_peer + Words{"--threshold", "0.7", "--median", "5"});
  EXPECT_EQ(turns(out, {}), turns_in(read_file(folder / "hyp_0.7_5.rttm")));
}

TEST_F(Convert, ItSaysWhatItAssumedAndStoresWhatItIsGiven) {
  const Finished done = convert({transformer, out, "--decoder", "beam", "--last-tanh", "--cmvn-path", "none.ark"});
  EXPECT_THAT(done, EndedWith(0, "end2end-asr-pytorch", "assumed --edge-padding reflect", "--last-tanh has no effect",
                              "--cmvn-path has no effect"));
  EXPECT_THAT(done.out, Mentions("out.safetensors: transformer", "32 labels"));
  EXPECT_THAT(SafetensorsFile(out).metadata().at("decode_options"), Mentions(R"("decoder":"beam")"));
  EXPECT_THAT(convert({transformer, out, "--edge-padding", "zero", "--overwrite"}).err,
              ::testing::Not(Mentions("warning")));
  EXPECT_THAT(SafetensorsFile(out).metadata().at("feature_options"), Mentions(R"("edge-padding":"zero")"));
}

TEST_F(Convert, OneOfOurCheckpointsLosesItsOptimiser) {
  const fs::path checkpoint = fixture("models/format1-run/checkpoint-00000010.safetensors");
  EXPECT_THAT(convert({checkpoint, out, "--threshold", "0.4"}), EndedWith(0, "--threshold has no effect"));
  EXPECT_EQ(SafetensorsFile(out).read("fc.0.module.1.weight"),
            SafetensorsFile(checkpoint).read("fc.0.module.1.weight"));
  EXPECT_FALSE(SafetensorsFile(out).entries().contains("optimizer.moment1.fc.0.module.1.weight"));
}

TEST_F(Convert, P6NoOtherFileIsOverwritten) {
  const std::string foreign = dir.write("foreign.safetensors", "weights");
  EXPECT_THAT(convert({transformer, foreign}), EndedWith(2, "foreign.safetensors exists"));
  EXPECT_THAT(convert({foreign, foreign}), EndedWith(2, "is an input"));
  EXPECT_THAT(convert({foreign, dir.path()}), EndedWith(2, "is an input"));
  EXPECT_THAT(convert({transformer, dir / "out.pth"}), EndedWith(2, ".safetensors"));
  EXPECT_THAT(convert({transformer, dir / "folder"}), EndedWith(1, "Hugging Face folder"));
  EXPECT_THAT(convert({transformer}), EndedWith(2, "IN and OUT"));
  EXPECT_THAT(convert({foreign, out}), EndedWith(1, "foreign.safetensors", "text"));
  EXPECT_EQ(read_file(foreign), "weights");
  EXPECT_FALSE(fs::exists(out));
}

class Limits : public Convert {
 protected:
  // With 1 GB of address space.
  Finished capped(const std::string& bytes) const {
    return run({"/bin/sh", "-c", R"(ulimit -v 1000000 && exec "$@")", "sh", built("bin/dsengine-convert"),
                dir.write("in.pth", bytes), out});
  }
  static std::string with_header(const std::string& header, size_t data = 0) {
    return py::bytes_of<uint64_t>({header.size()}) + header + std::string(data, '\0');
  }
};

TEST_F(Limits, PicklesThatWouldFillMemoryAreRefused) {
  EXPECT_THAT(capped(py::legacy_file("N" + std::string(2'000'000, '\x85'))), EndedWith(1, "limit of 2000000"));
  EXPECT_THAT(capped(py::legacy_file("Nr\xff\xff\xff\xff")), EndedWith(1, "memo key", "limit"));
  EXPECT_THAT(capped(py::legacy_file("X\xff\xff\xff\xff")), EndedWith(1, "limit of 64 MiB"));
  // Each level holds the one below twice.
  EXPECT_THAT(capped(py::legacy_file("N" + py::repeated("2\x86", 200))), EndedWith(1, "no state_dict"));

  py::StateDict state;
  state.add("rnns.0.rnn.weight_hh_l0", {1, 1}, {0});
  state.add("rnns.0.rnn.weight_hh_l0_reverse", {1, 1}, {0});
  const std::string labels = '(' + py::text(std::string(100'000, 'a')) + std::string(100'000, '2') + 't';
  EXPECT_THAT(capped(py::legacy_file(py::dict({{"state_dict", state.object()}, {"labels", labels}}), state.storages())),
              EndedWith(1, "256 bytes"));
}

TEST_F(Limits, AFileCannotClaimMoreValuesThanItHolds) {
  const py::Storages one = {{"0", std::string(4, '\0')}};
  EXPECT_THAT(capped(py::zip_file(py::dict({{"w", py::tensor({"0", 1}, 0, {65536, 65536}, {0, 0})}}), one)),
              EndedWith(1, "more values than the file stores"));
  EXPECT_THAT(capped(py::legacy_file(py::dict({{"w", py::tensor({"0", int64_t{1} << 40}, 0, {1}, {1})}}), one)),
              EndedWith(1, "cut short"));
  py::Entries aliases;
  for (int i = 0; i < 5; ++i) aliases.emplace_back(std::to_string(i), py::tensor({"0", 1}, 0, {1}, {1}));
  EXPECT_THAT(capped(py::zip_file(py::dict(aliases), one)), EndedWith(1, "over 4 times"));
  EXPECT_THAT(capped(py::zip_file("N", {{"0", std::string(20 << 20, '\0')}}, true)),
              EndedWith(1, "unpacks to over 4 times"));

  const std::string entry = R"({"dtype":"F32","shape":[1],"data_offsets":[0,4]})";
  EXPECT_THAT(capped(with_header("{\"a\":" + entry + ",\"b\":" + entry + '}', 4)), EndedWith(1, "shares its bytes"));
  EXPECT_THAT(capped(py::bytes_of<uint64_t>({uint64_t{1} << 31}) + "{}"), EndedWith(1, "limit of 16 MiB"));
  EXPECT_THAT(capped(with_header(R"({"__metadata__":{"dsengine_format":"1","arch":"eend","arch_options":")" +
                                 std::string(1 << 20, '[') + "\"}}")),
              EndedWith(1, "nested too deeply"));
}

}  // namespace
}  // namespace ds::test::convert_test
