#include <set>

#include "data/augmentation/augmenter.h"
#include "data/augmentation/speed.h"
#include "tests/data/helpers.h"

namespace ds::data::augmentation_test {
namespace {

// From the upward zero crossings of a 16 kHz clip.
double pitch(std::span<const float> samples) {
  int crossings = 0;
  for (size_t i = 1; i < samples.size(); ++i) crossings += samples[i - 1] < 0 && samples[i] >= 0;
  return crossings * 16000.0 / static_cast<double>(samples.size());
}

TEST(Speed, TempoKeepsPitchAndLevelAndMakesNoClicks) {
  const std::vector<float> clip = tone(130, 16000);
  for (const double speed : {0.5, 0.85, 1.15, 2.0}) {
    const std::vector<float> changed = change_tempo(clip, 16000, speed);
    EXPECT_EQ(std::ssize(changed), std::llround(16000 / speed));
    EXPECT_NEAR(pitch(changed), 130, 3);
    EXPECT_NEAR(rms(changed), rms(clip), 0.005);
    EXPECT_LT(max_difference(std::span(changed).subspan(1), std::span(changed).first(changed.size() - 1)), 0.03);
  }
}

TEST(Speed, TempoMovesEachSoundToItsNewTime) {
  std::vector<float> clip = tone(200, 16000);
  std::fill(clip.begin() + 8000, clip.begin() + 12000, 0.0F);
  const std::vector<float> slow = change_tempo(clip, 16000, 0.8);
  EXPECT_GT(rms(std::span(slow).subspan(9300, 400)), 0.3);
  EXPECT_EQ(rms(std::span(slow).subspan(10400, 4200)), 0);
  EXPECT_GT(rms(std::span(slow).subspan(15400, 400)), 0.3);
}

TEST(Speed, PlaybackRateMovesThePitch) {
  const std::vector<float> fast = change_playback_rate(tone(400, 16000), 1.25);
  EXPECT_EQ(fast.size(), 12800);
  EXPECT_NEAR(pitch(fast), 500, 3);
}

TEST(Speed, StretchInterpolatesBetweenFrames) {
  const std::vector<float> frames{0, 10, 2, 30, 4, 10};
  EXPECT_THAT(stretch_frames(frames, 2, 0.6), ElementsAre(0, 10, 1, 20, 2, 30, 3, 20, 4, 10));
}

class Augmentation : public WithFiles {
 protected:
  Augmenter augmenter(const AugmentOptions& options) { return {options, features_, warn()}; }
  std::string noise_dir() const { return folder_ / "noise"; }

  const FeatureExtractor features_{{.normalize = Normalization::none}};
  const std::vector<float> clip_ = hiss(4000, 1);
};

TEST_F(Augmentation, IsOffByDefault) {
  EXPECT_EQ(augmenter({}).draw_speed(RandomKey(1)), 1);
  EXPECT_EQ(augmenter({})(clip_, 1, RandomKey(1)), features_(clip_));
}

TEST_F(Augmentation, EverySpeedMethodGivesThePromisedFrames) {
  for (const SpeedMethod method : {SpeedMethod::tempo, SpeedMethod::resample, SpeedMethod::stretch}) {
    const Augmenter augment =
        augmenter({.augment = true, .speed_min = 0.5, .speed_max = 2, .speed_method = method, .spec_augment = true});
    for (const int samples : {0, 1, 2, 200, 700, 831, 832, 833, 1500, 5000}) {
      const RandomKey key(samples);
      for (const double speed : {0.5, augment.draw_speed(key), 2.0}) {
        EXPECT_EQ(std::ssize(augment(hiss(samples, 1), speed, key)), augment.frames(samples, speed) * 161);
      }
    }
    EXPECT_NEAR(augment.frames(16000, 2), 50.5, 0.5);
  }
}

TEST_F(Augmentation, AugmentMeansThePeersTempoAndGain) {
  const Augmenter augment = augmenter({.augment = true});
  const std::vector<float> clip(clip_.begin(), clip_.begin() + 200);
  const double magnitude = std::expm1(features_(clip)[5]);
  std::set<double> speeds, gains;
  for (int seed = 0; seed < 300; ++seed) {
    speeds.insert(augment.draw_speed(RandomKey(seed)));
    gains.insert(20 * std::log10(std::expm1(augment(clip, 1, RandomKey(seed))[5]) / magnitude));
  }
  EXPECT_NEAR(*speeds.begin(), 0.855, 0.005);
  EXPECT_NEAR(*speeds.rbegin(), 1.145, 0.005);
  EXPECT_NEAR(*gains.begin(), -5.8, 0.2);
  EXPECT_NEAR(*gains.rbegin(), 7.8, 0.2);
}

TEST_F(Augmentation, MasksZeroWholeBandsAndSpansWithinTheirLimits) {
  const Augmenter augment = augmenter({.spec_augment = true, .freq_mask_width = 8, .time_mask_share = 0.2});
  const std::vector<float> plain = features_(clip_);  // 26 frames
  std::set<int64_t> band_counts, frame_counts;
  for (int seed = 0; seed < 100; ++seed) {
    const std::vector<float> masked = augment(clip_, 1, RandomKey(seed));
    std::vector<int> zeros_in_frame(26), zeros_in_band(161);
    for (size_t i = 0; i < masked.size(); ++i) {
      zeros_in_frame[i / 161] += masked[i] == 0;
      zeros_in_band[i % 161] += masked[i] == 0;
    }
    for (size_t i = 0; i < masked.size(); ++i) {
      ASSERT_EQ(masked[i], zeros_in_frame[i / 161] == 161 || zeros_in_band[i % 161] == 26 ? 0 : plain[i]);
    }
    band_counts.insert(std::count(zeros_in_band.begin(), zeros_in_band.end(), 26));
    frame_counts.insert(std::count(zeros_in_frame.begin(), zeros_in_frame.end(), 161));
  }
  EXPECT_THAT(band_counts, ElementsAre(0, 1, 2, 3, 4, 5, 6, 7));
  EXPECT_THAT(frame_counts, ElementsAre(0, 1, 2, 3, 4, 5));
}

TEST_F(Augmentation, NoiseOfAnyLengthAndRateIsAddedAtItsLevel) {
  write_clip("noise/short.wav", 300);
  folder_.write("noise/deeper/long.wav", wav_bytes(hiss(30000, 2), {.sample_rate = 44100}));
  const NoiseFolder noise(noise_dir(), warn());
  std::set<float> first_samples;
  for (int seed = 0; seed < 12; ++seed) {
    std::vector<float> added = clip_;
    Random random{RandomKey(seed)};
    noise.add_to(added, 16000, 0.25, random);
    for (size_t i = 0; i < added.size(); ++i) added[i] -= clip_[i];
    EXPECT_NEAR(rms(added) / rms(clip_), 0.25, 1e-5);
    EXPECT_NEAR(rms(std::span(added).last(1000)) / rms(clip_), 0.25, 0.03);
    first_samples.insert(added[0]);
  }
  EXPECT_GT(first_samples.size(), 3);
}

TEST_F(Augmentation, NoiseReachesItsShareOfClips) {
  write_clip("noise/a.wav", 300);
  const Augmenter augment = augmenter({.noise_dir = noise_dir()});
  const std::vector<float> clip = hiss(200, 1);
  int noisy = 0;
  for (int seed = 0; seed < 400; ++seed) noisy += augment(clip, 1, RandomKey(seed)) != features_(clip);
  EXPECT_NEAR(noisy, 160, 30);
}

TEST_F(Augmentation, F3ASilentStretchOfNoiseChangesNothing) {
  std::vector<float> noise(2'000'000);
  folder_.write("noise/a.wav", wav_bytes(noise));
  EXPECT_THAT(error_of([&] { augmenter({.noise_dir = noise_dir()}); }), Mentions("no usable audio"));
  noise.back() = 0.5F;
  folder_.write("noise/a.wav", wav_bytes(noise));
  EXPECT_EQ(augmenter({.noise_dir = noise_dir(), .noise_prob = 1})(clip_, 1, RandomKey(1)), features_(clip_));
}

TEST_F(Augmentation, BadSettingsAreFoundAtTheStart) {
  EXPECT_THAT(error_of<UsageError>([&] { augmenter({.speed_min = 1.2}); }), Mentions("--speed-min", "--speed-max"));
  EXPECT_THAT(error_of([&] { augmenter({.noise_dir = noise_dir()}); }), Mentions("noise folder", "No such"));
  folder_.write("noise/README", "These words are not a recording.");
  EXPECT_THAT(error_of([&] { augmenter({.noise_dir = noise_dir()}); }), Mentions("no usable audio"));
  EXPECT_THAT(warnings_, ElementsAre(Mentions("README")));
}

TEST(AugmentOptions, ASettingWithNoEffectEarnsAWarning) {
  AugmentOptions options;
  OptionList list;
  options.describe(list);
  list.apply({{"augment", "true"}, {"speed-min", "0.9"}, {"time-masks", "2"}});
  std::vector<std::string> warnings;
  list.warn_about_unused([&](const std::string& warning) { warnings.push_back(warning); });
  EXPECT_THAT(warnings, ElementsAre(Mentions("--time-masks", "--spec-augment")));
}

}  // namespace
}  // namespace ds::data::augmentation_test
