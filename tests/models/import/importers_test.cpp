#include <array>
#include <cmath>

#include "engine/model/model_file.h"
#include "models/open/open_model.h"
#include "tests/models/import/pickling.h"
#include "tests/support/errors.h"

namespace ds::test::importers_test {
namespace {

namespace fs = std::filesystem;
using ::testing::Not;

class Importers : public ::testing::Test {
 protected:
  std::unique_ptr<Model> open(const fs::path& path, const Settings& given = {}) {
    warnings.clear();
    return open_model(path, *stream, {given, [this](const std::string& text) { warnings += text + '\n'; }});
  }
  std::string refusal(const fs::path& path, const Settings& given = {}) {
    return error_of([&] { open(path, given); });
  }
  Settings features_of(const fs::path& path, const Settings& given = {}) {
    return settings_of(open(path, given)->features().options());
  }

  void expect_weights(const Model& model, const fs::path& golden, const std::string& prefix) const {
    const SafetensorsFile file(golden);
    for (const Parameter& parameter : model.parameters().all())
      EXPECT_TRUE(parameter.var().value().to_host(*stream) == file.read(prefix + parameter.name())) << parameter.name();
  }

  // The golden tensors that start with `prefix`, each under the name that `rename` gives it, or left out for "".
  static py::StateDict state_dict(const std::string& golden, const std::string& prefix,
                                  const std::function<std::string(std::string)>& rename = std::identity()) {
    const SafetensorsFile file(fixture("golden/" + golden + ".safetensors"));
    py::StateDict state;
    for (const auto& [name, entry] : file.entries()) {
      if (!name.starts_with(prefix) || entry.dtype != "F32") continue;
      if (const std::string to = rename(name.substr(prefix.size())); !to.empty())
        state.add(to, entry.shape, file.read(name));
    }
    return state;
  }

  fs::path deepspeech_file(const py::StateDict& state, const py::Entries& more = {}) const {
    py::Entries top = {{"state_dict", state.object()},
                       {"labels", py::text("_'ABCDEFGHIJKLMNOPQRSTUVWXYZ ")},
                       {"audio_conf", py::dict({{"sample_rate", py::integer(8000)}})}};
    top.insert(top.end(), more.begin(), more.end());
    return dir.write("deepspeech.pth", py::legacy_file(py::dict(top), state.storages()));
  }

  // The reference ESPnet model, where a recipe leaves it. Its features have 11 columns.
  fs::path espnet_recipe(const std::string& from = "\"train.json\"",
                         const std::string& to = "\"dump/tr_it/deltafalse/data.json\"") const {
    std::string conf = read_file(fixture("golden/hybrid_checkpoint/model.json"));
    dir.write("exp/run/results/model.json", conf.replace(conf.find(from), from.size(), to));
    return dir.write("exp/run/results/model.acc.best", read_file(fixture("golden/hybrid_checkpoint/model.acc.best")));
  }
  static std::string cmvn_of_width(int width) {
    return "[\n" + py::repeated("20 ", width) + "10\n" + py::repeated("90 ", width) + "0 ]\n";
  }

  TempDir dir;
  std::unique_ptr<Stream> stream = kernels::open_stream(Device::cpu(), {});
  std::string warnings;
};

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  const size_t at = text.find(from);
  return at == std::string::npos ? text : text.replace(at, from.size(), to);
}

TEST_F(Importers, P7EveryReferenceCheckpointHoldsItsWeights) {
  DS_REQUIRE_REFERENCE();
  const std::vector<std::array<std::string, 3>> cases = {
      {"ckpt_ds2_bigru_2018.pth", "ds2_bigru", "weight."},
      {"ckpt_ds2_unilstm_v21.pth", "ds2_unilstm", "weight."},
      {"ckpt_ds2_bilstm_lightning.ckpt", "ds2_bilstm", "weight."},
      {"ckpt_tf_none_zip.th", "tf_none", "weight."},
      {"ckpt_tf_none_tied_legacy.th", "tf_none_tied", "weight."},
      {"ckpt_tf_none_after3_legacy.th", "tf_none_train", "after3."},
      {"hybrid_checkpoint/model.acc.best", "hybrid_blstmp_eval", "w."},
      {"hybrid_checkpoint/model.legacy.best", "hybrid_blstmp_eval", "w."},
      {"eend_checkpoint/avg.th", "eend_2spk_eval", "w."},
      {"eend_checkpoint/transformer_gpu_legacy.th", "eend_2spk_eval", "w."}};
  for (const auto& [checkpoint, golden, prefix] : cases) {
    SCOPED_TRACE(checkpoint);
    expect_weights(*open(reference("golden/" + checkpoint)), reference("golden/" + golden + ".safetensors"), prefix);
  }
}

// The snapshot comes from a run in float32, and the reference from one in float64.
TEST_F(Importers, P7AnEspnetSnapshotHoldsItsWeights) {
  DS_REQUIRE_REFERENCE();
  const SafetensorsFile golden(reference("golden/hybrid_blstmp_train_equal.safetensors"));
  const auto model = open(reference("golden/hybrid_checkpoint/snapshot.ep.1"));
  for (const Parameter& parameter : model->parameters().all()) {
    const std::vector<float> found = parameter.var().value().to_host(*stream),
                             expected = golden.read("w3." + parameter.name());
    for (size_t i = 0; i < found.size(); ++i) ASSERT_NEAR(found[i], expected.at(i), 1e-5) << parameter.name();
  }
}

TEST_F(Importers, P7EachGenerationOfDeepSpeechGetsItsOwnWindow) {
  DS_REQUIRE_REFERENCE();
  const auto window_of = [&](const std::string& name) {
    const Settings features = features_of(reference("golden/ckpt_ds2_" + name));
    return fmt::format("{} {} {} {}", features.at("sample-rate"), features.at("window"), features.at("window-symmetry"),
                       features.at("edge-padding"));
  };
  EXPECT_EQ(window_of("bigru_2018.pth"), "16000 hamming symmetric reflect");
  EXPECT_EQ(window_of("unilstm_v21.pth"), "8000 hamming periodic reflect");
  EXPECT_EQ(window_of("bilstm_lightning.ckpt"), "8000 hamming periodic zero");
  EXPECT_THAT(warnings, Not(Mentions("no audio settings")));
}

TEST_F(Importers, WhatIsAssumedIsSaidUnlessItIsGiven) {
  const fs::path path =
      deepspeech_file(state_dict("ds2_birnn", "weight.", [](const auto& name) { return "module." + name; }),
                      {{"pytorch-lightning_version", py::text("1.10.0rc1")}});
  expect_weights(*open(path), fixture("golden/ds2_birnn.safetensors"), "weight.");
  EXPECT_THAT(warnings, Mentions("assumed --edge-padding zero --window-symmetry symmetric"));
  EXPECT_EQ(features_of(path, {{"edge-padding", "reflect"}}).at("edge-padding"), "reflect");
  EXPECT_THAT(warnings, Not(Mentions("edge-padding")));
}

TEST_F(Importers, MissingSurplusAndMisshapenTensorsAreNamedBeforeMemoryIsTaken) {
  py::StateDict state = state_dict("ds2_birnn", "weight.", [](const std::string& name) {
    return name == "fc.0.module.0.bias" ? "fc.extra" : name == "conv.seq_module.0.bias" ? "" : name;
  });
  state.add("conv.seq_module.0.bias", {2}, {0, 0});
  EXPECT_THAT(refusal(deepspeech_file(state)),
              Mentions("deepspeech.pth", "Missing: fc.0.module.0.bias", "Surplus: fc.extra",
                       "conv.seq_module.0.bias is [2] instead of [32]"));
  EXPECT_EQ(stream->memory_use().peak_in_use, 0);
}

TEST_F(Importers, WeightsThatDivergedAreRefused) {
  py::StateDict state = state_dict("ds2_birnn", "weight.");
  state.add("conv.seq_module.0.bias", {32}, std::vector<float>(32, NAN));
  EXPECT_THAT(refusal(deepspeech_file(state)), Mentions("conv.seq_module.0.bias", "not finite"));
}

TEST_F(Importers, AnOldLookaheadBecomesAConvolution) {
  py::StateDict state = state_dict("ds2_birnn", "weight.",
                                   [](const std::string& name) { return name.ends_with("_reverse") ? "" : name; });
  state.add("lookahead.0.weight", {13, 21}, std::vector<float>(13 * 21, 1));
  EXPECT_EQ(open(deepspeech_file(state))->architecture_settings().at("lookahead-context"), "21");
}

TEST_F(Importers, WeightsAloneNeedLabelsAndHeads) {
  const py::StateDict state = state_dict("tf_none", "weight.");
  const fs::path path = dir.write("weights.pt", py::zip_file(state.object(), state.storages()));
  EXPECT_THAT(refusal(path), Mentions("weights.pt", "--num-heads"));
  EXPECT_THAT(refusal(path, {{"num-heads", "3"}}), Mentions("labels.json", "--labels-path"));
  dir.write("labels.json", R"(["_'abcdefghijklmnopqrstuvwxyz "])");
  const auto model = open(path, {{"num-heads", "3"}});
  EXPECT_EQ(model->architecture_settings().at("dim-value"), "4");
  EXPECT_EQ(model->labels().normalize("It's"), "it's");
}

TEST_F(Importers, AnEspnetModelTakesAudioOnceItsRecipeHasStatistics) {
  const fs::path path = espnet_recipe();
  EXPECT_EQ(features_of(path).at("features"), "ready");
  EXPECT_THAT(warnings, Mentions("not audio", "--cmvn-path", "assumed --no-last-tanh"));

  dir.write("data/tr_it/cmvn.ark", cmvn_of_width(11));
  dir.write("conf/fbank.conf",
            "# for telephones\r\n--sample-frequency=8000 \r\n--num-mel-bins=8 # few\r\n--dither=0\r\n");
  const data::FeatureOptions features = open(path)->features().options();
  EXPECT_EQ(features.front_end, &data::kKaldiFbank);
  EXPECT_EQ(features.sample_rate, 8000);
  EXPECT_EQ(features.window_samples(), 200);
  EXPECT_TRUE(features.kaldi.pitch);
  EXPECT_EQ(features.cmvn.sums, std::vector<double>(11, 20));

  const fs::path conf = dir.write("conf/fbank.conf", "--num-mel-bins=8\n--htk-compat=true\n");
  EXPECT_EQ(features_of(path).at("features"), "ready");
  EXPECT_THAT(warnings, Mentions("fbank.conf", "--htk-compat=true is not supported"));
  EXPECT_THAT(refusal(path, {{"fbank-conf", conf}}), Mentions("--htk-compat=true is not supported"));
  EXPECT_THAT(refusal(path, {{"cmvn-path", dir.write("other.ark", cmvn_of_width(83))}}),
              Mentions("width 83", "takes 11"));
}

TEST_F(Importers, WhatEspnetHasAndWeLackIsRefusedByName) {
  EXPECT_THAT(refusal(espnet_recipe(R"("dtype": "lstm")", R"("dtype": "gru")")), Mentions("--dtype gru"));
  EXPECT_THAT(refusal(espnet_recipe("\"location\"", "\"coverage\"")), Mentions("--atype", "coverage"));
  EXPECT_THAT(refusal(espnet_recipe("e2e_asr:", "e2e_asr_transducer:")), Mentions("transducer"));
  EXPECT_THAT(refusal(espnet_recipe("\"char_list\"", "")), Mentions("model.json", "line"));
  const fs::path path = espnet_recipe();
  fs::remove(path.parent_path() / "model.json");
  EXPECT_THAT(refusal(path), Mentions("needs its model.json"));
}

TEST_F(Importers, EspnetsFirstReleasesHaveOtherNamesAndAPickledConf) {
  const py::StateDict state = state_dict("hybrid_blstmp_eval", "w.", [](const std::string& name) {
    return "predictor." +
           replaced(replaced(replaced(name, "enc.enc.0", "enc.enc1"), "birnn", "bilstm"), "att.0.", "att.");
  });
  std::string conf =
      "(I11\nI12\nccopy_reg\n_reconstructor\np0\n(cargparse\nNamespace\np1\nc__builtin__\nobject\np2\nNtp3\nRp4\n(dp5\n"
      "S'etype'\nS'blstmp'\nsS'atype'\nS'location'\nsS'subsample'\nS'1_2_2_1'\nsS'mtlalpha'\nF0.3\nsS'lsm_type'\nS''"
      "\ns";
  for (const auto& [name, value] : std::map<std::string, int>{{"elayers", 3},
                                                              {"eunits", 16},
                                                              {"eprojs", 20},
                                                              {"adim", 14},
                                                              {"aconv_chans", 3},
                                                              {"aconv_filts", 4},
                                                              {"dlayers", 2},
                                                              {"dunits", 18}})
    conf += fmt::format("S'{}'\nI{}\ns", name, value);
  conf += "S'char_list'\n(lp6\n";
  for (const char* token : {"<blank>", "<unk>", "<space>", "\\u3042", "B", "C", "D", "E", "F", "G", "H", "<eos>"})
    conf += fmt::format("V{}\na", token);
  dir.write("model.conf", conf + "sbtp7\n.");
  const auto model = open(dir.write("model.acc.best", py::legacy_file(state.object(), state.storages())));
  expect_weights(*model, fixture("golden/hybrid_blstmp_eval.safetensors"), "w.");
  EXPECT_EQ(model->architecture_settings().at("last-tanh"), "true");
  EXPECT_EQ(model->labels().symbols().at(3), "あ");
}

TEST_F(Importers, EendsYamlIsFoundInItsRecipe) {
  const py::StateDict state = state_dict("eend_3spk_eval", "w.");
  const fs::path path = dir.write("exp_large/models/avg.th", py::zip_file(state.object(), state.storages()));
  dir.write("conf/base/train.yaml", "transformer_encoder_n_heads: 4\n");
  dir.write("conf/large/infer.yaml", "chunk_size: 70\n");
  dir.write("conf/large/train.yaml",
            "sampling_rate: 8000\nframe_size: 256\ninput_transform: logmel23\n"
            "context_size: 7\ntransformer_encoder_n_heads: 1\nlr: 1e-5\n");
  const auto model = open(path);
  EXPECT_EQ(model->architecture_settings().at("transformer-encoder-n-heads"), "1");
  EXPECT_EQ(model->architecture_settings().at("num-speakers"), "3");
  EXPECT_EQ(model->features().options().eend.frame_shift, 256);
  EXPECT_EQ(model->decoding().at("chunk-size"), "70");
  EXPECT_THAT(refusal(path, {{"model-conf", dir.write("plain.yaml", "input_transform: ''\n")}}), Mentions("width 513"));
  EXPECT_THAT(refusal(path, {{"model-conf", dir.write("bad.yaml", "a: 1\nb: [\n")}}), Mentions("bad.yaml line"));
}

TEST_F(Importers, StrangersAreToldWhatTheyAre) {
  const auto of = [&](const std::string& bytes) { return refusal(dir.write("file.pth", bytes)); };
  const auto with_tensor = [&](const std::string& name) {
    py::StateDict state;
    state.add(name, {1}, {0});
    state.add("rnns.0.rnn.weight_ih_l0", {1}, {0});
    return of(py::zip_file(state.object(), state.storages()));
  };
  EXPECT_THAT(of("version https://git-lfs.github.com/spec/v1\noid sha256:00\n"), Mentions("file.pth", "git lfs pull"));
  EXPECT_THAT(of("\n<!DOCTYPE html><title>Sign in</title>"), Mentions("web page"));
  EXPECT_THAT(of("\x1f\x8b\x08"), Mentions("gzip"));
  EXPECT_THAT(of(""), Mentions("empty"));
  EXPECT_THAT(of("\x80\x04N."), Mentions("pickle that torch.save() did not write"));
  EXPECT_THAT(of(py::zip_archive({{"exp/model.acc.best", "x"}})), Mentions("unzip"));
  EXPECT_THAT(of(py::zip_archive({{"enc/W.npy", "x"}})), Mentions("Chainer"));
  EXPECT_THAT(of(py::zip_archive({{"m/data.pkl", "N."}, {"m/constants.pkl", "N."}})), Mentions("TorchScript"));
  EXPECT_THAT(of(py::zip_file(py::call("model\nDeepSpeech", {}) + py::dict({{"_modules", "}"}}) + 'b')),
              Mentions("whole pickled module", "state_dict()"));
  EXPECT_THAT(of(py::zip_file(py::dict({{"epoch", "K\1"}}))), Mentions("no state_dict"));
  EXPECT_THAT(with_tensor("conv.0.weight"), Mentions("v1.2 or earlier"));
  EXPECT_THAT(refusal(fixture("golden/ctc.safetensors")), Mentions("not a dsengine model", "tensors"));
  EXPECT_THAT(refusal(dir / "absent.pth"), Mentions("absent.pth", "No such file"));
}

TEST_F(Importers, AnImportHasTheChecksumOfItsModelFile) {
  const fs::path path = fixture("golden/ckpt_tf_none_tied_legacy.th");
  const auto model = open(path);
  save_model(dir / "model.safetensors", *model, *stream);
  EXPECT_EQ(model_checksum(path, *model, *stream), CheckedFile(dir / "model.safetensors").checksum());
}

}  // namespace
}  // namespace ds::test::importers_test
