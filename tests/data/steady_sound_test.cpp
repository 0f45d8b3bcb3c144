// Cutting speech that lies under hum, music and noise.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "common/random.h"
#include "data/audio/level.h"
#include "data/cutting/cutter.h"

namespace ds::test::steady_sound_test {
namespace {

constexpr int kRate = 8000;
constexpr double kTurn = 2 * std::numbers::pi / kRate;

using Samples = std::vector<float>;

// Phrases of voiced syllables whose levels span 12 dB, with 0.5 to 0.9 s between them.
struct Babble {
  Samples samples = Samples(kRate);
  std::vector<std::pair<double, double>> syllables;  // in seconds

  Babble(uint64_t seed, int phrases) {
    Random random(RandomKey(seed) / "babble");
    for (int phrase = 0; phrase < phrases; ++phrase) {
      for (int64_t count = 3 + random.below(6); count > 0; --count) add_syllable(random);
      samples.resize(samples.size() + kRate / 2 + random.below(kRate * 2 / 5));
    }
  }
  double seconds() const { return static_cast<double>(samples.size()) / kRate; }

 private:
  void add_syllable(Random& random) {
    const double start = seconds(), pitch = random.uniform(100, 220), formant = random.uniform(400, 1800);
    const double gain = std::pow(10, random.uniform(-0.6, 0)), length = kRate * random.uniform(0.15, 0.3);
    for (int i = 0; i < length; ++i) {
      double sum = 0;
      for (int k = -2; k <= 2; ++k)
        sum += std::sin(kTurn * pitch * (std::round(formant / pitch) + k) * i) / (1 + k * k);
      samples.push_back(static_cast<float>(0.1 * gain * sum * std::sin(std::numbers::pi * i / length)));
    }
    syllables.emplace_back(start, seconds());
  }
};

enum class Steady { tone, chord, hum, rumble, hiss };
constexpr Steady kKinds[] = {Steady::tone, Steady::chord, Steady::hum, Steady::rumble, Steady::hiss};

Samples steady_sound(Steady kind, size_t count, double energy) {
  std::vector<double> hertz;
  if (kind == Steady::tone) hertz = {997};
  if (kind == Steady::chord) hertz = {196, 246.9, 293.7, 392};
  if (kind == Steady::hum) hertz = {60.02, 120.04, 180.06, 300.1, 420.14};
  Random random(RandomKey(0) / "steady");
  Samples samples(count);
  double low = 0, lower = 0;
  for (size_t i = 0; i < count; ++i) {
    double sum = hertz.empty() ? random.uniform(-1, 1) : 0;
    if (kind == Steady::rumble) sum = lower += 0.1 * ((low += 0.1 * (sum - low)) - lower);
    for (const double tone : hertz) sum += std::sin(kTurn * tone * static_cast<double>(i));
    samples[i] = static_cast<float>(sum);
  }
  const auto gain = static_cast<float>(std::sqrt(energy / data::energy(samples)));
  for (float& sample : samples) sample *= gain;
  return samples;
}

Samples mixed(const Samples& speech, Steady kind, double snr) {
  Samples samples = steady_sound(kind, speech.size(), data::energy(speech) / std::pow(10, snr / 10));
  for (size_t i = 0; i < samples.size(); ++i) samples[i] += speech[i];
  return samples;
}

// Their starts and ends.
std::vector<std::pair<double, double>> pieces_of(Samples samples, float gain, double longest) {
  for (float& sample : samples) sample *= gain;
  std::vector<std::pair<double, double>> pieces;
  for (data::Cutter cutter(data::AudioSource::of_samples("test", samples, kRate), kRate, {longest, 0.4});
       !cutter.finished();) {
    if (const auto piece = cutter.next()) pieces.emplace_back(piece->start, piece->end);
  }
  return pieces;
}

TEST(SteadySound, NoSyllableUnderItIsDroppedOrCutAtAnyGain) {
  const Babble babble(1, 12);
  for (const Steady kind : kKinds) {
    for (const double snr : {30, 15, 5, -3}) {
      const Samples samples = mixed(babble.samples, kind, snr);
      for (const float gain : {1.0F, 1e-3F, 1e9F}) {
        const auto pieces = pieces_of(samples, gain, 8);
        for (const auto& syllable : babble.syllables) {
          double kept = 0, most_in_one = 0;
          for (const auto& [start, end] : pieces) {
            const double shared = std::max(std::min(end, syllable.second) - std::max(start, syllable.first), 0.0);
            kept += shared;
            most_in_one = std::max(most_in_one, shared);
          }
          // Hiss this loud hides the weakest syllables, so a cut that must be made may fall in one.
          ASSERT_NEAR(kind == Steady::hiss && snr < 0 ? kept : most_in_one, syllable.second - syllable.first, 1e-6)
              << "kind " << static_cast<int>(kind) << ", " << snr << " dB, gain " << gain << ", " << syllable.first
              << " s";
        }
      }
    }
  }
}

TEST(SteadySound, AloneItIsSilence) {
  for (const Steady kind : kKinds) {
    const Samples samples = steady_sound(kind, size_t{25} * kRate, 25 * kRate * 0.01);
    for (const float gain : {1.0F, 1e-3F}) EXPECT_TRUE(pieces_of(samples, gain, 8).empty()) << static_cast<int>(kind);
  }
}

TEST(SteadySound, ALongStretchOfItIsLeftOut) {
  Babble babble(2, 2);
  const double spoken = babble.seconds();
  babble.samples.resize(size_t{25} * kRate);
  for (const Steady kind : kKinds)
    EXPECT_LT(pieces_of(mixed(babble.samples, kind, 0), 1, 30).back().second, spoken + 1);
}

TEST(SteadySound, APieceGoesOnPastShortPausesUntilItIsLongEnough) {
  const Samples samples = mixed(Babble(4, 20).samples, Steady::hum, 40);
  std::vector<double> lengths;
  for (data::Cutter cutter(data::AudioSource::of_samples("test", samples, kRate), kRate, {20, 0.4, 10});
       !cutter.finished();) {
    if (const auto piece = cutter.next()) lengths.push_back(piece->end - piece->start);
  }
  EXPECT_EQ(pieces_of(samples, 1, 20).size(), 20);
  ASSERT_GE(lengths.size(), 3);
  for (size_t i = 0; i + 1 < lengths.size(); ++i) EXPECT_NEAR(lengths[i], 12, 2) << i;
}

TEST(SoundFinder, GivesEachHopOneVerdictWhereverTheBlocksEnd) {
  const Samples whole = mixed(Babble(3, 12).samples, Steady::hiss, 8);
  Random random(RandomKey(3));
  for (const int64_t length : {int64_t{0}, int64_t{1}, int64_t{81}, int64_t{200}, int64_t{281}, std::ssize(whole)}) {
    std::span<const float> rest = std::span(whole).first(length);
    const std::vector<data::HopVerdict> expected = data::SoundFinder(kRate).feed(rest, true);
    ASSERT_EQ(std::ssize(expected), (length + 79) / 80);
    data::SoundFinder finder(kRate);
    size_t hop = 0;
    for (bool last = false; !last;) {
      last = rest.empty();
      const int64_t count = std::min(std::ssize(rest), 1 + random.below(length / 9 + 1));
      for (const data::HopVerdict& found : finder.feed(rest.first(count), last)) {
        const data::HopVerdict& wanted = expected.at(hop++);
        ASSERT_TRUE(found.height == wanted.height && found.sound == wanted.sound && found.silent == wanted.silent)
            << hop;
      }
      rest = rest.subspan(count);
    }
    EXPECT_EQ(hop, expected.size());
  }
}

TEST(SoundFinder, WorksAtEveryRateThatAModelMayHave) {
  for (const int rate : {1000, 1100, 2560, 11025, 22050, 44100, 192000}) {
    data::SoundFinder finder(rate);
    EXPECT_EQ(finder.hop(), rate / 100);
    EXPECT_TRUE(finder.feed(Samples(rate / 10), true).at(0).silent);
  }
}

}  // namespace
}  // namespace ds::test::steady_sound_test
