#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

struct soxr;

namespace ds::data {

// The length of resample()'s result: the nearest to the same duration, and at least 1 unless `samples` is 0.
int64_t resampled_length(int64_t samples, double from_rate, double to_rate);

// Band-limited, linear-phase resampling with no delay.
std::vector<float> resample(std::span<const float> samples, double from_rate, double to_rate);

// The same for a signal that comes in blocks. Results are appended to `out`, and lag behind until flush().
class Resampler {
 public:
  // A result depends on less than this many samples to each side, counted at the lower rate.
  static constexpr int64_t kReach = 256;

  Resampler(double from_rate, double to_rate);

  void push(std::span<const float> samples, std::vector<float>& out);
  void flush(std::vector<float>& out);

 private:
  // Null samples mark the end. Returns the number of results.
  size_t process(const float* samples, size_t count, std::vector<float>& out);
  void check(const char* error) const;

  double from_rate_, to_rate_;
  std::unique_ptr<soxr, void (*)(soxr*)> state_;
};

}  // namespace ds::data
