// Kaldi's and EEND's features, global normalisation, splicing, and recordings that are read in blocks.
#include <thread>

#include "data/audio/audio_file.h"
#include "data/augmentation/augmenter.h"
#include "data/features/cmvn_accumulator.h"
#include "data/features/feature_stream.h"
#include "engine/io/safetensors.h"
#include "tests/data/helpers.h"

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

// The tolerances are those that come with the tensors.
class Reference {
 public:
  explicit Reference(const std::string& name) : tensors_(test::fixture("golden/" + name + ".safetensors")) {}

  std::vector<float> operator[](const std::string& name) const { return tensors_.read(name); }
  std::vector<float> samples(const std::string& name) const {
    std::vector<float> result;
    for (const int16_t sample : tensors_.read<int16_t>(name)) result.push_back(sample / 32768.0F);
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
  FeatureOptions global = kaldi({{"normalize", "global"}, {"mel-bands", "2"}, {"deltas", "true"}});
  global.cmvn = {.count = 2, .sums = {20, 30}, .squares = {300, 500}};
  return {eend({{"context-size", "7"}, {"subsampling", "10"}}),
          eend({{"input-transform", "logmel23_mvn"}, {"frame-size", "201"}, {"subsampling", "100"}}),
          eend({{"input-transform", "logmel23_swn"}, {"edge-padding", "zero"}}),
          kaldi({{"snip-edges", "false"}, {"deltas", "true"}, {"context-size", "2"}, {"subsampling", "3"}}),
          options_of({{"features", "log-mel"}, {"normalize", "band"}}),
          options_of({{"sample-rate", "11025"}}),
          global};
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

}  // namespace
}  // namespace ds::data::front_ends_test
