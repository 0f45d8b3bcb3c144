// The Conformer against transformers, through the folders that tests/fixtures/parakeet/make.py saved.
#include <array>

#include "models/open/hugging_face.h"
#include "models/open/open_model.h"
#include "models/registry.h"
#include "tests/support/device/on_each_device.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"
#include "tests/support/golden/golden.h"

namespace ds::test::conformer_test {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr std::array kVariants = {"4x", "4x_no_bias", "8x", "8x_no_bias"};

fs::path saved(const std::string& variant) { return fixture("parakeet/" + variant); }

// transformers had the utterances one at a time, and here they share a batch.
void expect_infers_as_transformers(Stream& stream, const Model& model, const Golden& golden) {
  Doubles expected;
  for (int i = 0; i < kGoldenUtterances; ++i) append(expected, golden.values(fmt::format("eval.{}.log_probs", i)));
  Context ctx(stream, Mode::inference);
  const Var found = model.forward(ctx, batch_of(golden, "eval.{}.features"), nullptr).ctc_log_probs;
  EXPECT_TRUE(within(found.value().to_host(stream), expected, golden.tolerance("outputs_max_abs")));
}

TEST_P(OnEachDevice, P7ConformerInfersAsTransformers) {
  for (const char* variant : kVariants) {
    SCOPED_TRACE(variant);
    expect_infers_as_transformers(stream(), *open_model(saved(variant), stream()), Golden(saved(variant)));
  }
}

TEST_P(OnEachDevice, P7ConformerTrainsAsTransformers) {
  for (const char* variant : kVariants) {
    SCOPED_TRACE(variant);
    expect_one_step_matches(stream(), *open_model(saved(variant), stream()), Golden(saved(variant)));
  }
}

class Parakeet : public ::testing::Test {
 protected:
  // A copy of a saved model, with one value of one file changed.
  fs::path changed(const std::string& file, const char* pointer, const json& value) const {
    fs::copy(saved("8x"), dir.path(), fs::copy_options::overwrite_existing | fs::copy_options::recursive);
    json content = json::parse(read_file(dir / file));
    content[json::json_pointer(pointer)] = value;
    return dir.write(file, content.dump()).parent_path();
  }
  std::string refusal(const fs::path& folder) const {
    return error_of([&] { open_model(folder, *cpu); });
  }
  std::string export_refusal(const Settings& features) const {
    const auto architecture = make_architecture("conformer");
    apply_settings(*architecture,
                   {{"hidden-size", "4"}, {"num-hidden-layers", "1"}, {"subsampling-conv-channels", "1"}});
    const Model model(*architecture, overlay<data::FeatureOptions>(features, {}), data::Labels({"_", "a"}, 0));
    return error_of([&] { export_hugging_face(model, *cpu, dir / "out"); });
  }

  TempDir dir;
  std::unique_ptr<Stream> cpu = kernels::open_stream(Device::cpu(), {});
};

TEST_F(Parakeet, IsTheSameModelAfterItIsWrittenBack) {
  const auto model = open_model(saved("8x_no_bias"), *cpu);
  EXPECT_EQ(model->labels().blank(), model->labels().size() - 1);
  export_hugging_face(*model, *cpu, dir / "out");
  const auto again = open_model(dir / "out", *cpu);
  expect_infers_as_transformers(*cpu, *again, Golden(saved("8x_no_bias")));
  EXPECT_EQ(again->architecture_settings(), model->architecture_settings());
  EXPECT_EQ(settings_of(again->features().options()), settings_of(model->features().options()));
  EXPECT_EQ(again->labels().symbols(), model->labels().symbols());
}

TEST_F(Parakeet, TakesItsFeaturesFromThePreprocessor) {
  const auto features_with = [&](const char* pointer, const json& value) {
    return open_model(changed("processor_config.json", pointer, value), *cpu)->features().options();
  };
  const data::FeatureOptions features = features_with("/feature_extractor/sampling_rate", 22050);
  EXPECT_EQ(features.front_end, &data::kNemoMel);
  EXPECT_EQ(features.normalize, data::Normalization::band);
  EXPECT_EQ(features.window_samples(), 400);
  EXPECT_EQ(features.stride_samples(), 160);
  EXPECT_EQ(features.kaldi.preemphasis, 0.97);
  EXPECT_EQ(features_with("/feature_extractor/preemphasis", nullptr).kaldi.preemphasis, 0);
}

TEST_F(Parakeet, P6NamesWhatItCannotLoad) {
  const auto with_config = [&](const char* pointer, const json& value) {
    return refusal(changed("config.json", pointer, value));
  };
  EXPECT_THAT(with_config("/encoder_config/hidden_act", "gelu"), Mentions("config.json", "hidden_act", "gelu"));
  EXPECT_THAT(with_config("/encoder_config/subsampling_factor", 16), Mentions("subsampling_factor", "16"));
  EXPECT_THAT(with_config("/encoder_config/num_hidden_layers", 3), Mentions("Missing", "encoder.layers.2."));
  EXPECT_THAT(with_config("/pad_token_id", 41), Mentions("blank's id is 41"));
  EXPECT_THAT(with_config("/model_type", "parakeet_aed"), Mentions("parakeet_aed", "parakeet_ctc"));
  EXPECT_THAT(refusal(changed("processor_config.json", "/feature_extractor/n_fft", 400)), Mentions("n_fft", "512"));
  EXPECT_THAT(refusal(changed("tokenizer.json", "/model/type", "WordPiece")), Mentions("tokenizer.json", "WordPiece"));
  fs::remove(dir / "tokenizer.json");
  EXPECT_THAT(refusal(dir.path()), Mentions("has no tokenizer.json"));
}

TEST_F(Parakeet, P6IsNotWrittenWithFeaturesThatTransformersLacks) {
  EXPECT_THAT(export_refusal({{"features", "log-mel"}}), Mentions("nemo-mel"));
  EXPECT_THAT(export_refusal({{"features", "nemo-mel"}, {"normalize", "band"}, {"mel-bands", "30"}}),
              Mentions("--mel-bands", "30"));
  EXPECT_FALSE(fs::exists(dir / "out"));
}

TEST(Conformer, RefusesSizesThatDoNotFitTogether) {
  const auto refusal = [](const Settings& settings) {
    const auto architecture = make_architecture("conformer");
    apply_settings(*architecture, settings);
    ParameterStore store;
    return error_of<UsageError>([&] { architecture->build(Scope(store), {.feature_width = 8, .classes = 3}); });
  };
  EXPECT_THAT(refusal({{"hidden-size", "9"}, {"num-attention-heads", "3"}}), Mentions("--hidden-size", "even"));
  EXPECT_THAT(refusal({{"num-attention-heads", "3"}}), Mentions("--num-attention-heads 3"));
  EXPECT_THAT(refusal({{"conv-kernel-size", "8"}}), Mentions("--conv-kernel-size", "odd"));
}

}  // namespace
}  // namespace ds::test::conformer_test
