// Simulated conversations. Either each speaker alternates random pauses with their utterances, heedless of the others,
// or they take turns, and each answers at about the time that the last one ends.
#pragma once

#include <optional>
#include <vector>

#include "data/augmentation/noise.h"
#include "data/diarization/turns.h"
#include "data/simulation/room.h"
#include "data/simulation/simulate_options.h"
#include "data/simulation/voices.h"

namespace ds::data {

struct Mixture {
  std::vector<float> samples;  // within full scale
  std::vector<Turn> turns;     // by start; they leave out the silence around each utterance
  // Utterances that turned out to be damaged or silent. Others took their place.
  std::vector<Skipped> unusable;
};

// It never changes, so threads may share it.
class Mixer {
 public:
  // `options` must be valid. Noises and room responses that are damaged or silent are named and left out.
  Mixer(const SimulateOptions& options, const Warn& warn);

  // A hash of the noises and room responses: of each one's length, and its first two seconds with any sound.
  uint64_t fingerprint() const { return sounds_.bits(); }
  // The same from their bytes, which reaches past the start of each.
  uint64_t content_fingerprint() const { return contents_.bits(); }
  // Throws if there are fewer speakers than a mixture may need.
  void require_enough(const Voices& voices) const;
  // A pure function of the key, at the sample rate of the voices.
  Mixture mix(const Voices& voices, RandomKey key) const;

 private:
  class Speech;
  class Track;

  void talk_regardless(Track& track, int speakers, Mixture& mixture) const;
  void take_turns(std::span<Track> tracks, Random random, Mixture& mixture) const;
  void add_noise(std::span<float> samples, int sample_rate, Random random) const;

  SimulateOptions options_;
  std::vector<int> speaker_counts_;
  std::vector<double> noise_snrs_;
  RandomKey sounds_{0}, contents_{0};
  std::optional<NoiseFolder> noises_;
  std::optional<RoomFolder> rooms_;
};

}  // namespace ds::data
