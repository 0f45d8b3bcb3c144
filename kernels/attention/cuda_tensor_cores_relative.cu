// Relative attention's backward pass on tensor cores. Its five gradients fit no block's registers, and three kernels
// would each have to compute the scores again. So P * M and dS are stored in 16 bits, and each gradient is then one
// plain product. At the lengths of speech both kernels are bound by memory. Each result has one writer.
#include <algorithm>

#include "kernels/attention/cuda_rounds.h"
#include "kernels/attention/cuda_scores.cuh"
#include "kernels/attention/cuda_tensor_cores.h"
#include "kernels/rearrange/rearrange.h"

namespace ds::kernels::cuda::tensor_cores {
namespace {

// Each is [heads, per_head]. Scores lie in squares of 8 x 8, so that a warp stores and fetches whole lines.
struct StoredScores {
  uint16_t *weights, *slopes;
  int64_t per_head;
};

// Of the eight keys from `key` on, which is a multiple of 8.
__device__ int64_t square_index(int query, int key, int keys) {
  return int64_t{query / 8 * 8} * keys + key * 8 + query % 8 * 8;
}

template <class Kind>
__device__ void store_scores(const AttentionProblem& p, const ForwardResults& results, const int64_t* places,
                             const StoredScores& stored) {
  using Keys = KeySweep<Kind, true>;
  const OwnTile tile(p);
  const OwnQueries<Kind> own(p, tile, results);
  const int keys = stored_keys(tile.keys);
  const int64_t place = own_head() * stored.per_head + places[blockIdx.x] + column_of(0, 0);
  const auto step = [&](int key, Sums<Keys::kStep>& scores, const uint16_t* /*keys*/, const uint16_t* values) {
    const auto slopes = rounded<Kind::kType>(own.slopes(p, tile, key, scores, values));
    const auto weights = rounded<Kind::kType>(scores);
    for_each_sum<Keys::kStep / 2>([&](int d, int r) {
      const int64_t at = place + square_index(warp_row() + row_of(r % 2 * 2), key + 16 * d + r / 2 * 8, keys);
      *reinterpret_cast<uint32_t*>(stored.weights + at) = weights.at[d][r];
      *reinterpret_cast<uint32_t*>(stored.slopes + at) = slopes.at[d][r];
    });
  };
  Keys::run(p, tile, keys, step);
}

// A step's part of the stored scores, in shared memory. It is kTile by kTermsInStep, and its rows are always queries.
// Its columns are keys or, if sheared, distances: each row then begins one key later than the last. A copy can shear
// only by whole squares, so the rows have a square to spare, and the reader does the rest.
template <bool kOwnsQueries>
struct ScoreWindow {
  static constexpr int kQueries = kOwnsQueries ? kTile : kTermsInStep;
  static constexpr int kSquares = (kOwnsQueries ? kTermsInStep : kTile) / 8 + 1, kRow = 8 * kSquares;

  __device__ static void fetch(uint16_t* to, const uint16_t* scores, const Stretch& stretch, bool sheared,
                               int first_query, int first_column) {
    const int keys = stored_keys(stretch.length);
#pragma unroll 1
    for (const int unit : block_stride(kQueries * kSquares)) {
      const int row = unit % kQueries, column = unit / kQueries * 8;
      const int query = first_query + row, key = first_column + column + (sheared ? query / 8 * 8 : 0);
      const bool present = query < stretch.end && 0 <= key && key < keys;
      copy_async(to + row * kRow + column, scores + (present ? square_index(query - stretch.begin, key, keys) : 0),
                 present);
    }
  }

  // This warp's rows of the left operand.
  __device__ static Factor<kTermsInStep> read(const uint16_t* window, bool sheared) {
    const auto value = [&](int owned, int term) -> uint32_t {
      const int row = kOwnsQueries ? owned : term;
      return window[row * kRow + (kOwnsQueries ? term : owned) + (sheared ? row % 8 : 0)];
    };
    Factor<kTermsInStep> factor;
    for_each_sum<kTermsInStep / 2>([&](int d, int r) {
      const int owned = warp_row() + row_of(r % 2 * 2), term = column_of(2 * d + r / 2, 0);
      factor.at[d][r] = value(owned, term) | value(owned, term + 1) << 16;
    });
    return factor;
  }
};

// A buffer has a window, and then a step's rows of the right operand.
constexpr int kWindowValues = kTile * ScoreWindow<true>::kRow;
template <class Kind>
constexpr int kProductBuffer = kWindowValues + kTermsInStep* Kind::kRow;

// One gradient is `factor` times the product of some scores with an operand.
struct GradientTerms {
  const uint16_t* scores;
  Heads<const void> operand;
  Heads<void> gradient;
  float factor;
};

struct GradientProducts {
  GradientTerms terms[5];  // in the order of GradientJob::Of
  const GradientJob* jobs;
  const Stretch* stretches;
  int64_t scores_per_head;
  int32_t centre;
  Heads<float> waiting;
};

template <class Kind, bool kOwnsQueries>
__device__ void add_stretch(Sums<Kind::kWidth>& sums, const GradientProducts& p, const GradientJob& job,
                            const Stretch& stretch) {
  using Window = ScoreWindow<kOwnsQueries>;
  const GradientTerms& terms = p.terms[static_cast<int>(job.of)];
  const bool sheared = job.of == GradientJob::Of::p || job.of == GradientJob::Of::r;
  int begin = kOwnsQueries ? 0 : stretch.begin, end = kOwnsQueries ? stretch.length : stretch.end;
  RowsIn rows = head_rows(terms.operand, stretch.offset, end);
  if (sheared) {  // a query and a distance add up to a key
    const int least = -job.first - kTile, limit = stretch.length - job.first;
    begin = kOwnsQueries ? least : max(begin, least);
    end = min(end, limit);
    if (kOwnsQueries) rows = head_rows(terms.operand, p.centre, stretch.length, 1 - stretch.length);
  }
  const uint16_t* scores = terms.scores + own_head() * p.scores_per_head + stretch.place;
  const auto fetch = [&](int term, uint16_t* buffer) {
    Window::fetch(buffer, scores, stretch, sheared, kOwnsQueries ? job.first : term, kOwnsQueries ? term : job.first);
    start_fetch<kTermsInStep, Kind::kWidth>(buffer + kWindowValues, rows, term);
  };
  sweep<kTermsInStep, kProductBuffer<Kind>>(begin, end, fetch, [&](int /*term*/, const uint16_t* buffer) {
    add_rows<Kind::kType>(sums, Window::read(buffer, sheared), buffer + kWindowValues);
  });
}

template <class Kind>
__device__ void multiply_scores(const GradientProducts& p) {
  const GradientJob job = p.jobs[blockIdx.x];
  const GradientTerms& terms = p.terms[static_cast<int>(job.of)];
  Sums<Kind::kWidth> sums = {};
  if (job.of == GradientJob::Of::q || job.of == GradientJob::Of::p) {
    add_stretch<Kind, true>(sums, p, job, Stretch(p.stretches[job.first_stretch]));
  } else {
    for (int i = job.first_stretch; i < job.end_stretch; ++i)
      add_stretch<Kind, false>(sums, p, job, Stretch(p.stretches[i]));
  }
  scale_rows(sums, terms.factor, terms.factor);

  const auto waiting = [&](int first_row, int n, int r) {
    return p.waiting.at(first_row + warp_row() + row_of(r), own_head()) + column_of(n, r);
  };
  if (job.resumes >= 0) for_each_sum<Kind::kWidth>([&](int n, int r) { sums.at[n][r] += *waiting(job.resumes, n, r); });
  if (job.leaves >= 0) {
    for_each_sum<Kind::kWidth>([&](int n, int r) {
      if (r % 2 == 0) *reinterpret_cast<float2*>(waiting(job.leaves, n, r)) = {sums.at[n][r], sums.at[n][r + 1]};
    });
  } else {
    const Stretch& stretch = p.stretches[job.first_stretch];
    store_own<Kind::kType>(sums, head_rows(terms.gradient, stretch.offset, stretch.length), job.first + warp_row());
  }
}

template <class Kind>
__global__ void __launch_bounds__(kThreads, 2)
    tensor_core_attention_relative_scores(AttentionProblem p, ForwardResults results,
                                          const int64_t* __restrict__ places, StoredScores stored) {
  if constexpr (kCompiledForAmpere) store_scores<Kind>(p, results, places, stored);
}

template <class Kind>
__global__ void __launch_bounds__(kThreads, 3)
    tensor_core_attention_relative_gradients(const __grid_constant__ GradientProducts p) {
  if constexpr (kCompiledForAmpere) multiply_scores<Kind>(p);
}

void run_round(CudaStream& stream, const AttentionBackward& a, const Round& round, Heads<float> waiting) {
  const StoredOperands& x = a.operands;
  const Buffer weights = stream.allocate_array<uint16_t>(x.heads * round.scores);
  const Buffer slopes = stream.allocate_array<uint16_t>(x.heads * round.scores);
  const StoredScores stored{weights.as<uint16_t>(), slopes.as<uint16_t>(), round.scores};
  const Table places = stream.table<int64_t>(round.places), jobs = stream.table<GradientJob>(round.jobs);
  const Table stretches = stream.table<Stretch>(round.stretches);
  const AttentionProblem problem = problem_on_device(stream, x, a.pattern, round.tiles);
  const ForwardResults results{a.y, a.dy, a.log_sums.as<float>()};
  const GradientProducts products{.terms = {{stored.slopes, x.k, a.dq, problem.scale},
                                            {stored.slopes, x.relative.r, a.dp, problem.scale},
                                            {stored.slopes, x.q, a.dk, problem.scale},
                                            {stored.weights, a.dy, a.dv, 1 / (1 - a.pattern.dropout)},
                                            {stored.slopes, x.relative.p, {}, problem.scale}},
                                  .jobs = jobs.as<GradientJob>(),
                                  .stretches = stretches.as<Stretch>(),
                                  .scores_per_head = round.scores,
                                  .centre = x.relative.centre,
                                  .waiting = waiting};
  visit_kind(x.q, [&]<class Kind>(Kind) {
    launch(stream, tensor_core_attention_relative_scores<Kind>,
           grid_of_tiles<KeySweep<Kind, true>::kSharedValues>(round.tiles.size(), x.heads), problem, results,
           places.as<int64_t>(), stored);
    launch(stream, tensor_core_attention_relative_gradients<Kind>,
           grid_of_tiles<2 * kProductBuffer<Kind>>(round.jobs.size(), x.heads), products);
  });
}

}  // namespace

void relative_backward(CudaStream& stream, const AttentionBackward& a, int64_t scratch_bytes) {
  const int64_t bytes_per_score = int64_t{2} * sizeof(uint16_t) * a.operands.heads, cols = a.dr.cols;
  const Rounds plan = plan_rounds(a.pattern, a.operands.relative.centre, scratch_bytes / bytes_per_score);
  const Buffer waiting = stream.allocate_array<float>(plan.waiting_rows * cols);
  for (const Round& round : plan.all) run_round(stream, a, round, {waiting.as<float>(), cols, a.dp.width});
  const In parts{waiting.data(), DType::f32, std::ssize(plan.distance_rows), cols};
  run(stream, AddToRows{.rows = plan.distance_rows, .x = parts, .y = a.dr});
}

}  // namespace ds::kernels::cuda::tensor_cores
