// Randomness as a pure function of a path such as seed / epoch / utterance / "gain". There is no state to save, and
// neither thread count nor rank can change a draw. Stored models' reproducibility rests on these exact formulas.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <string_view>
#include <utility>

namespace ds {

class RandomKey {
 public:
  constexpr explicit RandomKey(uint64_t seed) : bits_(mix(seed)) {}

  constexpr RandomKey operator/(uint64_t index) const { return RandomKey(bits_ ^ mix(~index)); }
  constexpr RandomKey operator/(std::string_view name) const {
    RandomKey key = *this / name.size();
    for (const char c : name) key = key / static_cast<unsigned char>(c);
    return key;
  }
  constexpr uint64_t bits() const { return bits_; }

 private:
  // The SplitMix64 step.
  static constexpr uint64_t mix(uint64_t x) {
    x += 0x9E3779B97F4A7C15ULL;
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ULL;
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBULL;
    return x ^ (x >> 31);
  }

  uint64_t bits_;
};

// The sequence of draws under one key. Unlike <random>'s distributions, it is the same with every standard library.
class Random {
 public:
  constexpr explicit Random(RandomKey key) : key_(key) {}

  constexpr uint64_t bits() { return (key_ / drawn_++).bits(); }
  // In [0, 1).
  constexpr double uniform() { return static_cast<double>(bits() >> 11) * 0x1p-53; }
  constexpr double uniform(double low, double high) { return low + (high - low) * uniform(); }
  // With mean 0 and variance 1.
  double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }
  // In [0, count), for a positive count.
  constexpr int64_t below(int64_t count) { return static_cast<int64_t>(bits() % static_cast<uint64_t>(count)); }

  template <class Range>
  void shuffle(Range& items) {
    for (auto i = static_cast<int64_t>(items.size()); i > 1; --i) std::swap(items[i - 1], items[below(i)]);
  }

 private:
  RandomKey key_;
  uint64_t drawn_ = 0;
};

}  // namespace ds
