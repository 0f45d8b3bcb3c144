#pragma once

#include <span>
#include <vector>

#include "data/features/lanes.h"

namespace ds::data {

// |DFT|^2 of real frames of any one length, by a mixed-radix Stockham FFT.
class PowerSpectrum {
 public:
  struct Complex {
    Lanes re, im;
  };
  struct Root {
    float re, im;
  };

  explicit PowerSpectrum(int length);

  int length() const { return length_; }
  int bins() const { return length_ / 2 + 1; }

  // [length] -> [bins]. `scratch` is kept by the caller between calls, so that threads can share this object.
  void operator()(std::span<const Lanes> frames, std::span<Lanes> power, std::vector<Complex>& scratch) const;

 private:
  // Returns whichever of the two buffers holds the result.
  Complex* transform(Complex* values, Complex* spare) const;

  int length_;
  int points_;  // of the complex transform: an even length packs two samples into each
  std::vector<int> radices_;
  std::vector<Root> roots_;            // exp(-2 pi i k / points)
  std::vector<Root> unpacking_roots_;  // exp(-2 pi i k / length)
};

}  // namespace ds::data
