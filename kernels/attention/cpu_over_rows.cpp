// Attention over rows, with a task for each query.
#include <algorithm>

#include "kernels/attention/cpu_softmax.h"
#include "kernels/attention/over_rows.h"
#include "kernels/base/cpu/cpu_stream.h"

namespace ds::kernels {

void run(CpuStream& stream, const AttentionOverRows& a) {
  const auto heads_in = [&](const InColumns& x) {
    return Heads<const void>{x.matrix.as<float>() + (x.matrix.rows > 0 ? x.first : 0), x.matrix.cols,
                             static_cast<int32_t>(x.count / a.heads)};
  };
  const StoredOperands operands{a.heads, heads_in(a.q), heads_in(a.k), heads_in(a.v)};
  const Heads<float> y{a.y.as<float>(), a.y.cols, a.value_width()};
  const KeySpan* spans = key_spans(a.spans);
  const int32_t* list = a.listed_rows();
  int64_t longest = 0;
  for (int64_t query = 0; query < a.y.rows; ++query) longest = std::max<int64_t>(longest, spans[query].count);
  stream.parallel_for_with_scratch(a.y.rows, a.heads * longest, [&](int64_t query, float* scratch) {
    const auto [first, count] = spans[query];
    cpu::attend_one_query(operands, query, {0, a.heads}, {count, list != nullptr ? list + first : nullptr, first},
                          scratch, y);
  });
}

}  // namespace ds::kernels
