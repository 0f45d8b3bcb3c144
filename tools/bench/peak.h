#pragma once

#include <string>

#include "engine/core/tensor.h"

namespace ds::cli {

// The best rate of fp32 multiply-adds that the stream reaches in about a second, at 2 operations each. Returns
// a line of JSON.
std::string time_peak(Stream& stream, Precision precision, int threads);

}  // namespace ds::cli
