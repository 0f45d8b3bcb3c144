// GLU as a row kernel. Bound by memory bandwidth.
#include "kernels/base/cuda/rows.cuh"
#include "kernels/epilogue/cuda_activations.cuh"
#include "kernels/gating/gating.h"

namespace ds::kernels {
namespace {

using namespace cuda;

template <int N>
__device__ Pack<N> gates_of(const Pack<N>& b) {
  return pack_of<N>([&](int k) { return quick_sigmoid(b[k]); });
}

template <int N>
__global__ void glu(int64_t rows, int64_t width, FloatsIn x, FloatsOut y) {
  const int64_t column = own_column<N>();
  for (const int64_t row : row_stride(column < width ? rows : 0)) {
    const int64_t value = 2 * row * width + column;
    y.store(row * width + column, x.load<N>(value) * gates_of(x.load<N>(value + width)));
  }
}

template <int N>
__global__ void glu_gradient(int64_t rows, int64_t width, FloatsIn x, FloatsIn dy, FloatsOut dx) {
  const int64_t column = own_column<N>();
  for (const int64_t row : row_stride(column < width ? rows : 0)) {
    const int64_t value = 2 * row * width + column;
    const Pack<N> a = x.load<N>(value), gates = gates_of(x.load<N>(value + width));
    const Pack<N> passed = dy.load<N>(row * width + column) * gates;
    dx.store(value, passed);
    dx.store(value + width, pack_of<N>([&](int k) { return passed[k] * a[k] * (1 - gates[k]); }));
  }
}

}  // namespace

void run(CudaStream& stream, const GluForward& a) {
  const int pack = pack_width(a.y.cols, a.x, a.y);
  launch(stream, pack == 1 ? glu<1> : glu<kNarrowUnit>, over_rows(a.y.rows, a.y.cols, pack), a.y.rows, a.y.cols, a.x,
         a.y);
}

void run(CudaStream& stream, const GluBackward& a) {
  const int pack = pack_width(a.dy.cols, a.x, a.dy, a.dx);
  launch(stream, pack == 1 ? glu_gradient<1> : glu_gradient<kNarrowUnit>, over_rows(a.dy.rows, a.dy.cols, pack),
         a.dy.rows, a.dy.cols, a.x, a.dy, a.dx);
}

}  // namespace ds::kernels
