#include "data/simulation/room.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <unsupported/Eigen/FFT>

#include "data/audio/audio_file.h"
#include "data/audio/folder.h"
#include "data/audio/level.h"

namespace ds::data {

// Overlap-add: a block and the response together fit in one transform.
struct Room::Convolver {
  explicit Convolver(std::span<const float> response)
      : size(std::bit_ceil(std::max<size_t>(2 * response.size(), 1024))),
        block(size - response.size() + 1),
        signal(size),
        gains(size / 2 + 1),
        spectrum(gains.size()) {
    fft.SetFlag(Eigen::FFT<float>::HalfSpectrum);
    transform(response, gains);
  }

  void transform(std::span<const float> samples, std::vector<std::complex<float>>& result) {
    std::fill(std::copy(samples.begin(), samples.end(), signal.begin()), signal.end(), 0.0F);
    fft.fwd(result.data(), signal.data(), std::ssize(signal));
  }

  // At least as long as the whole convolution.
  std::vector<float> convolve(std::span<const float> samples) {
    std::vector<float> result(samples.size() + size);
    for (size_t first = 0; first < samples.size(); first += block) {
      transform(samples.subspan(first, std::min(block, samples.size() - first)), spectrum);
      for (size_t i = 0; i < spectrum.size(); ++i) spectrum[i] *= gains[i];
      fft.inv(signal.data(), spectrum.data(), std::ssize(signal));
      for (size_t i = 0; i < size; ++i) result[first + i] += signal[i];
    }
    return result;
  }

  size_t size, block;
  std::vector<float> signal;
  std::vector<std::complex<float>> gains, spectrum;
  Eigen::FFT<float> fft;
};

Room::Room(std::span<const float> response)
    : convolver_(std::make_unique<Convolver>(response)),
      peak_(std::max_element(response.begin(), response.end(),
                             [](float a, float b) { return std::abs(a) < std::abs(b); }) -
            response.begin()) {}

Room::~Room() = default;

void Room::reverberate(std::vector<float>& samples) {
  const std::vector<float> whole = convolver_->convolve(samples);
  const auto wet = std::span(whole).subspan(peak_, samples.size());
  const double wet_energy = energy(wet);
  const auto scale = static_cast<float>(wet_energy > 0 ? std::sqrt(energy(samples) / wet_energy) : 0);
  for (size_t i = 0; i < samples.size(); ++i) samples[i] = scale * wet[i];
}

RoomFolder::RoomFolder(const std::filesystem::path& folder, const Warn& warn, const FileCheck& check) {
  for (const std::filesystem::path& path : files_under(folder, "folder of room responses")) {
    try {
      check(path);
      files_.push_back(path);
    } catch (const Error& error) {
      warn(fmt::format("not used as a room response: {}", error.what()));
    }
  }
  if (files_.empty()) fail("the folder of room responses {} holds no usable audio", folder.string());
}

std::unique_ptr<Room> RoomFolder::draw(int sample_rate, Random& random) const {
  const std::filesystem::path& path = files_[random.below(std::ssize(files_))];
  const std::vector<float> response = read_audio_range(path, sample_rate, 0, int64_t{kSeconds} * sample_rate);
  if (energy(response) == 0) fail("the room response {} is silent", path.string());
  return std::make_unique<Room>(response);
}

}  // namespace ds::data
