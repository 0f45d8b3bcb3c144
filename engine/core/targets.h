#pragma once

#include <cstdint>
#include <vector>

#include "engine/core/var.h"

namespace ds {

// A batch's transcripts as label ids, one after another, on the host.
struct Targets {
  LayoutPtr layout;
  std::vector<int32_t> labels;
};

}  // namespace ds
