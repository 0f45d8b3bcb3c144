// A recurrent layer with one launch for each time step, which covers both directions. The products that do not depend
// on the previous step cover all frames at once, in cuBLAS. Frames stay in their own rows, so nothing is packed.
// A small step is bound by its launch, and a large one by arithmetic.
#include <vector>

#include "kernels/base/cuda/matrix.h"
#include "kernels/epilogue/epilogue.h"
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

  Track track(int d, const RnnShape& shape, const Buffer& weights) const {
    const Direction& kept = directions[d];
    return {.weights = {weights.as<float4>(), shape.hidden},
            .gates = kept.gates.as<float>(),
            .extra = kept.extra.as<float>(),
            .before = kept.before.as<float>(),
            .y_column = shape.first_column(d)};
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

Matrix input_weights(const RnnShape& shape, const In& weight_ih, WeightCache* cache) {
  Matrix weights = matrix(weight_ih, cache);
  weights.rows = int64_t{shape.gates()} * shape.hidden;
  weights.zero_rows = weight_ih.rows > weights.rows;
  return weights;
}

// What the products after a backward pass's last step read of one direction.
class GradientFactors {
 public:
  // If the products take 16 bits, it tells the track where to write those.
  GradientFactors(CudaStream& stream, const RnnBackward& a, Extra extra, Track& track) {
    const int64_t frames = a.layout.total(), hidden = a.shape.hidden;
    du = {track.gates, frames, a.shape.gates() * hidden};
    last_dv = {track.extra, frames, hidden};
    before = {track.before, frames, hidden};
    const DType type = stream.narrow_type(a.precision);
    if (!is_narrow(type) || hidden % kNarrowUnit != 0) return;
    const auto narrowed = [&](Matrix& factor) {
      const Buffer& copy = copies_.emplace_back(stream.allocate(frames * factor.cols * size_of(type)));
      factor.data = copy.data();
      factor.dtype = type;
      return FloatsOut(copy.data(), type);
    };
    track.narrow_gates = narrowed(du);
    if (!a.dweights[0].weight_ih.given()) return;
    track.narrow_before = narrowed(before);
    if (extra == Extra::last_v) track.narrow_extra = narrowed(last_dv);
  }

  Matrix du{}, last_dv{}, before{};

 private:
  std::vector<Buffer> copies_;
};

void add_weight_gradients(CudaStream& stream, const RnnBackward& a, Extra extra, const GradientFactors& factors,
                          const RnnTensors<InOut>& out) {
  add_product(stream, a.precision, factors.du.t(), matrix(a.x), out.weight_ih.as<float>());
  add_column_sums(stream, factors.du, out.bias_ih.as<float>());
  const auto add_from_dv = [&](const Matrix& dv, int64_t first_row) {
    add_product(stream, a.precision, dv.t(), factors.before, out.weight_hh.as<float>() + first_row * a.shape.hidden);
    add_column_sums(stream, dv, out.bias_hh.as<float>() + first_row);
  };
  Matrix shared = factors.du;
  if (extra == Extra::last_v) shared.cols -= a.shape.hidden;
  add_from_dv(shared, 0);
  if (extra == Extra::last_v) add_from_dv(factors.last_dv, shared.cols);
}

}  // namespace

void rnn_by_steps(CudaStream& stream, const RnnForward& a) {
  const CellKernels cell = kernels_of(a.shape.cell);
  auto state = std::make_unique<StepsState>();
  state->ends = upload_ends(stream, a.layout);
  const int64_t units = int64_t{a.layout.total()} * a.shape.hidden;
  const bool final_only = a.shape.output == RnnOutput::final_state, summing = a.shape.addends() == 2;
  std::array<Buffer, 2> tiled, aside;  // the second for h' that does not go straight into y
  Step step{.ends = state->ends.as<Ends>(), .hidden = a.shape.hidden, .y_width = frame_width(a.shape)};
  for (int d = 0; d < a.shape.directions; ++d) {
    const RnnTensors<In>& weights = a.weights[d];
    StepsState::Direction& kept = state->directions[d];
    kept = {.gates = stream.allocate_array<float>(units * a.shape.gates()),
            .extra = stream.allocate_array<float>(cell.extra == Extra::none ? 0 : units),
            .before = zeroed(stream, units * sizeof(float))};
    set_product(stream, a.precision, matrix(a.x), input_weights(a.shape, weights.weight_ih, a.input_caches[d]).t(),
                kept.gates.as<float>());
    tiled[d] = tile_weights(stream, a.shape, weights.weight_hh, /*transpose=*/false);
    Track& track = step.tracks[d] = state->track(d, a.shape, tiled[d]);
    track.bias_ih = weights.bias_ih.as<float>();
    track.bias_hh = weights.bias_hh.as<float>();
    if (final_only || (summing && (d == 1 || is_narrow(a.y.dtype)))) {
      aside[d] = stream.allocate_array<float>(units);
      track.y = aside[d].data();
    } else {
      track.y = a.y;
      if (!summing) track.narrow_y = a.narrow_y;
    }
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
    stream.copy(carried, a.y.as<float>() + last, state_bytes);
    if (cell.extra == Extra::c) stream.copy(carried + a.shape.hidden, step.tracks[0].extra + last, state_bytes);
  }
  if (summing) {
    const auto h_of = [&](int d) { return In{step.tracks[d].y.data, DType::f32, a.y.rows, a.y.cols}; };
    run(stream, EpilogueForward{.x = h_of(0), .residual = h_of(1), .y = a.y, .narrow_y = a.narrow_y});
  }
  if (final_only) {
    launch(stream, store_final_state, block_per_row(a.y.rows, a.shape.hidden), a.shape.hidden, step.ends,
           aside[0].as<float>(), step.tracks[0].extra, a.y.as<float>());
  }
  if (a.saved != nullptr) *a.saved = std::move(state);
}

void rnn_by_steps(CudaStream& stream, const RnnBackward& a) {
  const CellKernels cell = kernels_of(a.shape.cell);
  const auto& state = static_cast<const StepsState&>(*a.saved);
  const int64_t frames = a.layout.total(), hidden = a.shape.hidden;
  const bool final_only = a.shape.output == RnnOutput::final_state;
  const Buffer dh = zeroed(stream, (final_only ? frames * hidden : 0) * sizeof(float));
  std::array<Buffer, 2> tiled, carries;
  std::vector<GradientFactors> factors;
  factors.reserve(a.shape.directions);
  Step step{.ends = state.ends.as<Ends>(), .hidden = a.shape.hidden, .y_width = frame_width(a.shape)};
  for (int d = 0; d < a.shape.directions; ++d) {
    tiled[d] = tile_weights(stream, a.shape, a.weights[d].weight_hh, /*transpose=*/true);
    carries[d] = zeroed(stream, a.layout.count() * hidden * sizeof(float));
    Track& track = step.tracks[d] = state.track(d, a.shape, tiled[d]);
    track.dy = final_only ? FloatsIn(dh.data()) : FloatsIn(a.dy);
    track.carry = carries[d].as<float>();
    factors.emplace_back(stream, a, cell.extra, track);
  }
  if (final_only) {
    launch(stream, load_final_gradient, block_per_row(a.dy.rows, hidden), a.shape.hidden, step.ends, a.dy.as<float>(),
           dh.as<float>(), carries[0].as<float>());
  }
  for (int t = a.layout.longest() - 1; t >= 0; --t) launch_step(stream, cell.backward, a.shape, a.layout, step, t);

  for (int d = 0; d < a.shape.directions; ++d) {
    const Matrix weights = input_weights(a.shape, a.weights[d].weight_ih, a.input_caches[d]);
    if (a.dx.given()) (d == 0 ? set_product : add_product)(stream, a.precision, factors[d].du, weights, a.dx);
    if (a.dweights[d].weight_ih.given()) add_weight_gradients(stream, a, cell.extra, factors[d], a.dweights[d]);
  }
}

}  // namespace ds::kernels::cuda
