#include "tests/support/device/on_each_device.h"
#include "tests/support/device/specimens.h"

namespace ds::test::streaming_test {
namespace {

constexpr RandomKey kKey(24);

std::unique_ptr<Model> one_directional(Stream& stream, Settings settings) {
  settings.insert({{"bidirectional", "false"},
                   {"lookahead-context", "3"},
                   {"hidden-size", "8"},
                   {"hidden-layers", "2"},
                   {"conv-channels", "3,2"},
                   {"conv-freq-kernels", "3,3"},
                   {"conv-time-kernels", "5,3"}});
  return Specimen{.architecture = "deepspeech2", .settings = std::move(settings)}.make_model(stream);
}

Floats whole(Stream& stream, const Model& model, const data::Batch& batch) {
  Context ctx(stream, Mode::inference);
  return model.forward(ctx, batch, nullptr).frames.value().to_host(stream);
}

// Also checks that each output frame comes as soon as the network says.
Floats in_pieces(Stream& stream, const Model& model, const data::Batch& batch, int64_t longest_piece) {
  Context ctx(stream, Mode::inference);
  Random random(kKey / longest_piece);
  const std::unique_ptr<NetworkStream> network = model.network().start_streaming();
  const int64_t width = model.features().width(), frames = batch.frames[0];
  Floats joined;
  const auto advance = [&](int64_t first, int64_t count, bool last) {
    const auto values = std::span(batch.features).subspan(first * width, count * width);
    const Floats rows = network->advance(ctx, Tensor::from_host(stream, {count, width}, values), last).to_host(stream);
    joined.insert(joined.end(), rows.begin(), rows.end());
  };
  for (int64_t given = 0; given < frames;) {
    const int64_t count = std::min(random.below(longest_piece + 1), frames - given);
    advance(given, count, false);
    given += count;
    const int64_t due =
        std::max<int64_t>(given - network->future_frames() + network->stride() - 1, 0) / network->stride();
    EXPECT_EQ(std::ssize(joined), due * model.labels().size());
  }
  advance(frames, 0, true);
  return joined;
}

TEST_P(OnEachDevice, F24DeepSpeech2GivesTheSameInPiecesAsWhole) {
  for (const Settings& settings : std::vector<Settings>{
           {{"rnn-type", "lstm"}},
           {{"rnn-type", "gru"}, {"hidden-size", "7"}, {"conv-time-kernels", "4,2"}, {"conv-time-strides", "3,1"}},
           {{"rnn-type", "rnn"},
            {"lookahead-context", "1"},
            {"conv-time-kernels", "1,2"},
            {"conv-time-strides", "2,4"}}}) {
    const auto model = one_directional(stream(), settings);
    for (const int32_t frames : {0, 1, 2, 7, 33}) {
      const data::Batch batch = made_up_batch(*model, {frames});
      const Floats expected = whole(stream(), *model, batch);
      for (const int64_t piece : {1, 9})
        EXPECT_TRUE(same_result(device(), in_pieces(stream(), *model, batch, piece), expected))
            << frames << " frames of " << settings.at("rnn-type");
    }
  }
}

// On the CPU these convolutions transform whole tiles of frames, so their rounding depends on where a tile starts.
TEST_P(OnEachDevice, LargeTiledConvolutionsStreamWithinRounding) {
  for (const char* kernels : {"11,11", "3,3"}) {
    const auto model = one_directional(
        stream(), {{"conv-channels", "32,32"}, {"conv-freq-strides", "2,1"}, {"conv-time-kernels", kernels}});
    const data::Batch batch = made_up_batch(*model, {120});
    const Floats expected = whole(stream(), *model, batch);
    EXPECT_TRUE(close(in_pieces(stream(), *model, batch, 9), widen(expected), kRounding));
  }
}

TEST_P(OnEachDevice, EveryNetworkStreamsOrSaysWhyNot) {
  for_each_specimen([&](const Specimen& specimen) {
    const auto model = specimen.make_model(stream());
    EXPECT_EQ(model->network().start_streaming() != nullptr, model->network().why_not_streaming().empty());
  });
}

}  // namespace
}  // namespace ds::test::streaming_test
