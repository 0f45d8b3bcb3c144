// A recurrent layer with one launch for each time step, which covers both directions. The products that do not depend
// on the previous step cover all frames at once, in cuBLAS. Frames stay in their own rows, so nothing is packed.
// A small step is bound by its launch, and a large one by arithmetic.
#include <vector>

#include "kernels/base/cuda/matrix.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/rnn/cuda_methods.h"
#include "kernels/rnn/cuda_step_kernels.cuh"

namespace ds::kernels::cuda {
namespace {

__global__ void arrange_weights(int64_t quads, TiledWeights tiled, const float* __restrict__ weight_hh,
                                bool transpose) {
  for (const int64_t quad : grid_stride(quads)) tiled.fill(quad, weight_hh, transpose);
}

// These two take a block for each sequence, longest first.
__global__ void store_final_state(int hidden, const Ends* __restrict__ ends, const float* __restrict__ h,
                                  const float* __restrict__ c, float* y) {
  const Ends own = ends[blockIdx.x];
  const bool empty = own.last_row < own.first_row;
  float* row = y + int64_t{own.sequence} * 2 * hidden;
  for (const int j : block_stride(hidden)) {
    row[j] = empty ? 0 : h[int64_t{own.last_row} * hidden + j];
    row[hidden + j] = empty ? 0 : c[int64_t{own.last_row} * hidden + j];
  }
}

__global__ void load_final_gradient(int hidden, const Ends* __restrict__ ends, const float* __restrict__ dy, float* dh,
                                    float* carry) {
  const Ends own = ends[blockIdx.x];
  if (own.last_row < own.first_row) return;
  const float* row = dy + int64_t{own.sequence} * 2 * hidden;
  for (const int j : block_stride(hidden)) {
    dh[int64_t{own.last_row} * hidden + j] = row[j];
    carry[int64_t{blockIdx.x} * hidden + j] = row[hidden + j];
  }
}

Buffer tile_weights(CudaStream& stream, const RnnShape& shape, const In& weight_hh, bool transpose) {
  const int64_t quads = TiledWeights{nullptr, shape.hidden}.quads(shape.gates());
  Buffer tiled = stream.allocate_array<float4>(quads);
  launch(stream, arrange_weights, grid_for(quads), quads, {tiled.as<float4>(), shape.hidden}, weight_hh.as<float>(),
         transpose);
  return tiled;
}

// The sequences that a block takes. More of them read the weights less often, but cost as much when they are absent.
constexpr int kFew = 8, kMany = 16;

struct StepKernels {
  void (*for_few)(Step);
  void (*for_many)(Step);
};

struct CellKernels {
  StepKernels forward, backward;
  Extra extra;
};

template <class Cell>
constexpr CellKernels kKernels{{step_forward<Cell, kFew>, step_forward<Cell, kMany>},
                               {step_backward<Cell, kFew>, step_backward<Cell, kMany>},
                               Cell::kExtra};

CellKernels kernels_of(RnnCell cell) {
  return cell == RnnCell::gru ? kKernels<GruCell> : cell == RnnCell::lstm ? kKernels<LstmCell> : kKernels<TanhCell>;
}

void launch_step(CudaStream& stream, const StepKernels& kernels, const RnnShape& shape, const Layout& layout, Step step,
                 int t) {
  const auto longer_than = [order = layout.longest_first(), &layout](int frames) {
    const auto end = std::partition_point(order.begin(), order.end(), [&](int s) { return layout.length(s) > frames; });
    return static_cast<int>(end - order.begin());
  };
  step.t = t;
  step.running = longer_than(t);
  step.continuing = longer_than(t + 1);
  const bool few = step.running <= kFew;
  const dim3 blocks(ceil_div(step.running, few ? kFew : kMany), ceil_div(shape.hidden, kUnits), shape.directions);
  launch(stream, few ? kernels.for_few : kernels.for_many, {blocks, kStepThreads}, step);
}

struct StepsState : SavedState {
  struct Direction {
    Buffer gates, extra, before;
  };

  Table ends;
  std::array<Direction, 2> directions;

  Track track(int d, const RnnShape& shape, const Buffer& weights, float* result) const {
    const Direction& kept = directions[d];
    return {.weights = {weights.as<float4>(), shape.hidden},
            .gates = kept.gates.as<float>(),
            .extra = kept.extra.as<float>(),
            .before = kept.before.as<float>(),
            .result = result};
  }
};

Table upload_ends(CudaStream& stream, const Layout& layout) {
  std::vector<Ends> ends;
  for (const int32_t s : layout.longest_first()) ends.push_back({layout.offset(s), layout.offset(s + 1) - 1, s});
  return stream.table<Ends>(ends);
}

// Of the matrix that holds each frame's h'.
int frame_width(const RnnShape& shape) {
  return shape.output == RnnOutput::side_by_side ? shape.output_width() : shape.hidden;
}

}  // namespace

void rnn_by_steps(CudaStream& stream, const RnnForward& a) {
  const CellKernels cell = kernels_of(a.shape.cell);
  auto state = std::make_unique<StepsState>();
  state->ends = upload_ends(stream, a.layout);
  const int64_t units = int64_t{a.layout.total()} * a.shape.hidden;
  const bool final_only = a.shape.output == RnnOutput::final_state, summing = a.shape.addends() == 2;
  const Buffer aside = stream.allocate_array<float>(final_only || summing ? units : 0);  // h' that does not go into y
  std::array<Buffer, 2> tiled;
  Step step{.ends = state->ends.as<Ends>(), .hidden = a.shape.hidden, .y_width = frame_width(a.shape)};
  for (int d = 0; d < a.shape.directions; ++d) {
    const RnnTensors<In>& weights = a.weights[d];
    StepsState::Direction& kept = state->directions[d];
    kept = {.gates = stream.allocate_array<float>(units * a.shape.gates()),
            .extra = stream.allocate_array<float>(cell.extra == Extra::none ? 0 : units),
            .before = zeroed(stream, units * sizeof(float))};
    set_product(stream, a.precision, matrix(a.x), matrix(weights.weight_ih).t(), kept.gates.as<float>());
    tiled[d] = tile_weights(stream, a.shape, weights.weight_hh, /*transpose=*/false);
    float* h = final_only || (summing && d == 1) ? aside.as<float>() : a.y.as<float>() + a.shape.first_column(d);
    step.tracks[d] = state->track(d, a.shape, tiled[d], h);
    step.tracks[d].bias_ih = weights.bias_ih.as<float>();
    step.tracks[d].bias_hh = weights.bias_hh.as<float>();
  }
  const size_t state_bytes = a.shape.hidden * sizeof(float);
  float* carried = a.carried.given() ? a.carried.as<float>() : nullptr;
  if (carried != nullptr) {
    stream.copy(step.tracks[0].before, carried, state_bytes);
    step.tracks[0].carried = cell.extra == Extra::c ? carried + a.shape.hidden : carried;
  }
  for (int t = 0; t < a.layout.longest(); ++t) launch_step(stream, cell.forward, a.shape, a.layout, step, t);
  if (carried != nullptr) {
    const int64_t last = units - a.shape.hidden;
    stream.copy(carried, step.tracks[0].result + last, state_bytes);
    if (cell.extra == Extra::c) stream.copy(carried + a.shape.hidden, step.tracks[0].extra + last, state_bytes);
  }
  if (summing) run(stream, Accumulate{.x = {aside.data(), DType::f32, a.y.rows, a.y.cols}, .y = a.y});
  if (final_only) {
    launch(stream, store_final_state, block_per_row(a.y.rows, a.shape.hidden), a.shape.hidden, step.ends,
           aside.as<float>(), step.tracks[0].extra, a.y.as<float>());
  }
  if (a.saved != nullptr) *a.saved = std::move(state);
}

void rnn_by_steps(CudaStream& stream, const RnnBackward& a) {
  const CellKernels cell = kernels_of(a.shape.cell);
  const auto& state = static_cast<const StepsState&>(*a.saved);
  const int64_t frames = a.layout.total(), hidden = a.shape.hidden, gates = a.shape.gates();
  const bool final_only = a.shape.output == RnnOutput::final_state;
  const Buffer dh = zeroed(stream, (final_only ? frames * hidden : 0) * sizeof(float));
  std::array<Buffer, 2> tiled, carries;
  Step step{.ends = state.ends.as<Ends>(), .hidden = a.shape.hidden, .y_width = frame_width(a.shape)};
  for (int d = 0; d < a.shape.directions; ++d) {
    tiled[d] = tile_weights(stream, a.shape, a.weights[d].weight_hh, /*transpose=*/true);
    carries[d] = zeroed(stream, a.layout.count() * hidden * sizeof(float));
    step.tracks[d] = state.track(d, a.shape, tiled[d], carries[d].as<float>());
    step.tracks[d].dy = final_only ? dh.as<float>() : a.dy.as<float>() + a.shape.first_column(d);
  }
  if (final_only) {
    launch(stream, load_final_gradient, block_per_row(a.dy.rows, hidden), a.shape.hidden, step.ends, a.dy.as<float>(),
           dh.as<float>(), carries[0].as<float>());
  }
  for (int t = a.layout.longest() - 1; t >= 0; --t) launch_step(stream, cell.backward, a.shape, a.layout, step, t);

  for (int d = 0; d < a.shape.directions; ++d) {
    const Track& track = step.tracks[d];
    const RnnTensors<InOut>& out = a.dweights[d];
    const Matrix du{track.gates, frames, gates * hidden};
    if (a.dx.given())
      (d == 0 ? set_product : add_product)(stream, a.precision, du, matrix(a.weights[d].weight_ih), a.dx.as<float>());
    if (!out.weight_ih.given()) continue;
    add_product(stream, a.precision, du.t(), matrix(a.x), out.weight_ih.as<float>());
    add_column_sums(stream, du, out.bias_ih.as<float>());
    const auto add_from_dv = [&](const Matrix& dv, int64_t first_row) {
      add_product(stream, a.precision, dv.t(), {track.before, frames, hidden},
                  out.weight_hh.as<float>() + first_row * hidden);
      add_column_sums(stream, dv, out.bias_hh.as<float>() + first_row);
    };
    const int64_t shared = (cell.extra == Extra::last_v ? gates - 1 : gates) * hidden;
    add_from_dv({du.data, frames, shared, du.stride}, 0);
    if (shared < du.cols) add_from_dv({track.extra, frames, hidden}, shared);
  }
}

}  // namespace ds::kernels::cuda
