// Other toolkits' features, global and causal normalisation, splicing, and audio that comes in blocks.
#include <thread>

#include "common/strings.h"
#include "data/audio/audio_file.h"
#include "data/augmentation/augmenter.h"
#include "data/features/cmvn_accumulator.h"
#include "data/features/feature_stream.h"
#include "data/features/live_features.h"
#include "data/features/pitch.h"
#include "engine/io/safetensors.h"
#include "tests/data/helpers.h"
#include "tests/support/stored.h"

namespace ds::data::front_ends_test {
namespace {

constexpr RandomKey kKey(11);

FeatureOptions options_of(Settings settings, const Settings& more = {}) {
  for (const auto& [name, value] : more) settings[name] = value;
  return overlay<FeatureOptions>(settings, {});
}

FeatureOptions kaldi(const Settings& more = {}) {
  return options_of({{"features", "kaldi-fbank"}, {"window-size", "0.025"}, {"normalize", "none"}}, more);
}

FeatureOptions eend(const Settings& more = {}) {
  return options_of({{"features", "eend"}, {"sample-rate", "8000"}}, more);
}

FeatureOptions ready(int width, const Settings& more = {}) {
  return options_of({{"features", "ready"}, {"feature-width", std::to_string(width)}, {"normalize", "none"}}, more);
}

FeatureOptions nemo(const Settings& more = {}) {
  return options_of({{"features", "nemo-mel"}, {"window-size", "0.025"}, {"normalize", "band"}}, more);
}

// For two columns.
FeatureOptions with_statistics(FeatureOptions options) {
  options.cmvn = {.count = 2, .sums = {20, 30}, .squares = {300, 500}};
  return options;
}

// The tolerances are those that come with the tensors.
class Reference {
 public:
  explicit Reference(const std::string& name) : tensors_(test::fixture("golden/" + name + ".safetensors")) {}

  std::vector<float> operator[](const std::string& name) const { return tensors_.read(name); }
  std::vector<float> samples(const std::string& name) const {
    std::vector<float> result;
    for (const int16_t sample : test::integers_in<int16_t>(tensors_, name)) result.push_back(sample / 32768.0F);
    return result;
  }
  double error(const FeatureOptions& options, std::span<const float> input, const std::string& expected) const {
    return max_difference(FeatureExtractor(options)(input), tensors_.read(expected));
  }

 private:
  SafetensorsFile tensors_;
};

TEST(Golden, FilterbanksAndDeltasAreThoseOfKaldi) {
  const Reference golden("kaldi_features");
  const FeatureOptions unusual = kaldi({{"mel-bands", "40"},
                                        {"window-type", "hamming"},
                                        {"snip-edges", "false"},
                                        {"use-energy", "true"},
                                        {"low-freq", "64"},
                                        {"high-freq", "-400"}});
  for (const std::string key : {"utt1", "utt2"}) {
    EXPECT_LE(golden.error(kaldi(), golden.samples("pcm." + key), "fbank80." + key), 0.002);
    EXPECT_LE(golden.error(unusual, golden.samples("pcm." + key), "fbank40_options." + key), 0.002);
  }
  FeatureOptions telephone = kaldi({{"sample-rate", "8000"}, {"mel-bands", "23"}});
  EXPECT_LE(golden.error(telephone, golden.samples("pcm.tel"), "fbank23_8k.tel"), 0.002);
  telephone.deltas = true;
  EXPECT_LE(golden.error(telephone, golden.samples("pcm.tel"), "fbank23_8k_deltas.tel"), 0.002);

  const test::TempDir folder;
  const auto path = folder.write("utt1.wav", wav_bytes(golden.samples("pcm.utt1")));
  EXPECT_LE(golden.error(kaldi(), read_audio_range(path, 16000, 800, 4160), "fbank80.seg1"), 0.002);
  EXPECT_LE(golden.error(kaldi(), read_audio_range(path, 16000, 5328, 4272), "fbank80.seg2"), 0.002);
}

TEST(Golden, P7PitchIsThatOfKaldi) {
  const Reference golden("kaldi_features"), more("front_ends");
  const auto pitch_of = [](const FeatureOptions& options, std::span<const float> samples) {
    const FeatureExtractor extractor(options);
    const std::vector<float> all = extractor(samples);
    std::vector<float> bands, pitch;
    for (int64_t i = 0; i < std::ssize(all); ++i)
      (i % extractor.width() < options.mel_bands ? bands : pitch).push_back(all[i]);
    FeatureOptions plain = options;
    plain.kaldi.pitch = false;
    EXPECT_EQ(bands, FeatureExtractor(plain)(samples));
    return pitch;
  };
  const FeatureOptions usual = kaldi({{"pitch", "true"}});
  std::vector<float> joined;
  for (const std::string key : {"utt1", "utt2", "utt1", "utt1"}) {
    const std::vector<float> samples = golden.samples("pcm." + key);
    EXPECT_LE(max_difference(pitch_of(usual, samples), golden["pitch3." + key]), 0.001) << key;
    joined.insert(joined.end(), samples.begin(), samples.end());
  }
  EXPECT_LE(max_difference(pitch_of(usual, joined), more["pitch.joined"]), 0.001);
  const FeatureOptions unsnipped = kaldi({{"pitch", "true"}, {"snip-edges", "false"}});
  EXPECT_LE(max_difference(pitch_of(unsnipped, golden.samples("pcm.utt1")), more["pitch_unsnipped.utt1"]), 0.001);
  const FeatureOptions telephone = kaldi({{"pitch", "true"}, {"sample-rate", "8000"}, {"mel-bands", "23"}});
  EXPECT_LE(max_difference(pitch_of(telephone, golden.samples("pcm.tel")), more["pitch_8k.tel"]), 0.001);
}

TEST(Pitch, IsThatOfAToneAtAnySampleRate) {
  for (const int rate : {8000, 16000, 22050, 44100}) {
    const FeatureOptions options = kaldi({{"pitch", "true"}, {"sample-rate", std::to_string(rate)}});
    for (const double hertz : {70, 133, 310}) {
      const PitchFrame middle = PitchTracker(options)(tone(hertz, rate / 2, rate), /*frames=*/48).at(24);
      EXPECT_NEAR(middle.hertz / hertz, 1, 0.02) << rate;
      EXPECT_GT(middle.correlation, 0.98);
    }
  }
  EXPECT_THAT(error_of<UsageError>([] {
                PitchTracker(kaldi({{"sample-rate", "1500"}}));
              }),
              Mentions("--pitch", "2000"));
}

TEST(Golden, P7NemoBandsAndWaveformsAreThoseOfTransformers) {
  const Reference audio("kaldi_features"), golden("front_ends");
  const std::vector<float> samples = audio.samples("pcm.utt2");
  EXPECT_LE(golden.error(nemo(), samples, "parakeet80.utt2"), 1e-4);
  EXPECT_LE(golden.error(nemo({{"mel-bands", "128"}}), std::span(samples).first(1599), "parakeet128.first1599"), 1e-3);
  EXPECT_LE(golden.error(options_of({{"features", "waveform"}}), std::span(samples).first(500), "wav2vec2.first500"),
            1e-5);
}

TEST(Waveform, IsTheSamplesAndRefusesWhatNeedsBands) {
  const FeatureExtractor plain(options_of({{"features", "waveform"}, {"normalize", "none"}}));
  EXPECT_EQ(plain(hiss(77, 1)), hiss(77, 1));
  EXPECT_EQ(plain.frame_seconds(), 1.0 / 16000);
  EXPECT_THAT(error_of<UsageError>([] {
                FeatureExtractor(options_of({{"features", "waveform"}, {"normalize", "band"}}));
              }),
              Mentions("utterance or none", "band"));
  EXPECT_THAT(error_of<UsageError>([&] { Augmenter({.spec_augment = true}, plain, {}); }),
              Mentions("--spec-augment", "waveform"));
}

TEST(CausalNormalisation, StartsAsGlobalAndForgetsAnOffsetAtItsTimeConstant) {
  const FeatureExtractor causal(with_statistics(ready(2, {{"normalize", "causal"}, {"causal-seconds", "3"}})));
  std::vector<float> raw;
  for (int frame = 0; frame < 900; ++frame) raw.insert(raw.end(), {10, 25});  // the mean, and 2 deviations above it
  const std::vector<float> result = causal.finish(raw);
  for (int frame = 0; frame < 900; ++frame) {
    ASSERT_EQ(result[2 * frame], 0);
    ASSERT_NEAR(result[2 * frame + 1], 2 * std::exp(-(frame + 1) / 300.0), 0.002) << frame;
  }
}

TEST(CausalNormalisation, F3DigitalSilenceLeavesTheMeansAlone) {
  const FeatureExtractor causal(with_statistics(ready(2, {{"normalize", "causal"}})));
  std::vector<float> raw(1000, -18);
  raw.insert(raw.end(), {10, 15});  // the means
  const std::vector<float> result = causal.finish(raw);
  EXPECT_EQ(result[1000], 0);
  EXPECT_EQ(result[1001], 0);
}

TEST(Golden, GlobalNormalisationIsThatOfKaldi) {
  const Reference golden("kaldi_features");
  const std::vector<float> matrix = golden["cmvn_stats"];
  const Cmvn theirs = Cmvn::from_kaldi(std::vector<double>(matrix.begin(), matrix.end()));
  CmvnAccumulator accumulator(80);
  for (const char* name : {"fbank80.utt1", "fbank80.utt2"}) accumulator.add(golden[name]);
  for (const Cmvn& cmvn : {theirs, accumulator.result()}) {
    EXPECT_EQ(cmvn.count, 90);
    FeatureOptions computed = kaldi({{"normalize", "global"}}), given = ready(80, {{"normalize", "global"}});
    computed.cmvn = given.cmvn = cmvn;
    for (const std::string key : {"utt1", "utt2"}) {
      const std::string expected = "fbank80_cmvn." + key;
      EXPECT_LE(golden.error(computed, golden.samples("pcm." + key), expected), 0.001);
      EXPECT_LE(max_difference(FeatureExtractor(given).finish(golden["fbank80." + key]), golden[expected]), 0.001);
    }
  }
}

TEST(Golden, InputTransformsAreThoseOfEendPytorch) {
  const Reference golden("eend_features");
  const std::vector<float> pcm = golden.samples("pcm");
  const auto error = [&](const Settings& settings, const char* name) {
    return golden.error(eend(settings), pcm, name);
  };
  EXPECT_LE(error({{"input-transform", "magnitude"}}, "stft_mag"), 0.0002);
  EXPECT_LE(error({{"input-transform", "log"}}, "log"), 0.005);
  EXPECT_LE(error({{"input-transform", "logmel23_mvn"}}, "logmel23_mvn"), 0.001);
  for (const char* name : {"logmel23", "logmel23_mn", "logmel23_swn"})
    EXPECT_LE(error({{"input-transform", name}}, name), 0.0002) << name;
  EXPECT_LE(
      error({{"input-transform", "logmel"}, {"frame-size", "400"}, {"frame-shift", "160"}}, "logmel.frame400_shift160"),
      0.0002);
  EXPECT_LE(error({{"edge-padding", "zero"}}, "logmel23_mn.zero_pad"), 0.0002);
  EXPECT_LE(error({{"context-size", "7"}, {"subsampling", "10"}}, "logmel23_mn.spliced_subsampled"), 0.0002);
  EXPECT_LE(golden.error(eend(), std::span(pcm).first(6400), "logmel23_mn.first6400"), 0.0002);
}

// With a flat window and no pre-emphasis, a constant is all in bin 0, which no band weighs.
TEST(KaldiFbank, EachStepBeforeTheSpectrumCanBeTurnedOff) {
  const auto features = [](const Settings& more) {
    FeatureOptions options = kaldi(more);
    options.window_size = 0.032;
    options.kaldi.use_energy = true;
    return FeatureExtractor(options)(std::vector<float>(512, 1 / 32768.0F));
  };
  const double floor = std::log(0x1p-23);
  EXPECT_THAT(features({}), testing::Each(testing::FloatNear(floor, 1e-5)));
  const std::vector<float> flat = features({{"remove-dc-offset", "false"}, {"window-type", "rectangular"}});
  EXPECT_NEAR(flat[0], std::log(512), 1e-5);
  EXPECT_NEAR(flat[1], floor, 1e-5);
  const Settings hann{{"remove-dc-offset", "false"}, {"window-type", "hanning"}};
  Settings unemphasised = hann;
  unemphasised["preemphasis-coefficient"] = "0";
  EXPECT_NEAR(features(hann)[1] - features(unemphasised)[1], 2 * std::log(0.03), 1e-3);
}

std::vector<FeatureOptions> assorted_options() {
  return {eend({{"context-size", "7"}, {"subsampling", "10"}}),
          eend({{"input-transform", "logmel23_mvn"}, {"frame-size", "201"}, {"subsampling", "100"}}),
          eend({{"input-transform", "logmel23_swn"}, {"edge-padding", "zero"}}),
          kaldi({{"snip-edges", "false"}, {"deltas", "true"}, {"context-size", "2"}, {"subsampling", "3"}}),
          options_of({{"features", "log-mel"}, {"normalize", "band"}}),
          options_of({{"sample-rate", "11025"}}),
          with_statistics(kaldi({{"normalize", "global"}, {"mel-bands", "2"}, {"deltas", "true"}})),
          with_statistics(options_of(
              {{"features", "log-mel"}, {"mel-bands", "2"}, {"normalize", "causal"}, {"context-size", "1"}})),
          kaldi({{"pitch", "true"}, {"mel-bands", "5"}, {"normalize", "band"}}),
          nemo({{"mel-bands", "8"}}),
          options_of({{"features", "waveform"}})};
}

TEST(FrontEnds, ShapesAreAsPromisedAndValuesFiniteForShortOrSilentClips) {
  for (const FeatureOptions& options : assorted_options()) {
    const FeatureExtractor extractor(options);
    for (const int length : {0, 1, 2, 79, 80, 81, 399, 400, 801, 1999}) {
      for (const std::vector<float>& clip : {hiss(length, 1), std::vector<float>(length)}) {
        const std::vector<float> features = extractor(clip);
        ASSERT_EQ(std::ssize(features), extractor.frames(length) * extractor.width());
        ASSERT_EQ(max_difference(features, features), 0);
      }
    }
  }
  EXPECT_EQ(FeatureExtractor(kaldi()).frames(399), 0);
  EXPECT_DOUBLE_EQ(FeatureExtractor(eend({{"subsampling", "10"}})).frame_seconds(), 0.1);
}

TEST(FrontEnds, ReadyMatricesAreCentredSplicedAndSubsampled) {
  FeatureOptions options =
      ready(1, {{"normalize", "global"}, {"norm-vars", "false"}, {"context-size", "1"}, {"subsampling", "2"}});
  options.cmvn = {.count = 2, .sums = {20}, .squares = {1000}};
  const FeatureExtractor extractor(options);
  EXPECT_THAT(extractor.finish({11, 12, 13, 14, 15}), ElementsAre(0, 1, 2, 2, 3, 4, 4, 5, 0));
  EXPECT_EQ(extractor.frames(5), 3);
  EXPECT_DOUBLE_EQ(extractor.frame_seconds(), 0.02);
}

TEST(FrontEnds, MasksAndStretchingComeBeforeSplicing) {
  const AugmentOptions options{.speed_perturb = true, .speed_method = SpeedMethod::stretch, .spec_augment = true};
  const FeatureExtractor plain(ready(8)), splicing(ready(8, {{"context-size", "2"}, {"subsampling", "3"}}));
  const Augmenter before(options, plain, {}), after(options, splicing, {});
  const std::vector<float> matrix(8 * 100, 1);
  const std::vector<float> masked = before.finish(matrix, 1.1, kKey), result = after.finish(matrix, 1.1, kKey);
  EXPECT_THAT(masked, testing::Contains(0));
  EXPECT_EQ(result, splicing.spliced(masked));
  EXPECT_EQ(std::ssize(result), after.frames(100, 1.1) * splicing.width());
}

TEST(FrontEnds, WhatCannotWorkIsRefusedAndWhatIsUnusedIsNamed) {
  const auto refusal = [](const FeatureOptions& options) {
    return error_of([&] { FeatureExtractor{options}(hiss(800, 1)); });
  };
  EXPECT_THAT(refusal(kaldi({{"high-freq", "9000"}})), Mentions("--high-freq 9000", "8000 Hz"));
  EXPECT_THAT(refusal(kaldi({{"mel-bands", "300"}})), Mentions("--mel-bands 300", "--window-size"));
  EXPECT_THAT(refusal(eend({{"frame-shift", "201"}})), Mentions("--frame-shift 201", "--frame-size 200"));
  EXPECT_THAT(refusal(ready(0)), Mentions("--feature-width"));
  EXPECT_THAT(refusal(ready(5)), Mentions("from audio"));
  FeatureOptions global = kaldi({{"normalize", "global"}});
  EXPECT_THAT(refusal(global), Mentions("statistics"));
  global.cmvn = Cmvn::from_text("1 1 1 0");
  EXPECT_THAT(refusal(global), Mentions("1 columns", "80"));
  EXPECT_THAT(error_of([] { Augmenter({.augment = true}, FeatureExtractor(ready(5)), {}); }), Mentions("no audio"));

  FeatureOptions options;
  OptionList list;
  options.describe(list);
  list.apply({{"features", "kaldi-fbank"}, {"window", "hann"}, {"low-freq", "0"}, {"frame-shift", "10"}});
  std::vector<std::string> warnings;
  list.warn_about_unused([&](const std::string& warning) { warnings.push_back(warning); });
  EXPECT_THAT(warnings, ElementsAre(Mentions("--window ", "log-mel"),
                                    Mentions("--frame-shift", "--features eend", "--window-stride")));
}

TEST(EveryFrontEnd, TakesOnlyOptionsThatExistAndWarnsOfNoneOfThem) {
  for (const FrontEnd* front_end : all_front_ends()) {
    FeatureOptions options;
    OptionList list;
    options.describe(list);
    list.at("features").set(std::string(front_end->name));
    EXPECT_EQ(options.front_end, front_end);
    for (const std::string_view name : split(front_end->options, ' ')) {
      Option& option = list.at(std::string(name));
      option.set(option.text());
    }
    list.warn_about_unused([](const std::string& warning) { ADD_FAILURE() << warning; });
  }
}

TEST(GlobalStatistics, HaveTheSameBitsOnAnyThreadsAndThroughText) {
  constexpr int kUtterances = 60, kThreads = 3;
  const auto utterance = [](int index) {
    std::vector<float> values = hiss(4 * (1 + index), index);
    for (float& value : values) value *= std::exp(static_cast<float>(index % 20 - 10));
    return values;
  };
  CmvnAccumulator in_order(4), shared(4);
  for (int i = 0; i < kUtterances; ++i) in_order.add(utterance(i));
  std::vector<std::thread> threads(kThreads);
  for (int t = 0; t < kThreads; ++t) {
    threads[t] = std::thread([&, t] {
      for (int i = kUtterances - 1 - t; i >= 0; i -= kThreads) shared.add(utterance(i));
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_THAT(error_of([&] { shared.add(std::vector<float>{1, NAN, 1, 1}); }), Mentions("column 2", "not finite"));
  EXPECT_EQ(shared.result(), in_order.result());
  EXPECT_EQ(Cmvn::from_text(shared.result().text()), in_order.result());
  EXPECT_EQ(Cmvn::from_text(Cmvn().text()), Cmvn());
  for (const char* text : {"1 2 3", "1 0 1 0", "1 1 -1 0", "nan 1 1 0", "1 1 x 0"})
    EXPECT_THAT(error_of([&] { Cmvn::from_text(text); }), Mentions("CMVN statistics")) << text;
}

TEST(FeatureStream, BlocksOfAnySizeHaveTheBitsOfTheWholeRecording) {
  const test::TempDir folder;
  Random random(kKey);
  for (const int length : {1, 150, 90001}) {
    std::vector<float> samples = hiss(length, 5);
    for (int i = length / 3; i < length / 2; ++i) samples[i] /= 64;
    const auto path = folder.write("talk.wav", wav_bytes(samples, {.sample_rate = 8000}));
    for (const FeatureOptions& options : assorted_options()) {
      const FeatureExtractor extractor(options);
      const std::vector<float> audio = read_audio(path, options.sample_rate);
      FeatureStream stream(extractor, path);
      ASSERT_EQ(stream.samples(), std::ssize(audio));
      ASSERT_EQ(stream.frames(), extractor.frames(stream.samples()));
      std::vector<float> joined;
      for (const int64_t count : {int64_t{1}, random.below(9), stream.frames() - 11, int64_t{7}, int64_t{99}}) {
        const std::vector<float> block = stream.read(count);
        joined.insert(joined.end(), block.begin(), block.end());
      }
      EXPECT_EQ(max_difference(joined, extractor(audio)), 0) << length << " samples, width " << extractor.width();
      EXPECT_THAT(stream.read(1), IsEmpty());
    }
  }
}

std::vector<FeatureOptions> live_options() {
  std::vector<FeatureOptions> all = assorted_options();
  for (FeatureOptions& options : all) {
    if (!options.uses_cmvn()) options.normalize = Normalization::none;
    options.eend.transform = InputTransform::logmel23;
    options.kaldi.pitch = false;
  }
  return all;
}

TEST(LiveFeatures, F24PiecesOfAnySizeAtAnyRateHaveTheBitsOfTheWholeClip) {
  Random random(kKey);
  for (const FeatureOptions& options : live_options()) {
    const FeatureExtractor extractor(options);
    for (const int rate : {options.sample_rate, 8000, 44100}) {
      for (const int length : {0, 1, 160, 401, 9000 + static_cast<int>(random.below(160))}) {
        const std::vector<float> samples = hiss(length, 3);
        const std::vector<float> whole = extractor(resample(samples, rate, options.sample_rate));
        for (const int64_t piece : {1, 333, 16000}) {
          LiveFeatures live(extractor, rate);
          std::vector<float> joined;
          const auto push = [&](std::span<const float> part, bool last) {
            const std::vector<float> frames = live.push(part, last);
            joined.insert(joined.end(), frames.begin(), frames.end());
          };
          for (int64_t at = 0; at < length; at += piece)
            push(std::span(samples).subspan(at, std::min(piece, length - at)), false);
          push({}, true);
          ASSERT_EQ(max_difference(joined, whole), 0)
              << length << " samples at " << rate << " Hz in pieces of " << piece << ", width " << extractor.width();
        }
      }
    }
  }
}

TEST(LiveFeatures, AFrameComesAtTheStatedSample) {
  for (const FeatureOptions& options : live_options()) {
    const FeatureExtractor extractor(options);
    LiveFeatures live(extractor, options.sample_rate);
    const int64_t due = std::llround((3 * extractor.frame_seconds() + live.future_seconds()) * options.sample_rate);
    EXPECT_EQ(std::ssize(live.push(hiss(due - 1, 1), false)), 3 * extractor.width());
    EXPECT_EQ(std::ssize(live.push(hiss(1, 1), false)), extractor.width());
  }
}

TEST(LiveFeatures, RefuseWhatNeedsTheWholeUtterance) {
  const auto refusal = [](const FeatureOptions& options) {
    const FeatureExtractor extractor(options);
    return error_of([&] { LiveFeatures(extractor, 16000); });
  };
  EXPECT_THAT(refusal({}), Mentions("--normalize utterance", "whole utterance"));
  EXPECT_THAT(refusal(nemo()), Mentions("--normalize band"));
  EXPECT_THAT(refusal(eend()), Mentions("--input-transform logmel23_mn"));
  EXPECT_THAT(refusal(kaldi({{"pitch", "true"}})), Mentions("pitch"));
  EXPECT_THAT(refusal(ready(3)), Mentions("ready features"));
}

}  // namespace
}  // namespace ds::data::front_ends_test
