#pragma once

#include <cmath>

namespace ds {

// As times and scores are written to files.
inline double to_thousandths(double value) { return std::round(1000 * value) / 1000; }

}  // namespace ds
