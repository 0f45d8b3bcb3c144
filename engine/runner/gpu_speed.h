// How fast the ranks could be, and what would make them faster.
#pragma once

#include <string>

#include "engine/comm/communicator.h"

namespace ds {

// The sum of Stream::peak_rate() over the ranks, or 0 if any is not known. Every rank calls this together.
double peak_rate_of_all(Communicator& ranks, Precision precision);

// What to change, if the device has a much faster precision than this one, or "".
std::string advice_on_precision(const kernels::Stream& stream, Precision precision);

}  // namespace ds
