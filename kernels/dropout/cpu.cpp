#include "kernels/base/cpu/cpu_stream.h"
#include "kernels/dropout/dropout.h"

namespace ds::kernels {

using namespace cpu;

void run(CpuStream& stream, const Dropout& a) {
  const ConstMatrix x = matrix_of(a.x);
  const Matrix y = matrix_of(a.y);
  stream.parallel_for(a.layout.count(), [&](int64_t task) {
    const int32_t sequence = a.layout.longest_first()[task];
    const uint64_t key = a.keys[sequence];
    const uint32_t threshold = dropout_threshold(a.rate);
    const float scale = 1 / (1 - a.rate);
    const float* from = x.row(a.layout.offset(sequence));
    float* to = y.row(a.layout.offset(sequence));
    const int64_t size = a.layout.length(sequence) * x.cols;
    for (int64_t i = 0; i < size; ++i) {
      const float scaled = from[i] * scale;
      to[i] = dropout_keeps(key, static_cast<uint32_t>(i), threshold) ? scaled : 0.0F;
    }
  });
}

}  // namespace ds::kernels
