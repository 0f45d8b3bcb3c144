#include "data/audio/resample.h"
#include "engine/infer/live.h"
#include "engine/infer/recognize.h"
#include "models/open/open_model.h"
#include "tests/support/audio.h"
#include "tests/support/device/on_each_device.h"
#include "tests/support/device/specimens.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace ds::test::streaming_test {
namespace {

constexpr RandomKey kKey(24);

std::unique_ptr<Model> one_directional(Stream& stream, Settings settings) {
  settings.insert({{"normalize", "none"},
                   {"bidirectional", "false"},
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
  const NetworkOutput output = model.forward(ctx, batch, nullptr);
  return (model.architecture_name() == "transducer" ? output.encoded : output.ctc_log_probs).value().to_host(stream);
}

std::unique_ptr<Model> conformer_with(Stream& stream, const std::string& architecture, Settings settings) {
  settings.insert({{"normalize", "none"}, {"num-hidden-layers", "2"}});
  settings.merge(first_specimen(architecture).settings);
  return Specimen{.architecture = architecture, .settings = std::move(settings)}.make_model(stream);
}

// Also checks that each output frame comes as soon as the network says.
Floats in_pieces(Stream& stream, const Model& model, const data::Batch& batch, int64_t longest_piece,
                 int64_t chunk = 1) {
  Context ctx(stream, Mode::inference);
  Random random(kKey / longest_piece);
  const std::unique_ptr<NetworkStream> network = as_recognizer(model.network()).start_streaming();
  const int64_t width = model.features().width(), frames = batch.frames[0];
  Floats joined;
  int64_t frames_out = 0;
  const auto advance = [&](int64_t first, int64_t count, bool last) {
    const auto values = std::span(batch.features).subspan(first * width, count * width);
    const Tensor output = network->advance(ctx, Tensor::from_host(stream, {count, width}, values), last);
    const Floats rows = output.to_host(stream);
    frames_out += output.rows();
    joined.insert(joined.end(), rows.begin(), rows.end());
  };
  for (int64_t given = 0; given < frames;) {
    const int64_t count = std::min(random.below(longest_piece + 1), frames - given);
    advance(given, count, false);
    given += count;
    const int64_t due =
        std::max<int64_t>(given - network->future_frames() + network->stride() - 1, 0) / network->stride();
    EXPECT_EQ(frames_out, (due + chunk - 1) / chunk * chunk);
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

TEST_P(OnEachDevice, ACacheAwareConformerGivesTheSameInPiecesAsWhole) {
  for (const auto& [architecture, settings] : std::vector<std::pair<std::string, Settings>>{
           {"conformer", {{"chunk-frames", "3"}, {"left-chunks", "2"}, {"conv-kernel-size", "5"}}},
           {"transducer", {{"chunk-frames", "1"}, {"left-chunks", "2"}, {"subsampling-factor", "8"}}},
           {"transducer", {{"chunk-frames", "2"}, {"left-chunks", "0"}, {"conv-kernel-size", "1"}}}}) {
    const auto model = conformer_with(stream(), architecture, settings);
    for (const int32_t frames : {0, 1, 24, 53}) {
      const data::Batch batch = made_up_batch(*model, {frames});
      const Floats expected = whole(stream(), *model, batch);
      for (const int64_t piece : {3, 30}) {
        const Floats found = in_pieces(stream(), *model, batch, piece, std::stoi(settings.at("chunk-frames")));
        EXPECT_TRUE(same_result(device(), found, expected)) << frames << " frames of " << architecture;
      }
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
    const auto* network = dynamic_cast<const RecognitionNetwork*>(&model->network());
    if (network == nullptr) {
      EXPECT_NE(why_cannot_stream(*model), "");
    } else {
      EXPECT_EQ(network->start_streaming() != nullptr, network->why_not_streaming().empty());
    }
  });
}

// Bursts of tones, which make an untrained network change its mind.
Floats chirps(int64_t samples, int sample_rate) {
  Random random(kKey);
  Floats all;
  while (std::ssize(all) < samples) {
    const Floats burst =
        tone(random.uniform(100, 3500), sample_rate / 25, sample_rate, std::exp(random.uniform(-9, 0)));
    all.insert(all.end(), burst.begin(), burst.end());
  }
  all.resize(samples);
  return all;
}

void expect_streams_the_whole_clip(Stream& stream, const Model& model) {
  for (const auto& [sample_rate, decoder] : {std::pair{8000, Decoder::greedy}, {22050, Decoder::beam}}) {
    const Floats samples = chirps(sample_rate * 4 / 5 + 7, sample_rate);
    const Floats resampled = data::resample(samples, sample_rate, model.features().options().sample_rate);
    const data::Batch batch{.frames = {model.features().frames(std::ssize(resampled))},
                            .features = model.features()(resampled)};
    const DecodeOptions options{.decoder = decoder, .nbest = decoder == Decoder::beam ? 3 : 1};
    const Recognition expected = recognize(stream, model, batch, options)[0];
    ASSERT_GE(expected.text().size(), 4);
    for (const size_t piece : {1, 333, 16000}) {
      LiveRecognizer live(stream, model, options, sample_rate);
      for (size_t at = 0; at < samples.size(); at += piece)
        live.feed(std::span(samples).subspan(at, std::min(piece, samples.size() - at)));
      const Transcript found = live.finish();
      ASSERT_EQ(found.readings.size(), expected.texts.size());
      for (size_t i = 0; i < expected.texts.size(); ++i) {
        EXPECT_EQ(found.readings[i].text, expected.texts[i]) << piece;
        EXPECT_NEAR(found.readings[i].score, expected.scores[i], stream.device().is_cuda() ? 1e-3 : 0);
      }
      EXPECT_LE(found.words.back().end, static_cast<double>(samples.size()) / sample_rate);
    }
  }
}

TEST_P(OnEachDevice, F24DeepSpeech2StreamsTheTextOfTheWholeClip) {
  expect_streams_the_whole_clip(stream(), *one_directional(stream(), {}));
}

TEST_P(OnEachDevice, LargeTransducersStreamTheTextOfTheWholeClip) {
  for (const std::string kind : {"tdt", "rnnt"}) {
    const Settings cache_aware = {{"chunk-frames", "2"}, {"normalize", "none"}};
    expect_streams_the_whole_clip(stream(), *open_model(fixture("parakeet/" + kind), stream(), {.given = cache_aware}));
  }
}

TEST_P(OnEachDevice, LargeBuffersThatHoldAWholeClipGiveItsText) {
  for (const std::string kind : {"4x", "tdt"})
    expect_streams_the_whole_clip(stream(), *open_model(fixture("parakeet/" + kind), stream()));
}

TEST_P(OnEachDevice, LargeBuffersSettleTokensOnTimeAndWhereverTheAudioIsCut) {
  constexpr int kRate = 16000;
  constexpr double kDelay = 1.6;
  const auto model = open_model(fixture("parakeet/tdt"), stream());
  const Floats samples = chirps(kRate * 14 + 50, kRate);
  const auto settled_by = [&](size_t piece) {
    const auto decoder = LiveDecoder::start(*model, {}, kRate, {.delay = kDelay});
    EXPECT_NEAR(decoder->latency_seconds(), kDelay, 1e-9);
    Context ctx(stream(), Mode::inference);
    std::vector<Token> all;
    for (size_t at = 0; at < samples.size(); at += piece) {
      const auto part = std::span(samples).subspan(at, std::min(piece, samples.size() - at));
      std::ranges::copy(decoder->advance(ctx, part, false), std::back_inserter(all));
    }
    return all;
  };
  const std::vector<Token> tokens = settled_by(333);
  ASSERT_GT(tokens.size(), 20);
  EXPECT_GT(static_cast<double>(tokens.back().end_frame) * model->frame_seconds(), 14 - 2 * kDelay);
  EXPECT_EQ(ids_of(settled_by(samples.size())), ids_of(tokens));
}

TEST_P(OnEachDevice, LargeStreamsSettleTheirWordsWhereverTheAudioIsCut) {
  const auto model = conformer_with(stream(), "transducer", {{"chunk-frames", "2"}});
  const Floats samples = chirps(8000 * 8, 8000);
  for (const char* decoder : {"greedy", "beam"}) {
    const DecodeOptions options =
        decode_options(*model, {{"decoder", decoder}, {"boost", "AB"}, {"boost-weight", "3"}});
    LiveRecognizer live(stream(), *model, options, 8000), at_once(stream(), *model, options, 8000);
    at_once.feed(samples);
    std::string settled;
    size_t first = 0;
    for (size_t at = 0; at < samples.size(); at += 1000) {
      live.feed(std::span(samples).subspan(at, 1000));
      for (const TimedWord& word : live.partial_from(first).words) {
        if (first == live.settled_words()) break;
        settled += word.text + ' ';
        ++first;
      }
    }
    EXPECT_GT(first, 3);
    EXPECT_EQ(live.finish().text(), at_once.finish().text());
    EXPECT_EQ(settled + live.partial_from(first).text(), live.finish().text());
    EXPECT_THAT(error_of<UsageError>([&] { live.partial_from(live.settled_words() + 1); }), Mentions("settled"));
  }
}

TEST_P(OnEachDevice, LargeStreamsNeedNoMoreMemoryThanShortOnes) {
  const std::array models = {one_directional(stream(), {}),
                             conformer_with(stream(), "transducer", {{"chunk-frames", "2"}})};
  for (const auto& model : models) {
    LiveRecognizer live(stream(), *model, {}, 8000);
    const Floats chunk = chirps(800, 8000);
    const auto peak_after = [&](int chunks) {
      for (int i = 0; i < chunks; ++i) live.feed(chunk);
      return stream().memory_use().peak_in_use;
    };
    const size_t early = peak_after(20);
    EXPECT_EQ(peak_after(600), early);
  }
}

TEST_P(OnEachDevice, P6ADeepSpeech2StreamRefusesBadSamplesAndGoesOn) {
  const auto model = one_directional(stream(), {});
  LiveRecognizer live(stream(), *model, {}, 8000), undisturbed(stream(), *model, {}, 8000);
  EXPECT_EQ(live.partial().text(), "");
  EXPECT_THAT(error_of<UsageError>([&] { live.feed(Floats{0.5, 0.5, NAN}); }), Mentions("sample 2", "nan"));
  for (LiveRecognizer* each : {&live, &undisturbed}) each->feed(chirps(2000, 8000));
  const double score = undisturbed.finish().readings[0].score;
  EXPECT_EQ(live.finish().readings[0].score, score);
  EXPECT_THAT(error_of<UsageError>([&] { live.feed(Floats{0}); }), Mentions("finished", "reset"));
  EXPECT_EQ(live.finish().readings[0].score, score);
}

TEST_P(OnEachDevice, AModelThatCannotStreamSaysWhyAndWhatToTrain) {
  const auto refusal = [&](const std::unique_ptr<Model>& model) {
    return error_of([&] { LiveRecognizer(stream(), *model, {}, 8000); });
  };
  EXPECT_THAT(refusal(first_specimen("deepspeech2").make_model(stream())),
              Mentions("backwards", "--normalize utterance", "--no-bidirectional --normalize causal"));
  EXPECT_THAT(refusal(one_directional(stream(), {{"normalize", "band"}})), Mentions("--normalize band"));
  EXPECT_THAT(refusal(first_specimen("transformer").make_model(stream())), Mentions("transformer", "whole utterance"));
  EXPECT_THAT(refusal(first_specimen("eend").make_model(stream())), Mentions("diarizer"));
}

}  // namespace
}  // namespace ds::test::streaming_test
