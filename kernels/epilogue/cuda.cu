// The epilogue as a row kernel. Bound by memory bandwidth.
#include "kernels/base/cuda/rows.cuh"
#include "kernels/epilogue/cuda_activations.cuh"
#include "kernels/epilogue/cuda_dropout.cuh"

namespace ds::kernels {
namespace {

using namespace cuda;

template <int N>
__global__ void apply_epilogue(int64_t rows, int64_t cols, Activation activation, RowDropout dropout, FloatsIn x,
                               FloatsIn bias, FloatsIn residual, FloatsOut u, FloatsOut y, FloatsOut narrow_y) {
  const int64_t column = own_column<N>();
  if (column >= cols) return;
  const Pack<N> shift = bias ? bias.load<N>(column) : Pack<N>{};
  for (const int64_t row : row_stride(rows)) {
    const int64_t i = row * cols + column;
    const RowDropout::Mask mask = dropout.mask_at(row, column);
    const Pack<N> sum = x.load<N>(i) + shift;
    Pack<N> value = dropout(activated(activation, sum), mask);
    if (residual) value = residual.load<N>(i) + value;
    if (u) u.store(i, sum);
    y.store(i, value);
    if (narrow_y) narrow_y.store(i, value);
  }
}

template <int N>
__global__ void epilogue_gradient(int64_t rows, int64_t du_cols, Activation activation, RowDropout dropout, FloatsIn u,
                                  FloatsIn dy, FloatsOut du, SlabTotals dbias) {
  const int64_t column = own_column<N>(), cols = dbias.cols;
  Pack<N> sums{};
  for (const int64_t row : row_stride(column < du_cols ? rows : 0)) {
    Pack<N> gradient{};
    if (column < cols) {
      const int64_t i = row * cols + column;
      const RowDropout::Mask mask = dropout.mask_at(row, column);
      gradient = dropout(dy.load<N>(i), mask);
      if (activation != Activation::none) gradient = times_slope(activation, u.load<N>(i), gradient);
    }
    du.store(row * du_cols + column, gradient);
    sums = sums + gradient;
  }
  dbias.add<0>(column, sums);
}

}  // namespace

void run(CudaStream& stream, const EpilogueForward& a) {
  const int pack = pack_width(a.y.cols, a.x, a.bias, a.residual, a.u, a.y, a.narrow_y);
  launch(stream, pack == 1 ? apply_epilogue<1> : apply_epilogue<kNarrowUnit>, over_rows(a.y.rows, a.y.cols, pack),
         a.y.rows, a.y.cols, a.rule.activation, row_dropout(stream, a.rule, a.y.cols), a.x, a.bias, a.residual, a.u,
         a.y, a.narrow_y);
}

void run(CudaStream& stream, const EpilogueBackward& a) {
  const int pack = pack_width(a.dy.cols, a.u, a.dy, a.du);
  const Grid grid = over_rows(a.du.rows, a.du.cols, pack, a.dbias.given() ? Summing::yes : Summing::no);
  sum_over_slabs(stream, grid, {{a.dbias.as<float>()}, a.dy.cols}, [&](const SlabTotals& dbias) {
    launch(stream, pack == 1 ? epilogue_gradient<1> : epilogue_gradient<kNarrowUnit>, grid, a.du.rows, a.du.cols,
           a.rule.activation, row_dropout(stream, a.rule, a.dy.cols), a.u, a.dy, a.du, dbias);
  });
}

}  // namespace ds::kernels
