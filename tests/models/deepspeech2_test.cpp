#include <gtest/gtest.h>

#include "models/deepspeech2/architecture.h"

namespace ds::test::deepspeech2_test {
namespace {

int64_t weight_count(const DeepSpeech2& architecture) {
  ParameterStore store;
  architecture.build(Scope(store), {.feature_width = 161, .classes = 29, .blank = 0});
  return store.weight_count();
}

TEST(DeepSpeech2, HasThePeersParameterCounts) {
  DeepSpeech2 architecture;
  EXPECT_EQ(weight_count(architecture), 41'187'968);
  architecture.cell = RnnCell::lstm;
  EXPECT_EQ(weight_count(architecture), 54'823'168);
  architecture.hidden_size = 1024;
  EXPECT_EQ(weight_count(architecture), 86'618'400);
  architecture.cell = RnnCell::gru;
  architecture.hidden_size = 256;
  architecture.hidden_layers = 3;
  EXPECT_EQ(weight_count(architecture), 4'250'656);
}

TEST(DeepSpeech2, HalvesTheFrameRateRoundingUp) {
  ParameterStore store;
  const auto network = DeepSpeech2().build(Scope(store), {.feature_width = 161, .classes = 29, .blank = 0});
  for (int32_t frames = 0; frames < 14; ++frames) EXPECT_EQ(network->output_frames(frames), (frames + 1) / 2);
}

}  // namespace
}  // namespace ds::test::deepspeech2_test
