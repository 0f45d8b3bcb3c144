// pyannote's segmenter and 3D-Speaker's embedder, against their own code's tensors and on real speech.
#include <cmath>
#include <numeric>

#include "data/audio/audio_file.h"
#include "data/diarization/rttm.h"
#include "engine/io/safetensors.h"
#include "engine/model/clustering_network.h"
#include "models/open/open_model.h"
#include "tests/support/audio.h"
#include "tests/tools/support/program_test.h"

namespace ds::test::published_diarizer_test {
namespace {

using Floats = std::vector<float>;

constexpr int64_t kRate = 16000;

Floats golden(const std::string& file, const std::string& name) {
  return SafetensorsFile(reference("golden/diarization/" + file + ".safetensors")).read(name);
}

double length_of(const Floats& values) {
  return std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
}

class PublishedDiarizer : public ::testing::Test {
 protected:
  void SetUp() override {
    DS_REQUIRE_REFERENCE();
    if (!std::filesystem::exists(segmenter)) GTEST_SKIP() << "tests/diarizer_weights.sh has not downloaded the weights";
    ASSERT_THAT(convert({segmenter, model_path, "--embedder", embedder}), EndedWith(0));
  }

  static Finished convert(const Words& words) { return run(Words{built("bin/dsengine-convert")} + words); }
  Finished diarize(const Words& words) const {
    return run(Words{built("bin/dsengine-diarize"), "--devices", "cpu", "--model-path", model_path} + words);
  }
  std::vector<data::Turn> turns_in(const Floats& samples, const Words& options = {}, int rate = kRate) const {
    const Finished finished = diarize(options + Words{dir.write("a.wav", wav_bytes(samples, {.sample_rate = rate}))});
    EXPECT_EQ(finished.status, 0) << finished.err;
    return finished.out.empty() ? std::vector<data::Turn>() : data::parse_rttm("", finished.out).at(0).items;
  }
  static Floats excerpt(const std::string& name, double from, double to, int rate = kRate) {
    const Floats all = data::read_audio(reference("data/ami/audio/" + name + ".flac"), rate);
    return {all.begin() + std::lround(from * rate), all.begin() + std::lround(to * rate)};
  }

  const std::string segmenter = built("diarizer-weights/pytorch_model.bin"),
                    embedder = built("diarizer-weights/campplus_cn_en_common.pt");
  TempDir dir;
  const std::string model_path = dir / "diarizer.safetensors";
  const std::unique_ptr<Stream> cpu = kernels::open_stream(Device::cpu(), {.threads = 2});
};

TEST_F(PublishedDiarizer, P7TheSegmenterHasPyannotesLogitsLossAndGradients) {
  const auto model = open_model(model_path, *cpu);
  model->parameters().enable_gradients(*cpu);
  const Floats labels = golden("segmenter", "targets");
  std::vector<int> masks(labels.size() / 3);
  for (size_t i = 0; i < labels.size(); ++i) masks[i / 3] |= labels[i] > 0 ? 1 << i % 3 : 0;
  data::Batch batch{.frames = {160'000}, .features = excerpt("trn00", 10, 20)};
  batch.add_target(masks);
  const Targets targets = targets_of(batch);
  Context ctx(*cpu, Mode::training);
  const NetworkOutput output = model->forward(ctx, batch, &targets);
  EXPECT_THAT(output.speaker_logits.value().to_host(*cpu),
              ::testing::Pointwise(::testing::FloatNear(1e-2), golden("segmenter", "speaker_logits")));
  const float weight = 1 / static_cast<float>(masks.size());
  EXPECT_NEAR(output.losses.at(0).value().to_host(*cpu).at(0) * weight, golden("segmenter", "loss").at(0), 1e-3);

  ctx.backward(output.losses.at(0), weight);
  for (const std::string name : {"classifier.weight", "sincnet.conv1d.2.weight"}) {
    const Floats expected = golden("segmenter", "grad." + name);
    Floats error =
        std::ranges::find(model->parameters().all(), name, &Parameter::name)->var().gradient().sum().to_host(*cpu);
    std::ranges::transform(error, expected, error.begin(), std::minus());
    EXPECT_LT(length_of(error), 3e-2 * length_of(expected)) << name;
  }
}

TEST_F(PublishedDiarizer, P7TheEmbedderHas3dSpeakersEmbeddings) {
  const auto model = open_model(model_path, *cpu);
  const auto embedding_of = [&](const Floats& features) {
    const auto frames = static_cast<int32_t>(features.size() / 80);
    Context ctx = model->context(*cpu, Mode::inference);
    const Var input(Tensor::from_host(*cpu, {frames, 80}, features), make_layout({frames}));
    return as_clustering(model->network())->embed(ctx, input).value().to_host(*cpu);
  };
  EXPECT_THAT(embedding_of(golden("embedder", "piece.features")),
              ::testing::Pointwise(::testing::FloatNear(1e-4), golden("embedder", "piece.embedding")));

  const data::FeatureExtractor filterbank(
      {.front_end = &data::kKaldiFbank, .sample_rate = kRate, .mel_bands = 80, .normalize = data::Normalization::none});
  Floats features = filterbank(excerpt("dev00", 2, 7.005));
  ASSERT_EQ(features.size(), 499 * 80);
  Floats means(80);
  for (size_t i = 0; i < features.size(); ++i) means[i % 80] += features[i] / 499;
  for (size_t i = 0; i < features.size(); ++i) features[i] -= means[i % 80];
  const Floats found = embedding_of(features), expected = golden("embedder", "long.embedding");
  EXPECT_GT(
      std::inner_product(found.begin(), found.end(), expected.begin(), 0.0) / length_of(found) / length_of(expected),
      0.9999);
}

TEST_F(PublishedDiarizer, FindsThePrototypesTurnsInRealMeetings) {
  const std::string heard = dir.write("heard.rttm", diarize({reference("data/ami/test.wav.scp")}).out);
  const auto der_against = [&](const Words& truth) {
    const Finished scored = run(Words{built("bin/dsengine-eval"), "--json", "--hyp", heard} + truth);
    return Json::parse(scored.out).at("recordings");
  };
  for (const Json& recording : der_against({"--ref", reference("golden/diarization/expected.rttm"), "--collar", "0"})) {
    if (recording["id"].get<std::string>().starts_with("dev")) {
      EXPECT_LT(recording["der"], 0.5) << recording;
    }
  }
  const Finished scored = run({built("bin/dsengine-eval"), "--json", "--hyp", heard, "--ref",
                               reference("data/ami/test.rttm"), "--uem", reference("data/ami/test.uem")});
  EXPECT_LT(Json::parse(scored.out).at("der"), 11);
}

TEST_F(PublishedDiarizer, F3F4F5SilenceOneSpeakerShortClipsAndTelephoneRates) {
  EXPECT_TRUE(turns_in(Floats(12 * kRate)).empty());
  Floats faint = hiss(3 * kRate, 1);
  for (float& sample : faint) sample /= 100;
  EXPECT_TRUE(turns_in(faint).empty());
  EXPECT_TRUE(turns_in({0.5F, -0.5F}).empty());
  EXPECT_EQ(data::speakers_of(turns_in(excerpt("dev00", 2, 12.5))).size(), 1);
  const std::vector<data::Turn> brief = turns_in(excerpt("dev00", 7, 7.8));
  ASSERT_EQ(brief.size(), 1);
  EXPECT_GT(brief[0].end - brief[0].start, 0.5);
  EXPECT_LE(brief[0].end, 0.8001);
  EXPECT_EQ(data::speakers_of(turns_in(excerpt("dev00", 0, 30, 8000), {}, 8000)).size(), 2);
}

TEST_F(PublishedDiarizer, NamesAKnownVoiceInAnotherRecordingAndNobodyElse) {
  dir.write("voices/Ann Lee.wav", wav_bytes(excerpt("dev00", 2, 12.5)));
  const Words voices = {"--voices", dir / "voices"};
  EXPECT_THAT(data::speakers_of(turns_in(excerpt("dev01", 0, 30), voices)),
              ::testing::ElementsAre("Ann_Lee", ::testing::StartsWith("a_")));
  EXPECT_THAT(data::speakers_of(turns_in(excerpt("trn00", 0, 20), voices)),
              ::testing::Each(::testing::StartsWith("a_")));
  dir.write("voices/mute.wav", wav_bytes(Floats(kRate)));
  EXPECT_THAT(diarize(voices + Words{dir / "a.wav"}), EndedWith(1, "no speech", "mute.wav"));
}

TEST_F(PublishedDiarizer, TheWrongCheckpointIsNamed) {
  const std::string out = dir / "out.safetensors", stranger = fixture("models/format1.safetensors");
  EXPECT_THAT(convert({segmenter, out}), EndedWith(1, "half of a diarizer", "--embedder"));
  EXPECT_THAT(convert({embedder, out, "--embedder", segmenter}), EndedWith(1, "it is a CAM++ embedder"));
  EXPECT_THAT(convert({segmenter, out, "--embedder", segmenter}), EndedWith(1, "is not a CAM++"));
  EXPECT_THAT(convert({segmenter, out, "--embedder", stranger}), EndedWith(1, "format1.safetensors", "is not a CAM++"));
  EXPECT_THAT(convert({stranger, out, "--embedder", embedder}), EndedWith(2, "--embedder"));
  EXPECT_FALSE(std::filesystem::exists(out));
}

}  // namespace
}  // namespace ds::test::published_diarizer_test
