#include "data/augmentation/noise.h"

#include <algorithm>
#include <cmath>

#include "data/audio/folder.h"
#include "data/audio/level.h"

namespace ds::data {

namespace fs = std::filesystem;

NoiseFolder::NoiseFolder(const fs::path& folder, const Warn& warn, const FileCheck& check) {
  for (const fs::path& path : files_under(folder, "noise folder")) {
    try {
      const AudioInfo info = probe_audio(path);
      if (check) check(path);
      recordings_.push_back({path, info});
    } catch (const Error& error) {
      warn(fmt::format("not used as noise: {}", error.what()));
    }
  }
  if (recordings_.empty()) fail("the noise folder {} holds no usable audio", folder.string());
}

void NoiseFolder::add_to(std::span<float> samples, int sample_rate, double level, Random& random) const {
  if (samples.empty()) return;
  const Recording& recording = recordings_[random.below(std::ssize(recordings_))];
  const AudioInfo& info = recording.info;
  const int64_t wanted = (std::ssize(samples) * info.sample_rate + sample_rate - 1) / sample_rate;
  const int64_t count = std::min(wanted, info.samples);
  std::vector<float> noise =
      read_audio_segment(recording.path, sample_rate, random.below(info.samples - count + 1), count);

  const size_t period = noise.size();
  noise.resize(samples.size());
  for (size_t i = period; i < noise.size(); ++i) noise[i] = noise[i - period];

  const double noise_energy = energy(noise);
  if (noise_energy == 0) return;  // silence stays silence at any scale
  const double scale = level * std::sqrt(energy(samples) / noise_energy);
  for (size_t i = 0; i < samples.size(); ++i) samples[i] += static_cast<float>(scale * noise[i]);
}

}  // namespace ds::data
