#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/core/var.h"

namespace ds {

// What a batch is trained towards, one utterance after another, on the host. A recogniser's are label ids. A diarizer
// has one for each output frame, whose bit k says that speaker k is talking.
struct Targets {
  LayoutPtr layout;
  std::vector<int32_t> labels;

  std::span<const int32_t> of(int32_t utterance) const {
    return std::span(labels).subspan(layout->offset(utterance), layout->length(utterance));
  }
};

}  // namespace ds
