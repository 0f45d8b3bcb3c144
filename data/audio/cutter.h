// Cuts a recording of any length at its pauses, and leaves its silences out. docs/transcribing.md has the rules.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "data/audio/audio_file.h"

namespace ds::data {

struct CutRules {
  double longest_piece = 0;  // in seconds; a recording that is no longer stays whole
  double pause = 0;          // a longer one is cut at each pause of this many seconds
};

struct Piece {
  std::vector<float> samples;
  // In seconds of the recording.
  double start = 0, end = 0;
  double sound_start = 0, sound_end = 0;
};

// It holds a few seconds more than the longest piece. It throws as AudioStream does.
class Cutter {
 public:
  Cutter(const AudioSource& source, int sample_rate, const CutRules& rules);

  bool finished() const { return ended_ && samples_.empty(); }
  // Moves on by at most a piece's length. Gives nothing if that was silence.
  std::optional<Piece> next();
  // How far it has come.
  double seconds() const { return seconds_at(first_); }

 private:
  // Hops from `begin` up to `end`, counted from the first that is held.
  struct Hops {
    int64_t begin = 0, end = 0;

    int64_t size() const { return end - begin; }
  };
  // Passes the band where speech is strong, and neither rumble nor hiss.
  class SpeechBand {
   public:
    explicit SpeechBand(int sample_rate);
    // In dB of full scale.
    float level(std::span<const float> samples);

   private:
    double low_rate_, high_rate_;
    std::optional<double> rumble_;
    double more_rumble_ = 0, output_ = 0;
  };

  int64_t hops_in(double seconds) const;
  double seconds_at(int64_t hop) const;
  void fill();
  // These two cover the hops that are held.
  std::vector<float> heights_above_silence() const;
  int64_t end_of_piece(const std::vector<float>& heights, const std::vector<Hops>& pauses) const;
  void drop(int64_t hops);

  AudioStream audio_;
  int sample_rate_;
  int64_t hop_;  // samples for each level
  int64_t longest_, pause_;
  SpeechBand band_;
  bool ended_ = false;
  std::vector<float> samples_;
  int64_t first_ = 0;          // the hop of the recording that samples_ start with
  std::vector<float> levels_;  // of samples_, after those of the `past_` hops before them
  int64_t past_ = 0;
};

}  // namespace ds::data
