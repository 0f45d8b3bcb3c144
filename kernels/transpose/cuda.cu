// A row kernel that gathers its columns one by one. A row is small enough for the L1 cache to absorb the strided reads.
#include "kernels/base/cuda/sequence_rows.cuh"
#include "kernels/transpose/transpose.h"

namespace ds::kernels {
namespace {

using namespace cuda;

template <int N>
__global__ void transpose_rows(int64_t rows, int outer, int inner, FloatsIn x, FloatsOut y, FloatsOut narrow_y) {
  const int column = static_cast<int>(own_column<N>()), width = outer * inner;
  if (column >= width) return;
  int sources[N];
#pragma unroll
  for (int k = 0; k < N; ++k) sources[k] = (column + k) % outer * inner + (column + k) / outer;
  for (const int64_t row : row_stride(rows)) {
    Pack<N> value;
    with_known_type(x, [&](const FloatsIn& known) {
      value = pack_of<N>([&](int k) { return known.get(row * width + sources[k]); });
    });
    y.store(row * width + column, value);
    if (narrow_y) narrow_y.store(row * width + column, value);
  }
}

}  // namespace

void run(CudaStream& stream, const TransposeRows& a) {
  const int pack = pack_width(a.y.cols, a.y, a.narrow_y);
  launch(stream, pack == 1 ? transpose_rows<1> : transpose_rows<kNarrowUnit>,
         over_sequences(1, a.y.rows, a.y.cols, pack, 8), a.y.rows, a.outer, a.inner, a.x, a.y, a.narrow_y);
}

}  // namespace ds::kernels
