#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "data/features/framing.h"

namespace ds::data {

// The part of feature extraction that looks at one frame at a time, such as window, spectrum, mel bands and logarithm.
class Analyzer {
 public:
  using Compute = std::function<std::vector<float>(const Excerpt&, IndexRange frames)>;

  Analyzer(const Framing& framing, int width, Compute compute)
      : framing_(framing), width_(width), compute_(std::move(compute)) {}

  const Framing& framing() const { return framing_; }
  int width() const { return width_; }

  // [frames, width]. The excerpt must cover framing().samples_of() them.
  std::vector<float> operator()(const Excerpt& excerpt, IndexRange frames) const;

 private:
  Framing framing_;
  int width_;
  Compute compute_;
};

}  // namespace ds::data
