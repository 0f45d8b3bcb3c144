// NVIDIA's own weights, against what transformers made of LibriSpeech with them. They are 2.5 GB to download, so run
// this with --gtest_also_run_disabled_tests.
#include <nlohmann/json.hpp>

#include "data/audio/audio_file.h"
#include "engine/infer/live.h"
#include "engine/infer/recognize.h"
#include "models/open/open_model.h"
#include "tests/support/files.h"

namespace ds::test::published_parakeet_test {
namespace {

using nlohmann::json;

TEST(PublishedParakeet, DISABLED_P7GivesTheTokensTimesAndLossesOfTransformers) {
  DS_REQUIRE_REFERENCE();
  constexpr double kLeastMargin = 0.01;
  const auto cpu = kernels::open_stream(Device::cpu(), {.threads = 2});
  const json golden = json::parse(read_file(reference("golden/pretrained/parakeet-tdt-0.6b-v3.json")));
  for (const std::string sigma : {"0.02", "0.0"}) {
    const auto model = open_model("hf:nvidia/parakeet-tdt-0.6b-v3", *cpu, {.given = {{"sigma", sigma}}});
    for (const json& one : golden.at("utterances")) {
      if (sigma == "0.0" && !one.contains("loss")) continue;
      SCOPED_TRACE(one.at("audio"));
      const auto samples = data::read_audio(reference("data/librispeech/" + one.at("audio").get<std::string>()), 16000);
      data::Batch batch{.frames = {model->features().frames(std::ssize(samples))},
                        .features = model->features()(samples)};
      batch.add_target(one.at("ids").get<std::vector<int>>());
      const Targets targets = targets_of(batch);
      Context ctx = model->context(*cpu, Mode::inference);
      const NetworkOutput output = model->forward(ctx, batch, one.contains("loss") ? &targets : nullptr);
      if (one.contains("loss")) {
        EXPECT_NEAR(output.losses[0].value().to_host(*cpu)[0], one.at("loss").at(sigma), 2e-3);
      }
      if (one.at("margin") < kLeastMargin || one.at("duration_margin") < kLeastMargin) continue;
      SearchInput input = search_input(ctx, output);
      const Hypothesis best = as_recognizer(model->network()).search({})->run(ctx, input, {})[0].hypotheses[0];
      ASSERT_EQ(json(best.symbols()), one.at("ids"));
      EXPECT_EQ(json(spell(model->labels(), best.symbols())), one.at("text"));
      for (size_t i = 0; i < best.tokens.size(); ++i) {
        const json& times = one.at("token_times")[i];
        EXPECT_NEAR(static_cast<double>(best.tokens[i].first_frame) * model->frame_seconds(), times[0], 1e-6) << i;
        EXPECT_NEAR(static_cast<double>(best.tokens[i].end_frame) * model->frame_seconds(), times[1], 1e-6) << i;
      }
    }
  }
}

TEST(PublishedParakeet, DISABLED_LosesNoWordsInAStreamOrToAnUnfinishedPhrase) {
  DS_REQUIRE_REFERENCE();
  const auto cpu = kernels::open_stream(Device::cpu(), {.threads = 2});
  const auto model = open_model("hf:nvidia/parakeet-tdt-0.6b-v3", *cpu, {.precision = Precision::int8});
  const json golden = json::parse(read_file(reference("golden/pretrained/parakeet-tdt-0.6b-v3.json")));
  LiveRecognizer live(*cpu, *model, decode_options(*model, {{"boost", "accusing people of murder"}}), 16000);
  int64_t words = 0;
  for (int i = 1; i < 8; ++i) {
    const json& one = golden.at("utterances")[i];
    live.feed(data::read_audio(reference("data/librispeech/" + one.at("audio").get<std::string>()), 16000));
    words += 1 + std::ranges::count(one.at("text").get<std::string>(), ' ');
  }
  EXPECT_NEAR(static_cast<double>(live.finish().words.size()), static_cast<double>(words), 3);
}

}  // namespace
}  // namespace ds::test::published_parakeet_test
