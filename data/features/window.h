#pragma once

#include <functional>
#include <vector>

namespace ds::data {

enum class WindowShape { hamming, hann, blackman, bartlett };
enum class WindowSymmetry { symmetric, periodic };

// `phase` runs from 0 to 1 over the window.
double window_value(WindowShape shape, double phase);

std::vector<float> make_window(const std::function<double(double phase)>& value, int length, WindowSymmetry symmetry);
std::vector<float> make_window(WindowShape shape, int length, WindowSymmetry symmetry);

}  // namespace ds::data
