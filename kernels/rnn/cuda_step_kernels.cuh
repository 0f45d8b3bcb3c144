// One time step of a recurrent layer in one kernel: the product with weight_hh, then the cell. A block takes kSequences
// sequences (blockIdx.x) and kUnits units (y) of one direction (z), so blocks that read the same weights run together.
// Its warps split the gates and the rows' length.
#pragma once

#include "kernels/base/cuda/floats.cuh"
#include "kernels/rnn/cuda_cells.cuh"
#include "kernels/rnn/cuda_tile.cuh"

namespace ds::kernels::cuda {

constexpr int kStepWarps = 12;  // a multiple of every cell's gates
constexpr int kStepThreads = kStepWarps * kWarp;

struct Ends {
  int32_t first_row, last_row;
  int32_t sequence;
};

// One direction's memory.
struct Track {
  TiledWeights weights;
  const float *bias_ih, *bias_hh;
  float* gates;           // [frames, gates * hidden]; see Unit
  float* extra;           // [frames, hidden]
  float* before;          // [frames, hidden]: h as each frame finds it
  const float* carried;   // [hidden] or null: the state that the cell needs at the first frame
  int y_column;           // where h' starts in a row of y, which is y_width long
  FloatsOut y, narrow_y;  // the second is optional

  // Of the backward pass.
  FloatsIn dy;
  float* carry;  // [sequences, hidden]: the cell's
  // Optional: gates, extra and before again in 16 bits, for the products that follow the last step.
  FloatsOut narrow_gates, narrow_extra, narrow_before;
};

struct Step {
  Track tracks[2];
  const Ends* ends;  // longest first
  int hidden, y_width;
  int t;
  int running, continuing;  // the sequences that have a frame at t, and at t + 1

  __device__ Track track() const { return blockIdx.z == 0 ? tracks[0] : tracks[1]; }
  // From a frame's row to the row of the next step.
  __device__ int ahead() const { return blockIdx.z == 0 ? 1 : -1; }
  __device__ int64_t row(int sequence) const {
    return blockIdx.z == 0 ? ends[sequence].first_row + t : ends[sequence].last_row - t;
  }
};

// The block's products with each gate's weights.
template <int kGates, int kSequences>
struct Products {
  static constexpr int kSlices = kStepWarps / kGates;

  TileMemory<kSequences> of_warp[kStepWarps];

  // vector_of(sequence, gate) is what that gate multiplies, for the first `count` sequences of the batch.
  template <class VectorOf>
  __device__ void compute(const Step& s, int count, const VectorOf& vector_of) {
    const int first = static_cast<int>(blockIdx.x) * kSequences;
    if (first >= count) return;
    const int warp = static_cast<int>(threadIdx.x / kWarp), gate = warp / kSlices;
    const TiledWeights weights = s.track().weights;
    multiply_tile(
        weights.tile(gate, static_cast<int>(blockIdx.y)), s.hidden, {warp % kSlices, weights.chunks(), kSlices},
        [&](int i) { return vector_of(std::min(first + i, count - 1), gate); }, of_warp[warp]);
    __syncthreads();
  }

  // For the unit that this thread owns.
  __device__ float of_gate(int gate) const {
    float sum = 0;
    for (int slice = 0; slice < kSlices; ++slice) sum += of_warp[gate * kSlices + slice].products[threadIdx.x];
    return sum;
  }
};

// The unit of one sequence whose cell this thread computes, if any.
template <class Cell, int kSequences>
struct Owned {
  static_assert(kSequences * kUnits <= kStepThreads);

  __device__ explicit Owned(const Step& s)
      : j(static_cast<int>(blockIdx.y * kUnits + threadIdx.x % kUnits)),
        sequence(static_cast<int>(blockIdx.x * kSequences + threadIdx.x / kUnits)),
        any(threadIdx.x < kSequences * kUnits && j < s.hidden && sequence < s.running) {
    if (!any) return;
    const Track track = s.track();
    const int64_t row = s.row(sequence);
    at = row * s.hidden + j;
    in_y = row * s.y_width + track.y_column + j;
    in_gates = row * Cell::kGates * s.hidden + j;
    for (int g = 0; g < Cell::kGates; ++g) unit.gate[g] = track.gates[in_gates + g * s.hidden];
    if (s.t > 0) before = Cell::kExtra == Extra::c ? track.extra[at - s.ahead() * s.hidden] : track.before[at];
    if (s.t == 0 && track.carried != nullptr) before = track.carried[j];
  }

  __device__ void store(const Step& s) const {
    for (int g = 0; g < Cell::kGates; ++g) s.track().gates[in_gates + g * s.hidden] = unit.gate[g];
    if (Cell::kExtra != Extra::none) s.track().extra[at] = unit.extra;
  }

  int j, sequence;
  bool any;
  int64_t at = 0;  // in a [frames, hidden] matrix
  int64_t in_y = 0, in_gates = 0;
  Unit<Cell::kGates> unit{};
  float before = 0;  // the state that the cell needs: c for an LSTM, else h
};

// Both kernels load the cell's inputs before the product, which hides their latency.
template <class Cell, int kSequences>
__global__ __launch_bounds__(kStepThreads) void step_forward(Step s) {
  __shared__ Products<Cell::kGates, kSequences> products;
  const Track track = s.track();
  Owned<Cell, kSequences> own(s);
  float bias_ih[Cell::kGates] = {}, v[Cell::kGates] = {};
  for (int g = 0; g < Cell::kGates && own.any; ++g) {
    bias_ih[g] = track.bias_ih[g * s.hidden + own.j];
    v[g] = track.bias_hh[g * s.hidden + own.j];
  }
  products.compute(s, s.running, [&](int sequence, int /*gate*/) { return track.before + s.row(sequence) * s.hidden; });
  if (!own.any) return;
  for (int g = 0; g < Cell::kGates; ++g) {
    own.unit.gate[g] += bias_ih[g];
    v[g] += products.of_gate(g);
  }
  const float h = Cell::forward(own.unit, v, own.before);
  own.store(s);
  track.y.set(own.in_y, h);
  if (track.narrow_y) track.narrow_y.set(own.in_y, h);
  if (own.sequence < s.continuing) track.before[own.at + s.ahead() * s.hidden] = h;
}

template <class Cell, int kSequences>
__global__ __launch_bounds__(kStepThreads) void step_backward(Step s) {
  __shared__ Products<Cell::kGates, kSequences> products;
  const Track track = s.track();
  Owned<Cell, kSequences> own(s);
  const bool has_next = own.any && own.sequence < s.continuing;
  float dh = own.any ? track.dy.get(own.in_y) : 0;
  float carry = own.any ? track.carry[own.sequence * s.hidden + own.j] : 0;
  const float h_before = own.any && track.narrow_before ? track.before[own.at] : 0;
  if (Cell::kExtra != Extra::none && own.any) own.unit.extra = track.extra[own.at];
  products.compute(s, s.continuing, [&](int sequence, int gate) {
    const int64_t row = s.row(sequence) + s.ahead();
    const bool dv_is_extra = Cell::kExtra == Extra::last_v && gate == Cell::kGates - 1;
    return dv_is_extra ? track.extra + row * s.hidden : track.gates + (row * Cell::kGates + gate) * s.hidden;
  });
  if (!own.any) return;
  for (int g = 0; g < Cell::kGates && has_next; ++g) dh += products.of_gate(g);
  Cell::backward(own.unit, dh, own.before, carry);
  own.store(s);
  track.carry[own.sequence * s.hidden + own.j] = carry;
  if (!track.narrow_gates) return;
  for (int g = 0; g < Cell::kGates; ++g) track.narrow_gates.set(own.in_gates + g * s.hidden, own.unit.gate[g]);
  if (!track.narrow_before) return;
  track.narrow_before.set(own.at, h_before);
  if (Cell::kExtra == Extra::last_v) track.narrow_extra.set(own.at, own.unit.extra);
}

}  // namespace ds::kernels::cuda
