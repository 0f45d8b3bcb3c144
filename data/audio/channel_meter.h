#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ds::data {

// Learns whether the mean of a recording's channels would lose speech. It keeps 80 bytes for each second of a channel.
class ChannelMeter {
 public:
  ChannelMeter(int sample_rate, int channels);

  // Interleaved.
  void add(std::span<const float> frames);

  // The loudest channel if they cancel, as when one microphone is wired the wrong way round; otherwise -1, for the
  // mean.
  int audible_channel() const;
  // The channels that each hold a voice of their own, as in a recorded call. There are none, or at least two.
  std::vector<int> separate_channels() const;

 private:
  struct Sums {
    double samples = 0, squares = 0;
  };

  void end_block();

  int64_t block_frames_, frames_ = 0;
  std::vector<Sums> block_;                 // for each channel, and last for their sum
  std::vector<double> energies_;            // of each channel so far
  double cancelling_energy_ = 0;            // of all channels, in the blocks where they cancel
  std::vector<std::vector<float>> levels_;  // of each channel's blocks, in dB
};

}  // namespace ds::data
