// Row kernels, bound by memory bandwidth.
#include "kernels/attention/query_biases.h"
#include "kernels/base/cuda/rows.cuh"

namespace ds::kernels {
namespace {

using namespace cuda;

template <int N>
__global__ void add_query_biases(int64_t rows, Heads<const void> queries, FloatsIn content_bias, FloatsIn distance_bias,
                                 FloatsOut q, FloatsOut p) {
  const int64_t column = own_column<N>();
  if (column >= queries.width) return;
  const Pack<N> content = content_bias.load<N>(column), distance = distance_bias.load<N>(column);
  for (const int64_t row : row_stride(rows)) {
    const Pack<N> query = FloatsIn(queries.data, queries.dtype).load<N>(row * queries.stride + column);
    q.store(row * queries.width + column, query + content);
    p.store(row * queries.width + column, query + distance);
  }
}

template <int N>
__global__ void join_query_gradients(int64_t rows, FloatsIn dq, FloatsIn dp, Heads<void> dqueries, SlabTotals dbiases) {
  const int64_t column = own_column<N>();
  Pack<N> content_sums{}, distance_sums{};
  for (const int64_t row : row_stride(column < dqueries.width ? rows : 0)) {
    const Pack<N> content = dq.load<N>(row * dqueries.width + column),
                  distance = dp.load<N>(row * dqueries.width + column);
    FloatsOut(dqueries.data, dqueries.dtype).store(row * dqueries.stride + column, content + distance);
    content_sums = content_sums + content;
    distance_sums = distance_sums + distance;
  }
  dbiases.add<0>(column, content_sums);
  dbiases.add<1>(column, distance_sums);
}

// For pack_width().
template <class Void>
In with_other_columns(const Heads<Void>& x, int64_t rows) {
  return {x.data, x.dtype, rows, x.stride};
}

}  // namespace

void run(CudaStream& stream, const QueryBiasesForward& a) {
  const int64_t rows = a.q.rows, cols = a.q.cols;
  const int pack = pack_width(cols, with_other_columns(a.queries, rows), a.content_bias, a.distance_bias, a.q, a.p);
  launch(stream, pack == 1 ? add_query_biases<1> : add_query_biases<kNarrowUnit>, over_rows(rows, cols, pack), rows,
         a.queries, a.content_bias, a.distance_bias, a.q, a.p);
}

void run(CudaStream& stream, const QueryBiasesBackward& a) {
  const int64_t rows = a.dq.rows, cols = a.dq.cols;
  const int pack = pack_width(cols, with_other_columns(a.dqueries, rows), a.dq, a.dp);
  const Grid grid = over_rows(rows, cols, pack, Summing::yes);
  const SlabTotals dbiases{{a.dcontent_bias.as<float>(), a.ddistance_bias.as<float>()}, cols};
  sum_over_slabs(stream, grid, dbiases, [&](const SlabTotals& totals) {
    launch(stream, pack == 1 ? join_query_gradients<1> : join_query_gradients<kNarrowUnit>, grid, rows, a.dq, a.dp,
           a.dqueries, totals);
  });
}

}  // namespace ds::kernels
