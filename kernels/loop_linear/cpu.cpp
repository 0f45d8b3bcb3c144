#include "kernels/base/cpu/gemm.h"
#include "kernels/base/cpu/micro_kernel.h"
#include "kernels/loop_linear/loop_linear.h"

namespace ds::kernels {

using namespace cpu;

void run(CpuStream& stream, const LinearInputGradient& a) {
  const ConstMatrix weight = matrix_of(a.weight), dy = matrix_of(a.dy);
  const Matrix dx = matrix_of(a.dx);
  const auto packed_in = [&](const Buffer& memory) {
    return Packed(memory.as<float>(), weight.rows, weight.cols, a.precision);
  };
  const auto packed = WeightCache::packed(stream, a.cache, a.precision, [&] {
    Buffer memory = stream.allocate_array<float>(Packed::size(weight.rows, weight.cols, a.precision));
    pack(stream, weight, Order::as_is, packed_in(memory));
    return memory;
  });
  // There are few rows, so each thread takes its own columns of the weight.
  const Split cols = Split::into({0, dx.cols}, stream.threads(), micro_kernel().cols);
  stream.parallel_for(cols.count(), [&](int64_t task) {
    multiply(dy, Order::as_is, packed_in(*packed), {.col = cols[task].begin}, {}, dx.col_range(cols[task]));
  });
}

}  // namespace ds::kernels
