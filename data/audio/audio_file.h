// Reads WAV, FLAC, MP3, Ogg, SPHERE and the other formats of libsndfile, recognised by content.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <vector>

#include "data/audio/audio_source.h"

namespace ds::data {

// Clips are held whole in memory, so longer ones are refused.
constexpr double kMaxClipSeconds = 3600;

struct AudioInfo {
  int sample_rate = 0;
  int channels = 0;
  int64_t samples = 0;  // in each channel

  double seconds() const { return static_cast<double>(samples) / sample_rate; }
};

// Reads the header and the last sample; only a file whose header gives no length is decoded. Throws, naming the file
// and the cause, if it is missing, empty, not audio, cut short or in an unsupported encoding.
AudioInfo probe_audio(const AudioSource& source);

// Throws if the file is longer than kMaxClipSeconds.
void require_clip_length(const std::filesystem::path& path, const AudioInfo& info);

// The mean of the channels at `sample_rate`, with full scale at 1. Throws as probe_audio() does, and also for damage
// inside the file, for samples that are not finite and for more than kMaxClipSeconds.
std::vector<float> read_audio(const AudioSource& source, int sample_rate);

// The same for `count` samples from `first`, both counted at the file's own rate. The file may be of any length.
// A `channel` from 0 is taken in place of the mean.
std::vector<float> read_audio_segment(const std::filesystem::path& path, int sample_rate, int64_t first, int64_t count,
                                      int channel = -1);

// Samples `first` to `first + count` of what read_audio() gives, both counted at `sample_rate`; fewer or none where the
// file ends sooner. Little else is decoded. The file may be of any length, and the range up to kMaxClipSeconds.
std::vector<float> read_audio_range(const std::filesystem::path& path, int sample_rate, int64_t first, int64_t count);

// What read_audio() gives, for a file of any length, a block at a time. It throws BadAudio where that throws.
class AudioStream {
 public:
  // Starts at sample `first`, counted at `sample_rate`.
  AudioStream(const AudioSource& source, int sample_rate, int64_t first = 0);
  ~AudioStream();

  // The next `count` samples; fewer at the end, and then none.
  std::vector<float> read(int64_t count);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace ds::data
