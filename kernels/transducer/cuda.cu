// A node's softmax has a warp and its gradient a block; both are bound by reading its logits. A lattice has one block,
// which sweeps its diagonals. Each element has one writer, so results repeat.
#include "kernels/base/cuda/reduce.cuh"
#include "kernels/transducer/lattice.h"

namespace ds::kernels {
namespace {

using namespace cuda;

__global__ void score_nodes(int64_t rows, JointOutputs outputs, const int32_t* __restrict__ labels,
                            const float* __restrict__ all_logits, float* all_scores) {
  for (const int64_t row : warp_stride(rows)) {
    const float* logits = all_logits + row * (outputs.classes + outputs.duration_count);
    float largest = -INFINITY, sum = 0;
    for (const int k : lane_stride(outputs.classes)) largest = fmaxf(largest, logits[k]);
    largest = warp_max(largest);
    for (const int k : lane_stride(outputs.classes)) sum += expf(logits[k] - largest);
    sum = warp_sum(sum);
    if (lane() != 0) continue;
    float* scores = all_scores + row * (kOfDurations + outputs.duration_count);
    scores[kWhole] = largest + logf(sum);
    finish_node_scores(outputs, logits, labels[row], scores);
  }
}

struct NodeRows {
  const int32_t *nodes, *labels, *sequences;
};

__global__ void differentiate_nodes(JointOutputs outputs, NodeRows rows, const float* __restrict__ all_scores,
                                    const float* __restrict__ all_shares, const float* __restrict__ dlosses,
                                    float* all_logits) {
  const int64_t row = blockIdx.x, place = int64_t{rows.nodes[row]} * (kOfDurations + outputs.duration_count);
  const float *scores = all_scores + place, *shares = all_shares + place;
  float* logits = all_logits + row * (outputs.classes + outputs.duration_count);
  const float dloss = dlosses[rows.sequences[row]], factor = dloss * shares[kWhole];
  for (const int k : block_stride(outputs.classes)) logits[k] = factor * expf(logits[k] - scores[kWhole]);
  __syncthreads();
  if (threadIdx.x == 0) finish_node_gradient(outputs, scores, shares, rows.labels[row], dloss, logits);
}

struct LatticeTables {
  const int32_t *frames, *labels, *first_nodes, *as_rnnt;
};

template <class Visit>
__device__ void on_diagonal(const NodeLattice& lattice, int32_t diagonal, const Visit& visit) {
  for (const int u : block_stride(lattice.labels + 1)) {
    if (u <= diagonal && diagonal - u < lattice.frames) visit(diagonal - u, u);
  }
  __syncthreads();
}

__global__ void sum_lattices(const __grid_constant__ LatticeRules rules, LatticeTables tables,
                             const float* __restrict__ scores, double* alpha, double* beta, float* losses,
                             float* shares) {
  const unsigned s = blockIdx.x;
  const int64_t first = tables.first_nodes[s], place = first * (kOfDurations + rules.outputs.duration_count);
  const NodeLattice lattice{rules,          tables.frames[s], tables.labels[s], tables.as_rnnt[s] != 0,
                            scores + place, alpha + first,    beta + first};
  const int32_t diagonals = lattice.frames + lattice.labels;
  for (int32_t n = diagonals - 1; n >= 0; --n) on_diagonal(lattice, n, [&](int t, int u) { lattice.set_beta(t, u); });
  if (threadIdx.x == 0) losses[s] = lattice.loss();
  for (int32_t n = 0; shares != nullptr && n < diagonals; ++n) {
    on_diagonal(lattice, n, [&](int t, int u) {
      lattice.set_alpha(t, u);
      lattice.set_shares(t, u, shares + place);
    });
  }
}

}  // namespace

void run(CudaStream& stream, const NodeScores& a) {
  const Table labels = stream.table(a.labels);
  launch(stream, score_nodes, warp_per_row(a.logits.rows), a.logits.rows, a.outputs, labels.as<int32_t>(),
         a.logits.as<float>(), a.scores.as<float>());
}

void run(CudaStream& stream, const NodeGradient& a) {
  const Table nodes = stream.table(a.nodes), labels = stream.table(a.labels), sequences = stream.table(a.sequences);
  launch(stream, differentiate_nodes, block_per_row(a.logits.rows, a.logits.cols), a.outputs,
         {nodes.as<int32_t>(), labels.as<int32_t>(), sequences.as<int32_t>()}, a.scores.as<float>(),
         a.shares.as<float>(), a.dlosses.as<float>(), a.logits.as<float>());
}

void run(CudaStream& stream, const LatticeSums& a) {
  const Table frames = stream.table(a.frames.lengths()), labels = stream.table(a.labels.lengths());
  const Table first_nodes = stream.table(a.nodes.offsets()), as_rnnt = stream.table(a.as_rnnt);
  const Buffer alpha = stream.allocate_array<double>(a.nodes.total());
  const Buffer beta = stream.allocate_array<double>(a.nodes.total());
  launch(stream, sum_lattices, block_per_row(a.nodes.count(), a.labels.longest() + 1), a.rules,
         {frames.as<int32_t>(), labels.as<int32_t>(), first_nodes.as<int32_t>(), as_rnnt.as<int32_t>()},
         a.scores.as<float>(), alpha.as<double>(), beta.as<double>(), a.losses.as<float>(), a.shares.as<float>());
}

}  // namespace ds::kernels
