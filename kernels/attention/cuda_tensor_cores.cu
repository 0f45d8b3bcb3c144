// Attention on tensor cores: the forward pass, and the backward pass without relative positions. With 16 rows to a warp
// they are bound by reading shared memory or, under dropout, by its hashes. Each result has one writer.
#include <vector>

#include "kernels/attention/cuda_scores.cuh"
#include "kernels/attention/cuda_tensor_cores.h"

namespace ds::kernels::cuda::tensor_cores {
namespace {

// The blocks that a multiprocessor's registers must hold.
template <class Kind>
constexpr int kResidentBlocks = Kind::kWidth == 64 ? 3 : 2;

template <class Kind, bool kRelative>
__device__ void attend_tile(const AttentionProblem& p, const Heads<void>& y, float* log_sums) {
  using Keys = KeySweep<Kind, kRelative>;
  constexpr int kStep = Keys::kStep;
  const OwnTile tile(p);
  const float rate = p.scale * kLog2E;
  Sums<Kind::kWidth> outputs = {};
  float largest[2] = {-INFINITY, -INFINITY}, sums[2] = {};
  const auto step = [&](int key, Sums<kStep>& scores, const uint16_t* /*keys*/, const uint16_t* values) {
    float now[2] = {largest[0], largest[1]}, shrink[2];
    for_each_sum<kStep>([&](int n, int r) { now[r / 2] = fmaxf(now[r / 2], scores.at[n][r]); });
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      now[row] = quad_max(now[row]);
      shrink[row] = two_to_the((largest[row] - now[row]) * rate);
      largest[row] = now[row];
      sums[row] *= shrink[row];
    }
    scale_rows(outputs, shrink[0], shrink[1]);
    for_each_sum<kStep>([&](int n, int r) {
      scores.at[n][r] = two_to_the(fmaf(scores.at[n][r], rate, -now[r / 2] * rate));
      sums[r / 2] += scores.at[n][r];
    });
    if (p.dropout > 0) {
      for_each_sum<kStep>([&](int n, int r) {
        if (!tile.mask.keeps(tile.own_first + row_of(r), key + column_of(n, r))) scores.at[n][r] = 0;
      });
    }
    add_rows<Kind::kType>(outputs, rounded<Kind::kType>(scores), values);
  };
  Keys::run(p, tile, tile.keys_seen(p.causal), step);

  float shares[2];
#pragma unroll
  for (int row = 0; row < 2; ++row) {
    const int query = tile.own_first + row_of(2 * row);
    const float sum = quad_sum(sums[row]);
    shares[row] = tile.keys > 0 ? __fdividef(tile.mask.kept, sum) : 0;
    if (log_sums != nullptr && lane() % 4 == 0 && query < tile.queries) {
      log_sums[tile.log_sum_index(p, query)] = largest[row] * p.scale + logf(sum);
    }
  }
  scale_rows(outputs, shares[0], shares[1]);
  store_own<Kind::kType>(outputs, tile.of_queries(y), tile.own_first);
}

// The totals of all queries, as the blocks that own queries pass them to those that own keys. Each sequence starts at a
// whole pair, which is what a copy takes.
struct TotalsTable {
  RowTotals* data;
  int64_t per_head;

  __device__ RowTotals* of(const OwnTile& tile) const {
    return data + own_head() * per_head + (tile.query_offset + tile.sequence + 1) / 2 * 2;
  }
};

template <class Kind>
__device__ void differentiate_queries(const AttentionProblem& p, const ForwardResults& results,
                                      const TotalsTable& table, const Heads<void>& dq) {
  using Keys = KeySweep<Kind, false>;
  const OwnTile tile(p);
  const OwnQueries<Kind> own(p, tile, results);
#pragma unroll
  for (int row = 0; row < 2; ++row) {
    const int query = tile.own_first + row_of(2 * row);
    if (lane() % 4 == 0 && query / 2 * 2 < tile.queries) table.of(tile)[query] = own.totals[row];
  }
  Sums<Kind::kWidth> sums = {};
  const auto step = [&](int key, Sums<Keys::kStep>& scores, const uint16_t* keys, const uint16_t* values) {
    add_rows<Kind::kType>(sums, rounded<Kind::kType>(own.slopes(p, tile, key, scores, values)), keys);
  };
  Keys::run(p, tile, tile.keys_seen(p.causal), step);
  scale_rows(sums, p.scale, p.scale);
  store_own<Kind::kType>(sums, tile.of_queries(dq), tile.own_first);
}

// A buffer of a block that owns keys has a step's rows of q, then of dy, and then their totals. The
// block's own values follow both buffers: beside its keys, dk and dv, they would not fit the registers.
template <class Kind>
struct QuerySteps {
  static constexpr int kStep = 2048 / Kind::kWidth, kRows = kStep * Kind::kRow;
  static constexpr int kBuffer = 2 * kRows + kStep * sizeof(RowTotals) / sizeof(uint16_t);
  static constexpr int kSharedValues = 2 * kBuffer + kTile * Kind::kRow;
};

// The scores have keys as rows here. Queries past the end need no mask, since their q, dy and totals are zeros.
template <class Kind>
__device__ void differentiate_keys(const AttentionProblem& p, const Heads<const void>& upstream,
                                   const TotalsTable& table, const Heads<void>& dk, const Heads<void>& dv) {
  using Steps = QuerySteps<Kind>;
  constexpr int kStep = Steps::kStep, kWidth = Kind::kWidth;
  constexpr DType kType = Kind::kType;
  const OwnTile tile(p);
  uint16_t* own_values = dynamic_shared<uint16_t>() + 2 * Steps::kBuffer;
  start_fetch<kTile, kWidth>(own_values, tile.of_keys(p.a.v), tile.first);
  Factor<kWidth> keys[1];
  load_own(keys, {tile.of_keys(p.a.k)}, tile.own_first);
  const auto fetch = [&](int query, uint16_t* buffer) {
    start_fetch<kStep, kWidth>(buffer, tile.of_queries(p.a.q), query);
    start_fetch<kStep, kWidth>(buffer + Steps::kRows, tile.of_queries(upstream), query);
    if (const auto pair = static_cast<int>(2 * threadIdx.x); pair < kStep) {
      const bool present = query + pair < tile.queries;
      copy_async(reinterpret_cast<RowTotals*>(buffer + 2 * Steps::kRows) + pair,
                 table.of(tile) + (present ? query + pair : 0), present);
    }
  };
  Sums<kWidth> key_sums = {}, value_sums = {};
  sweep<kStep, Steps::kBuffer>(p.causal ? tile.first : 0, tile.queries, fetch, [&](int query, const uint16_t* q) {
    if (tile.own_first >= tile.keys) return;
    const uint16_t* dy = q + Steps::kRows;
    const auto* totals = reinterpret_cast<const RowTotals*>(dy + Steps::kRows);
    Sums<kStep> scores = {}, slopes = {};
    Factor<kWidth> values;
    load_factor(values, own_values + warp_row() * Kind::kRow);
    add_dots<kType>(slopes, values, dy);
    add_dots<kType>(scores, keys[0], q);
    if (p.causal && query < tile.own_first + kWarpRows) {
      for_each_sum<kStep>([&](int n, int r) {
        if (query + column_of(n, r) < tile.own_first + row_of(r)) scores.at[n][r] = -INFINITY;
      });
    }
    differentiate(
        p, tile.mask.kept, scores, slopes, [&](int n, int r) { return totals[column_of(n, r)]; },
        [&](int n, int r) { return tile.mask.keeps(query + column_of(n, r), tile.own_first + row_of(r)); });
    add_rows<kType>(value_sums, rounded<kType>(scores), dy);
    add_rows<kType>(key_sums, rounded<kType>(slopes), q);
  });
  const OwnTile again(p);  // so that the loop has the registers of what only the stores need
  scale_rows(key_sums, p.scale, p.scale);
  store_own<kType>(key_sums, again.of_keys(dk), again.own_first);
  scale_rows(value_sums, again.mask.kept, again.mask.kept);
  store_own<kType>(value_sums, again.of_keys(dv), again.own_first);
}

template <class Kind, bool kRelative>
__global__ void __launch_bounds__(kThreads, kResidentBlocks<Kind>)
    tensor_core_attention_forward(AttentionProblem p, Heads<void> y, float* log_sums) {
  if constexpr (kCompiledForAmpere) attend_tile<Kind, kRelative>(p, y, log_sums);
}

template <class Kind>
__global__ void __launch_bounds__(kThreads, kResidentBlocks<Kind>)
    tensor_core_attention_query_gradients(AttentionProblem p, ForwardResults results, TotalsTable table,
                                          Heads<void> dq) {
  if constexpr (kCompiledForAmpere) differentiate_queries<Kind>(p, results, table, dq);
}

template <class Kind>
__global__ void __launch_bounds__(kThreads, kResidentBlocks<Kind>)
    tensor_core_attention_key_gradients(AttentionProblem p, Heads<const void> dy, TotalsTable table, Heads<void> dk,
                                        Heads<void> dv) {
  if constexpr (kCompiledForAmpere) differentiate_keys<Kind>(p, dy, table, dk, dv);
}

// A build for Turing alone runs on later GPUs too, and its kernels are then the empty ones.
struct AmpereCode final : CudaStream::Attachment {
  bool present;

  explicit AmpereCode(CudaStream& /*stream*/) {
    const auto kernel = tensor_core_attention_forward<HeadKind<DType::bf16, 64>, false>;
    cudaFuncAttributes attributes{};
    DS_CUDA(cudaFuncGetAttributes, &attributes, reinterpret_cast<const void*>(kernel));
    present = attributes.ptxVersion >= 80;
  }
};

template <class... Others>
bool can_take(CudaStream& stream, const StoredOperands& a, const Others&... others) {
  const auto suits = [&](const auto& x) {
    return x.dtype == a.q.dtype && x.width == a.q.width && x.stride % kNarrowUnit == 0 &&
           reinterpret_cast<uintptr_t>(x.data) % 16 == 0;
  };
  return stream.has_fast_kernels() && is_narrow(a.q.dtype) && (a.q.width == 64 || a.q.width == 128) && suits(a.q) &&
         suits(a.k) && suits(a.v) && (!a.relative.given() || (suits(a.relative.p) && suits(a.relative.r))) &&
         (suits(others) && ...) && stream.attached<AmpereCode>().present;
}

template <class Kind, bool kRelative>
void launch_forward(CudaStream& stream, const AttentionForward& a) {
  const std::vector<AttentionTile> tiles = tiles_of(a.pattern, a.pattern.queries);
  launch(stream, tensor_core_attention_forward<Kind, kRelative>,
         grid_of_tiles<KeySweep<Kind, kRelative>::kSharedValues>(tiles.size(), a.operands.heads),
         problem_on_device(stream, a.operands, a.pattern, tiles), a.y, a.log_sums.as<float>());
}

}  // namespace

bool can_run(CudaStream& stream, const AttentionForward& a) { return can_take(stream, a.operands, a.y); }

bool can_run(CudaStream& stream, const AttentionBackward& a) {
  return can_take(stream, a.operands, a.y, a.dy, a.dq, a.dk, a.dv, a.operands.relative.given() ? a.dp : a.dq);
}

void forward(CudaStream& stream, const AttentionForward& a) {
  visit_kind(a.operands.q, [&]<class Kind>(Kind) {
    a.operands.relative.given() ? launch_forward<Kind, true>(stream, a) : launch_forward<Kind, false>(stream, a);
  });
}

void backward(CudaStream& stream, const AttentionBackward& a) {
  const AttentionPattern& p = a.pattern;
  const int32_t heads = a.operands.heads;
  const int64_t per_head = 2 * ceil_div(p.queries.total() + p.queries.count() + 1, 2);
  const Buffer totals = stream.allocate_array<RowTotals>(heads * per_head);
  const TotalsTable table{totals.as<RowTotals>(), per_head};
  const ForwardResults results{a.y, a.dy, a.log_sums.as<float>()};
  const std::vector<AttentionTile> queries = tiles_of(p, p.queries), keys = tiles_of(p, p.keys);
  visit_kind(a.operands.q, [&]<class Kind>(Kind) {
    launch(stream, tensor_core_attention_query_gradients<Kind>,
           grid_of_tiles<KeySweep<Kind, false>::kSharedValues>(queries.size(), heads),
           problem_on_device(stream, a.operands, p, queries), results, table, a.dq);
    launch(stream, tensor_core_attention_key_gradients<Kind>,
           grid_of_tiles<QuerySteps<Kind>::kSharedValues>(keys.size(), heads),
           problem_on_device(stream, a.operands, p, keys), a.dy, table, a.dk, a.dv);
  });
}

}  // namespace ds::kernels::cuda::tensor_cores
