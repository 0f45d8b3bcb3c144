#pragma once

#include "engine/core/tensor.h"

namespace ds::cli {

// The best rate of fp32 multiply-adds that the stream reaches in about a second, at 2 operations each.
double peak_gflop_per_second(Stream& stream, int threads);

}  // namespace ds::cli
