#include "data/augmentation/augmenter.h"

#include <algorithm>
#include <cmath>

#include "data/audio/sound_hash.h"
#include "data/augmentation/speed.h"
#include "data/corpus/content_hash.h"

namespace ds::data {
namespace {

void require_ordered(const char* name, double low, double high) {
  if (low > high) fail<UsageError>("--{0}-min {1} is above --{0}-max {2}", name, low, high);
}

struct Mask {
  int64_t start, size;
};

// Narrower than `bound` and than `extent`, and equally likely in every place where it fits.
Mask draw_mask(int64_t extent, double bound, Random& random) {
  const auto size = static_cast<int64_t>(random.uniform(0, std::min(bound, static_cast<double>(extent))));
  return {random.below(extent - size + 1), size};
}

void apply_masks(std::vector<float>& features, int width, const AugmentOptions& options, Random random) {
  const int64_t frames = std::ssize(features) / width;
  for (int i = 0; i < options.freq_masks; ++i) {
    const Mask mask = draw_mask(width, options.freq_mask_width, random);
    for (int64_t frame = 0; frame < frames; ++frame) {
      std::fill_n(features.begin() + frame * width + mask.start, mask.size, 0.0F);
    }
  }
  const double bound = std::min<double>(options.time_mask_width, options.time_mask_share * static_cast<double>(frames));
  for (int i = 0; i < options.time_masks; ++i) {
    const Mask mask = draw_mask(frames, bound, random);
    std::fill_n(features.begin() + mask.start * width, mask.size * width, 0.0F);
  }
}

}  // namespace

Augmenter::Augmenter(const AugmentOptions& options, FeatureExtractor features, const Warn& warn)
    : options_(options), features_(std::move(features)) {
  require_ordered("speed", options.speed_min, options.speed_max);
  require_ordered("gain", options.gain_min, options.gain_max);
  require_ordered("noise", options.noise_min, options.noise_max);
  if (changes_samples() && !features_.options().takes_audio()) {
    fail<UsageError>(
        "--features ready has no audio to change the gain, noise or tempo of; use --spec-augment, or --speed-perturb "
        "with --speed-method stretch");
  }
  if (options.spec_augment && features_.options().front_end->gives_samples)
    fail<UsageError>("--spec-augment masks bands and frames, and --features waveform has neither");
  if (options.noise_dir.empty()) return;
  noise_.emplace(options.noise_dir, warn, [this](const std::filesystem::path& path) {
    noise_hash_ = noise_hash_ / hash_of_sound(path) / content_hash(path);
  });
}

bool Augmenter::changes_samples() const {
  return options_.changes_gain() || !options_.noise_dir.empty() ||
         (options_.changes_speed() && options_.speed_method != SpeedMethod::stretch);
}

double Augmenter::draw_speed(RandomKey key) const {
  return options_.changes_speed() ? Random(key / "speed").uniform(options_.speed_min, options_.speed_max) : 1;
}

int Augmenter::frames(int64_t samples, double speed) const {
  if (options_.speed_method != SpeedMethod::stretch) return features_.frames(length_at_speed(samples, speed));
  return features_.spliced_frames(static_cast<int>(length_at_speed(features_.raw_frames(samples), speed)));
}

std::vector<float> Augmenter::operator()(std::vector<float> samples, double speed, RandomKey key) const {
  const int sample_rate = features_.options().sample_rate;
  const auto changes_speed_by = [&](SpeedMethod method) { return speed != 1 && options_.speed_method == method; };
  if (changes_speed_by(SpeedMethod::tempo)) samples = change_tempo(samples, sample_rate, speed);
  if (changes_speed_by(SpeedMethod::resample)) samples = change_playback_rate(samples, speed);
  if (options_.changes_gain()) {
    const double decibels = Random(key / "gain").uniform(options_.gain_min, options_.gain_max);
    const auto gain = static_cast<float>(std::pow(10, decibels / 20));
    for (float& sample : samples) sample *= gain;
  }
  if (Random random(key / "noise"); noise_ && random.uniform() < options_.noise_prob) {
    const double level = random.uniform(options_.noise_min, options_.noise_max);
    noise_->add_to(samples, sample_rate, level, random);
  }
  return finish(features_.raw(samples), speed, key);
}

std::vector<float> Augmenter::finish(std::vector<float> raw, double speed, RandomKey key) const {
  const int width = features_.unspliced_width();
  std::vector<float> features = features_.normalized(std::move(raw));
  if (speed != 1 && options_.speed_method == SpeedMethod::stretch) features = stretch_frames(features, width, speed);
  if (options_.spec_augment) apply_masks(features, width, options_, Random(key / "masks"));
  return features_.spliced(std::move(features));
}

}  // namespace ds::data
