#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace ds::data {

// Learns whether the mean of a recording's channels would lose speech. It keeps 80 bytes for each second of a channel.
class ChannelMeter {
 public:
  ChannelMeter(int sample_rate, int channels);

  int channels() const { return static_cast<int>(levels_.size()); }
  // Interleaved.
  void add(std::span<const float> frames);

  // The loudest channel if they cancel, as when one microphone is wired the wrong way round; otherwise -1, for the
  // mean.
  int audible_channel() const;
  // Whether two or more each hold a voice of their own, as in a recorded call.
  bool are_separate() const;
  // Whether what a channel holds between two times, in seconds, is only the echo or crosstalk of another. Only for
  // channels that are_separate(), and while the meter lasts.
  using LeakTest = std::function<bool(double start, double end)>;
  LeakTest leak_test(int channel) const;

 private:
  struct Sums {
    double samples = 0, squares = 0;
  };

  void end_block();
  // In dB.
  float peak(int channel, int64_t first, int64_t end) const;
  float leak_into(int channel, int other) const;

  int64_t block_frames_, frames_ = 0;
  std::vector<Sums> block_;                 // for each channel, and last for their sum
  std::vector<double> energies_;            // of each channel so far
  double cancelling_energy_ = 0;            // of all channels, in the blocks where they cancel
  std::vector<std::vector<float>> levels_;  // of each channel's blocks, in dB
};

}  // namespace ds::data
