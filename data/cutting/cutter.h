// Cuts a recording of any length at its pauses, and leaves its silences out. docs/transcribing.md has the rules.
// A piece keeps about 0.4 s of silence before it and 0.25 s after. In doubt the model listens: under a loud background
// more is kept on each side of a sound, and short pauses are not cut.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "data/audio/audio_file.h"
#include "data/cutting/sound_finder.h"

namespace ds::data {

struct CutRules {
  double longest_piece = 0;   // in seconds; a recording that is no longer stays whole
  double pause = 0;           // a longer one is cut at each pause of this many seconds
  double shortest_piece = 0;  // but a piece with less sound than this goes on past those
  double long_pause = 1;      // that are shorter than this
};

struct Piece {
  std::vector<float> samples;
  // In seconds of the recording.
  double start = 0, end = 0;
  double sound_start = 0, sound_end = 0;
};

// It holds up to half a minute more than the longest piece. It throws as AudioStream does.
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

  int64_t hops_in(double seconds) const;
  double seconds_at(int64_t hop) const;
  void fill();
  std::vector<Hops> stretches(bool (*test)(const HopVerdict&)) const;
  // `lead` is the length of the pause that the piece starts with.
  int64_t end_of_piece(const std::vector<Hops>& pauses, int64_t lead) const;
  // For a piece that must end though no pause is sure.
  int64_t least_harmful_end() const;
  void drop(int64_t hops);

  AudioStream audio_;
  int sample_rate_;
  SoundFinder finder_;
  int64_t longest_, shortest_, pause_, long_pause_;
  bool ended_ = false;
  std::vector<float> samples_;
  std::vector<HopVerdict> verdicts_;  // of samples_, but for their last few seconds
  int64_t first_ = 0;                 // the hop of the recording that both start with
};

}  // namespace ds::data
