#pragma once

#include <vector>

namespace ds::data {

// The tables of a mixed-radix Stockham FFT of real frames, of any one length.
struct FftPlan {
  struct Root {
    float re, im;
  };

  explicit FftPlan(int frame_length);

  int bins() const { return length / 2 + 1; }

  int length;
  int points;  // of the complex transform: an even length packs two samples into each
  std::vector<int> radices;
  std::vector<Root> roots;            // exp(-2 pi i k / points)
  std::vector<Root> unpacking_roots;  // exp(-2 pi i k / length)
};

}  // namespace ds::data
