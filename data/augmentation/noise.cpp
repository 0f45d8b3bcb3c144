#include "data/augmentation/noise.h"

#include <algorithm>
#include <cmath>

namespace ds::data {
namespace {

namespace fs = std::filesystem;

double energy(std::span<const float> samples) {
  double sum = 0;
  for (const double sample : samples) sum += sample * sample;
  return sum;
}

// Sorted, because the order of a listing differs between file systems.
std::vector<fs::path> files_under(const fs::path& folder) {
  std::vector<fs::path> files;
  try {
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
      if (!entry.is_directory()) files.push_back(entry.path());
    }
  } catch (const fs::filesystem_error& error) {
    fail("cannot list the noise folder {}: {}", folder.string(), error.code().message());
  }
  std::sort(files.begin(), files.end());
  return files;
}

}  // namespace

NoiseFolder::NoiseFolder(const fs::path& folder, const Warn& warn) {
  for (const fs::path& path : files_under(folder)) {
    try {
      const AudioInfo info = probe_audio(path);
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
