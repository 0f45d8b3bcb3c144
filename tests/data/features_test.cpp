#include <complex>
#include <numbers>

#include "data/features/feature_extractor.h"
#include "data/features/power_spectrum-inl.h"
#include "tests/data/helpers.h"

namespace ds::data::features_test {
namespace {

using namespace HWY_NAMESPACE;

const FeatureOptions kFortyBands{
    .front_end = &kLogMel, .window_size = 0.025, .mel_bands = 40, .normalize = Normalization::band};

// By the definition of the DFT, with the frame padded by zeros to `length`.
std::vector<double> power_of(const std::vector<double>& frame, int length) {
  std::vector<double> power(length / 2 + 1);
  for (int k = 0; k <= length / 2; ++k) {
    std::complex<double> sum;
    for (int n = 0; n < std::ssize(frame); ++n)
      sum += frame[n] * std::polar(1.0, -2 * std::numbers::pi * k * n / length);
    power[k] = std::norm(sum);
  }
  return power;
}

TEST(PowerSpectrum, MatchesTheDefinitionAtAnyLength) {
  for (const int length : {2, 3, 4, 6, 10, 17, 30, 98, 160, 320, 400, 441, 512, 551}) {
    const std::vector<float> samples = hiss(length, length);
    const int lane = length % kLanes;
    std::vector<Lanes> frames(length, Lanes{} + 1.0F), power(length / 2 + 1);
    for (int n = 0; n < length; ++n) frames[n][lane] = samples[n];
    std::vector<Complex> scratch(2 * length);
    power_spectrum(FftPlan(length), frames.data(), power.data(), scratch.data());
    const std::vector<double> expected = power_of({samples.begin(), samples.end()}, length);
    for (size_t k = 0; k < power.size(); ++k) {
      ASSERT_NEAR(std::sqrt(power[k][lane]), std::sqrt(expected[k]), 5e-6) << "length " << length << ", bin " << k;
    }
  }
}

TEST(Lanes, LogarithmHasFloatPrecision) {
  Random random(RandomKey(1));
  for (int trial = 0; trial < 10000; ++trial) {
    const auto x = static_cast<float>(std::exp(trial % 2 == 0 ? random.uniform(-60, 60) : random.uniform(-1, 1)));
    const double expected = std::log(static_cast<double>(x));
    ASSERT_NEAR(log_lanes(Lanes{} + x)[0], expected, 3e-7 * std::abs(expected)) << x;
  }
  EXPECT_EQ(log_lanes(Lanes{} + 1.0F)[0], 0);
}

TEST(Features, LogMelMatchesItsDefinition) {
  FeatureOptions options = kFortyBands;
  options.normalize = Normalization::none;
  const std::vector<float> samples = hiss(2000, 1);
  const std::vector<float> features = FeatureExtractor(options)(samples);
  ASSERT_EQ(features.size(), 13 * 40);

  constexpr int kFrame = 6;
  std::vector<double> frame(400);
  for (int n = 0; n < 400; ++n) {
    frame[n] = samples[kFrame * 160 - 200 + n] * (0.54 - 0.46 * std::cos(2 * std::numbers::pi * n / 399));
  }
  const std::vector<double> power = power_of(frame, 512);
  const auto corner = [](int index) { return 700 * (std::pow(1 + 8000.0 / 700, index / 41.0) - 1); };
  for (int band = 0; band < 40; ++band) {
    double energy = 1e-8;
    for (int bin = 0; bin <= 256; ++bin) {
      const double hertz = bin * 31.25;
      const double rising = (hertz - corner(band)) / (corner(band + 1) - corner(band));
      const double falling = (corner(band + 2) - hertz) / (corner(band + 2) - corner(band + 1));
      energy += power[bin] * std::max(0.0, std::min(rising, falling));
    }
    EXPECT_NEAR(features[kFrame * 40 + band], std::log(energy), 1e-4) << band;
  }
}

TEST(Features, EachBandCanBeNormalisedOnItsOwn) {
  const std::vector<float> features = FeatureExtractor(kFortyBands)(hiss(8000, 1));
  for (int band = 0; band < 40; ++band) {
    double sum = 0, squares = 0;
    for (int frame = 0; frame < 51; ++frame) {
      sum += features[frame * 40 + band];
      squares += std::pow(features[frame * 40 + band], 2);
    }
    EXPECT_NEAR(sum / 51, 0, 1e-5);
    EXPECT_NEAR(squares / 50, 1, 1e-5);
  }
}

TEST(Features, F3DigitalSilenceGivesZeros) {
  for (const FeatureExtractor& extractor : {FeatureExtractor({}), FeatureExtractor(kFortyBands)}) {
    EXPECT_EQ(max_difference(extractor(std::vector<float>(32000)), std::vector<float>(201 * extractor.width())), 0);
  }
}

TEST(Features, F4ShortClipsGiveThePromisedFrames) {
  const FeatureExtractor standard({});
  EXPECT_EQ(standard.width(), 161);
  EXPECT_THAT((std::vector{standard.frames(0), standard.frames(1), standard.frames(200), standard.frames(700)}),
              ElementsAre(0, 1, 2, 5));

  const FeatureExtractor odd_window({.sample_rate = 22050});
  EXPECT_EQ(odd_window.frames(220), 1);
  EXPECT_EQ(odd_window.frames(221), 2);
  for (const FeatureExtractor& extractor :
       {standard, odd_window, FeatureExtractor(kFortyBands), FeatureExtractor({.padding = EdgePadding::zero})}) {
    for (const int samples : {0, 1, 2, 159, 160, 161, 200, 220, 221, 700}) {
      const std::vector<float> features = extractor(hiss(samples, 1));
      EXPECT_EQ(std::ssize(features), extractor.frames(samples) * extractor.width()) << samples;
      EXPECT_TRUE(std::all_of(features.begin(), features.end(), [](float x) { return std::isfinite(x); })) << samples;
    }
  }
}

TEST(Features, AFrameHasTheSameBitsWhereverItFalls) {
  const FeatureExtractor extractor({.normalize = Normalization::none});
  const std::vector<float> samples = hiss(3200, 1);
  const std::vector<float> whole = extractor(samples), later = extractor(std::span(samples).subspan(160));
  EXPECT_EQ(max_difference(std::span(whole).subspan(2 * 161), std::span(later).subspan(161)), 0);
}

TEST(Features, EveryInstructionSetGivesTheSameBits) {
  const auto on = [](int64_t target, const FeatureOptions& options, int samples) {
    hwy::SetSupportedTargetsForTest(target);
    hwy::GetChosenTarget().Update(hwy::SupportedTargets());
    return FeatureExtractor(options)(hiss(samples, 1));
  };
  const std::vector<int64_t> targets = hwy::SupportedAndGeneratedTargets();
  for (const FeatureOptions& options : {FeatureOptions{}, kFortyBands, FeatureOptions{.sample_rate = 22050},
                                        FeatureOptions{.front_end = &kKaldiFbank, .kaldi = {.use_energy = true}},
                                        FeatureOptions{.front_end = &kEendFeatures}}) {
    for (const int samples : {450, 2560, 5999}) {
      for (const int64_t target : targets) {
        const std::vector<float> found = on(target, options, samples);
        EXPECT_EQ(found, on(0, options, samples)) << hwy::TargetName(target);  // 0 is the best one
      }
    }
  }
}

TEST(Features, ContradictorySettingsAreUsageErrors) {
  const auto refusal = [](const FeatureOptions& options) {
    return error_of<UsageError>([&] { const FeatureExtractor extractor(options); });
  };
  EXPECT_THAT(refusal({.front_end = &kLogMel, .mel_bands = 300}), Mentions("--mel-bands 300"));
  EXPECT_THAT(refusal({.window_stride = 0.05}), Mentions("--window-stride", "--window-size"));
  EXPECT_THAT(refusal({.window_size = 0}), Mentions("too short"));
  EXPECT_EQ(FeatureExtractor({.front_end = &kLogMel, .sample_rate = 8000}).width(), 80);
}

}  // namespace
}  // namespace ds::data::features_test
