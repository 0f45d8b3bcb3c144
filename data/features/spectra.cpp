#include "data/features/spectra.h"

#include <hwy/aligned_allocator.h>

#include <algorithm>
#include <numbers>

#include "common/transpose.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "data/features/spectra.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "data/features/power_spectrum-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ds::data::HWY_NAMESPACE {
namespace {

constexpr float kKaldiFullScale = 32768;

Lanes floored_log(Lanes x, float floor) { return log_lanes(x > floor ? x : Lanes{} + floor); }

// Returns the log energy, which is taken before pre-emphasis.
Lanes condition(std::span<Lanes> frame, const Conditioning& steps) {
  Lanes mean{}, energy{};
  if (steps.removes_mean) {
    for (const Lanes sample : frame) mean += sample;
    mean /= static_cast<float>(frame.size());
  }
  const float emphasis = steps.emphasis;
  Lanes previous = (frame[0] - mean) * kKaldiFullScale;
  for (Lanes& sample : frame) {
    const Lanes current = (sample - mean) * kKaldiFullScale;
    energy += current * current;
    sample = current - previous * emphasis;
    previous = current;
  }
  return floored_log(energy, Conditioning::kEnergyFloor);
}

void sum_bands(const MelBank& bank, const Lanes* power, Lanes* energies) {
  for (const MelBank::Band& band : bank.bands()) {
    const Lanes* bin = power + band.first_bin;
    Lanes sum{};
    for (const float weight : band.weights) sum += *bin++ * weight;
    *energies++ = sum;
  }
}

void compress(Compression steps, std::span<Lanes> energies) {
  for (Lanes& energy : energies) {
    Lanes x = steps.takes_root ? sqrt_lanes(energy) : energy;
    if (steps.log_guard > 0) x = log_lanes(x + steps.log_guard);
    if (steps.log_floor > 0) x = floored_log(x, steps.log_floor);
    energy = steps.in_base_10 ? x * std::numbers::log10e_v<float> : x;
  }
}

void fill_spectra(const SpectraPlan& plan, const Excerpt& excerpt, IndexRange frames, float* features) {
  const int length = plan.framing.length(), columns = plan.width();
  const auto memory =
      hwy::AllocateAligned<float>(kLanes * (plan.fft.length + plan.fft.bins() + columns + 4 * plan.fft.points));
  if (memory == nullptr) throw std::bad_alloc();
  Lanes* frame = reinterpret_cast<Lanes*>(memory.get());
  Lanes *power = frame + plan.fft.length, *values = power + plan.fft.bins();
  auto* scratch = reinterpret_cast<Complex*>(values + columns);
  const std::span<Lanes> energies(values + (plan.has_energy() ? 1 : 0), values + columns);
  for (int n = length; n < plan.fft.length; ++n) frame[n] = Lanes{};
  std::vector<float> edge;
  for (int64_t first = frames.begin; first < frames.end; first += kLanes) {
    const float* samples = plan.framing.samples_under(excerpt, {first, first + kLanes}, edge);
    transpose_floats(samples, plan.framing.stride(), kLanes, length, memory.get(), kLanes);
    if (plan.conditioning) {
      const Lanes log_energy = condition(std::span(frame, length), *plan.conditioning);
      if (plan.has_energy()) values[0] = log_energy;
    }
    for (int n = 0; n < length; ++n) frame[n] *= plan.window[n];
    power_spectrum(plan.fft, frame, plan.mel_bank ? power : energies.data(), scratch);
    if (plan.mel_bank) sum_bands(*plan.mel_bank, power, energies.data());
    compress(plan.compression, energies);
    transpose_floats(reinterpret_cast<const float*>(values), kLanes, columns,
                     std::min<int64_t>(kLanes, frames.end - first), features + (first - frames.begin) * columns,
                     columns);
  }
}

}  // namespace
}  // namespace ds::data::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ds::data {

HWY_EXPORT(fill_spectra);

std::vector<float> spectra(const SpectraPlan& plan, const Excerpt& excerpt, IndexRange frames) {
  std::vector<float> features((frames.end - frames.begin) * plan.width());
  HWY_DYNAMIC_DISPATCH(fill_spectra)(plan, excerpt, frames, features.data());
  return features;
}

Analyzer spectral_analyzer(const SpectraPlan& plan) {
  return {plan.framing, plan.width(),
          [plan](const Excerpt& excerpt, IndexRange frames) { return spectra(plan, excerpt, frames); }};
}

}  // namespace ds::data
#endif
