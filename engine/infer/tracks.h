// Which of a recording's channels a model hears.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "data/audio/audio_source.h"
#include "data/audio/channel_meter.h"
#include "engine/infer/options/cut_options.h"
#include "engine/infer/transcribe.h"

namespace ds {

struct Track {
  data::AudioSource source;
  int32_t channel = -1;                             // that its words are labelled with, if any
  std::shared_ptr<const data::ChannelMeter> meter;  // if that is what found the channels to be separate
};

// For work that has one result for a recording. It refuses Kind::each, and throws BadAudio.
Track lone_track_of(const data::AudioSource& recording, ChannelChoice choice);

// As Transcriber::transcribe(), for the tracks of each recording. Where there are several, their words come a turn at a
// time, and readings other than the best give one channel after another.
std::vector<Transcript> transcribe_tracks(Transcriber transcriber, std::span<const data::AudioSource> recordings,
                                          ChannelChoice choice);

}  // namespace ds
