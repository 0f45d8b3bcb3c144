#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/base/cpu/cpu_stream.h"
#include "kernels/rnn_attention/cpu_loops.h"

namespace ds::kernels {

using namespace cpu;

namespace {

// Calls work(index, query), for work on `width` elements of each frame.
template <class Work>
void for_each_query(CpuStream& stream, const QueryTable& table, int64_t width, const Work& work) {
  stream.parallel_ranges(table.count, table.longest * width, [&](Range part) {
    for (int64_t q = part.begin; q < part.end; ++q) work(q, table.queries[q]);
  });
}

}  // namespace

void run(CpuStream& stream, const FrameDots& a) {
  const QueryLoops loops = query_loops();
  const ConstMatrix frames = matrix_of(a.frames), vectors = matrix_of(a.vectors);
  for_each_query(stream, a.table, frames.cols, [&](int64_t q, const FrameQuery& query) {
    loops.dots(frames.row_range(frames_of(query)), vectors.row(q), a.dots.as<float>() + query.first_pair);
  });
}

void run(CpuStream& stream, const WeightedFrames& a) {
  const QueryLoops loops = query_loops();
  const ConstMatrix frames = matrix_of(a.frames);
  const Matrix sums = matrix_of(a.sums);
  for_each_query(stream, a.table, frames.cols, [&](int64_t q, const FrameQuery& query) {
    std::fill_n(sums.row(q), sums.cols, 0.0F);
    loops.weigh(frames.row_range(frames_of(query)), a.weights.as<float>() + query.first_pair, sums.row(q));
  });
}

void run(CpuStream& stream, const SpreadOverFrames& a) {
  const QueryLoops loops = query_loops();
  const ConstMatrix vectors = matrix_of(a.vectors);
  const Matrix frames = matrix_of(a.frames);
  for_each_query(stream, a.table, frames.cols, [&](int64_t first, const FrameQuery& leader) {
    for (int64_t q = first; q < first + leader.leads; ++q) {
      loops.spread(a.weights.as<float>() + a.table.queries[q].first_pair, vectors.row(q),
                   frames.row_range(frames_of(leader)));
    }
  });
}

void run(CpuStream& stream, const FrameSoftmaxForward& a) {
  for_each_query(stream, a.table, 1, [&](int64_t /*q*/, const FrameQuery& query) {
    if (query.frames == 0) return;
    const float* scores = a.scores.as<float>() + query.first_pair;
    float* weights = a.weights.as<float>() + query.first_pair;
    const float largest = *std::max_element(scores, scores + query.frames);
    for (int32_t t = 0; t < query.frames; ++t) weights[t] = std::exp(a.scale * (scores[t] - largest));
    const auto sum = static_cast<float>(std::accumulate(weights, weights + query.frames, 0.0));
    for (int32_t t = 0; t < query.frames; ++t) weights[t] /= sum;
  });
}

void run(CpuStream& stream, const FrameSoftmaxBackward& a) {
  for_each_query(stream, a.table, 1, [&](int64_t /*q*/, const FrameQuery& query) {
    const float* weights = a.weights.as<float>() + query.first_pair;
    const float* dweights = a.dweights.as<float>() + query.first_pair;
    float* dscores = a.dscores.as<float>() + query.first_pair;
    const auto mean = static_cast<float>(std::inner_product(weights, weights + query.frames, dweights, 0.0));
    for (int32_t t = 0; t < query.frames; ++t) dscores[t] = a.scale * weights[t] * (dweights[t] - mean);
  });
}

}  // namespace ds::kernels
