#include "data/features/mel_bank.h"

#include <algorithm>
#include <cmath>

#include "common/error.h"

namespace ds::data {
namespace {

constexpr double kKneeHz = 700;

template <class Function>
std::vector<double> tabulate(int count, const Function& function) {
  std::vector<double> values(count);
  for (int i = 0; i < count; ++i) values[i] = function(i);
  return values;
}

double hertz_of(int bin, int fft_length, int sample_rate) {
  return static_cast<double>(bin) * sample_rate / fft_length;
}

}  // namespace

MelBank::MelBank(const std::vector<double>& corners, const std::vector<double>& bins, bool unit_area)
    : bands_(corners.size() - 2) {
  for (size_t index = 0; index < bands_.size(); ++index) {
    const double low = corners[index], centre = corners[index + 1], high = corners[index + 2];
    const double height = unit_area ? 2 / (high - low) : 1;
    auto bin = std::upper_bound(bins.begin(), bins.end(), low);
    bands_[index].first_bin = static_cast<int>(bin - bins.begin());
    for (; bin != bins.end() && *bin < high; ++bin) {
      const double weight = std::min((*bin - low) / (centre - low), (high - *bin) / (high - centre));
      bands_[index].weights.push_back(static_cast<float>(weight * height));
    }
  }
}

MelBank MelBank::htk(int bands, int fft_length, int sample_rate) {
  const double step = std::log1p(sample_rate / 2.0 / kKneeHz) / (bands + 1);
  return {tabulate(bands + 2, [&](int i) { return kKneeHz * std::expm1(step * i) * fft_length / sample_rate; }),
          tabulate(fft_length / 2 + 1, [](int bin) { return bin; }), /*unit_area=*/false};
}

MelBank MelBank::kaldi(int bands, int fft_length, int sample_rate, double low_hz, double high_hz) {
  const auto mel = [](double hertz) { return std::log1p(hertz / kKneeHz); };
  const double low = mel(low_hz), step = (mel(high_hz) - low) / (bands + 1);
  return {tabulate(bands + 2, [&](int i) { return low + step * i; }),
          tabulate(fft_length / 2, [&](int bin) { return mel(hertz_of(bin, fft_length, sample_rate)); }),
          /*unit_area=*/false};
}

MelBank MelBank::slaney(int bands, int fft_length, int sample_rate) {
  constexpr double kBendHz = 1000, kBendMel = 15;
  const double growth = std::log(6.4) / 27;  // of ln(Hz) per mel, above the bend
  const double top_hz = sample_rate / 2.0;
  const double top = top_hz < kBendHz ? top_hz * kBendMel / kBendHz : kBendMel + std::log(top_hz / kBendHz) / growth;
  const auto corner = [&](int i) {
    const double mel = top * i / (bands + 1);
    return mel < kBendMel ? mel * kBendHz / kBendMel : kBendHz * std::exp((mel - kBendMel) * growth);
  };
  return {tabulate(bands + 2, corner),
          tabulate(fft_length / 2 + 1, [&](int bin) { return hertz_of(bin, fft_length, sample_rate); }),
          /*unit_area=*/true};
}

int MelBank::empty_band() const {
  const auto empty = std::find_if(bands_.begin(), bands_.end(), [](const Band& band) { return band.weights.empty(); });
  return empty == bands_.end() ? 0 : static_cast<int>(empty - bands_.begin()) + 1;
}

MelBank without_empty_bands(MelBank bank) {
  if (const int band = bank.empty_band()) {
    fail<UsageError>("--mel-bands {} leaves band {} with no frequency bin; lower it, or raise --window-size",
                     bank.bands().size(), band);
  }
  return bank;
}

}  // namespace ds::data
