// Reads recordings in any format that docs/reference/data.md lists, recognised by content.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <vector>

#include "data/audio/audio_source.h"
#include "data/audio/channel_meter.h"

namespace ds::data {

// Clips are held whole in memory, so longer ones are refused.
constexpr double kMaxClipSeconds = 3600;
constexpr int64_t kToTheEnd = INT64_MAX;

struct AudioInfo {
  int sample_rate = 0;
  int channels = 0;
  int64_t samples = 0;  // in each channel

  double seconds() const { return static_cast<double>(samples) / sample_rate; }
};

// Decodes only a file whose length cannot be learnt otherwise. Throws, naming the file and the cause, if it is missing,
// empty, not audio, cut short or in an unsupported encoding.
AudioInfo probe_audio(const AudioSource& source);

// Decodes `count` frames from `first`, unless there is one channel.
ChannelMeter measure_channels(const AudioSource& source, int64_t first = 0, int64_t count = kToTheEnd);

// With the channel that read_audio() would take, for a reader that cannot go back.
AudioSource audible(const AudioSource& source);
// The same where `meter` has heard it all. No reader of the result measures it again.
AudioSource audible(const AudioSource& source, const ChannelMeter& meter);

// Throws if the file is longer than kMaxClipSeconds.
void require_clip_length(const std::filesystem::path& path, const AudioInfo& info);

// The source's channel, or else their mean, or the loudest if they cancel; at `sample_rate`, with full scale at 1.
// Throws as probe_audio() does, and also for damage inside the file, for samples that are not finite and for more than
// kMaxClipSeconds.
std::vector<float> read_audio(const AudioSource& source, int sample_rate);

// The same for `count` samples from `first`, both counted at the file's own rate. The file may be of any length.
std::vector<float> read_audio_segment(const AudioSource& source, int sample_rate, int64_t first, int64_t count);

// Samples `first` to `first + count` of what read_audio() gives, both counted at `sample_rate`; fewer or none where the
// file ends sooner. Little else is decoded. The file may be of any length, and the range up to kMaxClipSeconds.
std::vector<float> read_audio_range(const AudioSource& source, int sample_rate, int64_t first, int64_t count);

// The source's channel or the mean of all, for a file of any length, a block at a time. It throws BadAudio where
// read_audio() throws.
class AudioStream {
 public:
  // Starts at sample `first`, counted at `sample_rate`.
  AudioStream(const AudioSource& source, int sample_rate, int64_t first = 0);
  ~AudioStream();

  // The next `count` samples; fewer at the end, and then none.
  std::vector<float> read(int64_t count);
  // Of all that it has decoded, if the source has no channel.
  const ChannelMeter& meter() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace ds::data
