// Which of a recording's channels a model hears.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "data/audio/cutter.h"
#include "engine/infer/options/cut_options.h"

namespace ds {

struct Track {
  data::AudioSource source;
  int32_t channel = -1;  // that its words are labelled with, if any
};

// One, or one for each channel that is transcribed apart. Throws BadAudio.
std::vector<Track> tracks_of(const data::AudioSource& recording, ChannelChoice choice);
// For work that has one result for a recording. It refuses Kind::each.
Track lone_track_of(const data::AudioSource& recording, ChannelChoice choice);

// As Cutter, for the tracks of one recording. Their pieces come in the order in which their sound starts.
class TrackCutter {
 public:
  TrackCutter(const std::vector<Track>& tracks, int sample_rate, data::CutRules rules);

  bool finished() const;
  std::optional<data::Piece> next();
  double seconds() const;

 private:
  struct Lane {
    Lane(const Track& track, int sample_rate, const data::CutRules& rules)
        : cutter(track.source, sample_rate, rules), channel(track.channel) {}

    data::Cutter cutter;
    int32_t channel;
    std::optional<data::Piece> waiting;
  };

  std::deque<Lane> lanes_;
};

}  // namespace ds
