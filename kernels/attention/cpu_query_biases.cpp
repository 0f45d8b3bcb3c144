// Memory bounds these loops, so the compiler's baseline vectors are enough.
#include "kernels/attention/query_biases.h"
#include "kernels/base/cpu/cpu_stream.h"
#include "kernels/linear/linear.h"

namespace ds::kernels {

void run(CpuStream& stream, const QueryBiasesForward& a) {
  const Heads<const float> queries = a.queries.floats();
  const int64_t cols = a.q.cols;
  const auto add = [cols](const float* row, const float* bias, float* to) {
    for (int64_t c = 0; c < cols; ++c) to[c] = row[c] + bias[c];
  };
  stream.parallel_ranges(a.q.rows, 2 * cols, [&](cpu::Range rows) {
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      add(queries.at(row, 0), a.content_bias.as<float>(), a.q.as<float>() + row * cols);
      add(queries.at(row, 0), a.distance_bias.as<float>(), a.p.as<float>() + row * cols);
    }
  });
}

void run(CpuStream& stream, const QueryBiasesBackward& a) {
  const Heads<float> dqueries = a.dqueries.floats();
  const float *dq = a.dq.as<float>(), *dp = a.dp.as<float>();
  const int64_t cols = a.dq.cols;
  stream.parallel_ranges(a.dq.rows, cols, [&](cpu::Range rows) {
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      float* to = dqueries.at(row, 0);
      for (int64_t c = 0; c < cols; ++c) to[c] = dq[row * cols + c] + dp[row * cols + c];
    }
  });
  if (a.dcontent_bias.given()) run(stream, LinearBackward{.dy = a.dq, .dbias = a.dcontent_bias});
  if (a.ddistance_bias.given()) run(stream, LinearBackward{.dy = a.dp, .dbias = a.ddistance_bias});
}

}  // namespace ds::kernels
