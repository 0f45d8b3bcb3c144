#include <algorithm>

#include "kernels/resize_sequences/resize_sequences.h"

namespace ds::kernels {

void run(CpuStream& /*stream*/, const ResizeSequences& a) {
  for (int32_t s = 0; s < a.y_layout.count(); ++s) {
    const int64_t room = a.y_layout.length(s) * a.y.cols, kept = std::min(a.x_layout.length(s) * a.y.cols, room);
    float* y = a.y.as<float>() + a.y_layout.offset(s) * a.y.cols;
    std::copy_n(a.x.as<float>() + a.x_layout.offset(s) * a.y.cols, kept, y);
    std::fill(y + kept, y + room, 0.0F);
  }
}

}  // namespace ds::kernels
