#include "data/features/mel_bank.h"

#include <algorithm>

#include "common/error.h"

namespace ds::data {

MelBank::MelBank(int bands, int fft_length, int sample_rate) : bands_(bands) {
  constexpr double kKneeHz = 700;
  const double step = std::log1p(sample_rate / 2.0 / kKneeHz) / (bands + 1);
  const auto corner_bin = [&](int index) { return kKneeHz * std::expm1(step * index) * fft_length / sample_rate; };
  for (int index = 0; index < bands; ++index) {
    const double low = corner_bin(index), centre = corner_bin(index + 1), high = corner_bin(index + 2);
    Band& band = bands_[index];
    band.first_bin = static_cast<int>(low) + 1;
    for (int bin = band.first_bin; bin < high && bin <= fft_length / 2; ++bin) {
      band.weights.push_back(
          static_cast<float>(std::min((bin - low) / (centre - low), (high - bin) / (high - centre))));
    }
    if (band.weights.empty()) {
      fail<UsageError>("--mel-bands {} leaves band {} with no frequency bin; lower it, or raise --window-size", bands,
                       index + 1);
    }
  }
}

void MelBank::operator()(std::span<const Lanes> power, std::span<Lanes> energies) const {
  for (size_t index = 0; index < bands_.size(); ++index) {
    const Lanes* bin = &power[bands_[index].first_bin];
    Lanes sum{};
    for (const float weight : bands_[index].weights) sum += *bin++ * weight;
    energies[index] = sum;
  }
}

}  // namespace ds::data
