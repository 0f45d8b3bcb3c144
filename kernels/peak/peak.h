// Nothing but fp32 multiply-adds in registers, for measuring the most that a device can do.
#pragma once

#include "kernels/base/kernel.h"

namespace ds::kernels {

constexpr int64_t kPeakUnit = 384;

// `rounds` times over: x = x * factor + term. The size of x is a multiple of kPeakUnit.
struct MultiplyAddRounds {
  int32_t rounds;
  float factor, term;
  InOut x;
};
DS_KERNEL(MultiplyAddRounds);

}  // namespace ds::kernels
