// A recurrent layer by cuDNN. The kernels here move frames to and from its packed order, and parameters to and from its
// weight space. That takes microseconds, so the weight space is rebuilt for each call and no WeightCache is needed.
#include "kernels/base/cuda/launch.cuh"
#include "kernels/rnn/cuda_cudnn_plan.h"
#include "kernels/rnn/cuda_methods.h"

namespace ds::kernels::cuda {
namespace {

// A packed frame holds `copies` of its row side by side.
__global__ void pack_frames(int width, int copies, const int32_t* __restrict__ rows, const float* __restrict__ x,
                            float* packed) {
  const float* row = x + int64_t{rows[blockIdx.x]} * width;
  float* frame = packed + int64_t{blockIdx.x} * copies * width;
  for (const int k : block_stride(copies * width)) frame[k] = row[k % width];
}

// A row is the sum of the one or two parts of its packed frame.
__global__ void unpack_frames(int width, int parts, const int32_t* __restrict__ rows, const float* __restrict__ packed,
                              float* y) {
  const float* frame = packed + int64_t{blockIdx.x} * parts * width;
  float* row = y + int64_t{rows[blockIdx.x]} * width;
  for (const int k : block_stride(width)) row[k] = parts == 1 ? frame[k] : frame[k] + frame[width + k];
}

// cuDNN keeps the final h and c apart, each with a row for every sequence that has frames, longest first.
__global__ void unpack_state(int hidden, const int32_t* __restrict__ sequences, const float* __restrict__ h,
                             const float* __restrict__ c, float* y) {
  float* row = y + int64_t{sequences[blockIdx.x]} * 2 * hidden;
  for (const int j : block_stride(hidden)) {
    row[j] = h[int64_t{blockIdx.x} * hidden + j];
    row[hidden + j] = c[int64_t{blockIdx.x} * hidden + j];
  }
}

__global__ void pack_state(int hidden, const int32_t* __restrict__ sequences, const float* __restrict__ y, float* h,
                           float* c) {
  const float* row = y + int64_t{sequences[blockIdx.x]} * 2 * hidden;
  for (const int j : block_stride(hidden)) {
    h[int64_t{blockIdx.x} * hidden + j] = row[j];
    c[int64_t{blockIdx.x} * hidden + j] = row[hidden + j];
  }
}

// Each gate's part of each tensor, with its place in the weight space. blockIdx.y picks one.
template <class Float>
struct Pieces {
  struct Piece {
    Float* ours;
    int64_t offset, count;
  };
  Piece piece[2 * 4 * 4];  // directions, gates, tensors
  unsigned count = 0;

  Grid grid(const RnnShape& shape) const {
    return {dim3(grid_for(int64_t{shape.hidden} * shape.hidden / 8 + 1).blocks.x, count)};
  }
};

template <class Float, class View>
Pieces<Float> pieces_of(const RnnPlan& plan, const RnnShape& shape, const std::array<RnnTensors<View>, 2>& tensors) {
  Pieces<Float> pieces{};
  for (int direction = 0; direction < shape.directions; ++direction) {
    for (int gate = 0; gate < shape.gates(); ++gate) {
      const auto add = [&](const View& tensor, int64_t offset) {
        const int64_t count = tensor.size() / shape.gates();
        pieces.piece[pieces.count++] = {tensor.template as<float>() + gate * count, offset, count};
      };
      const RnnTensors<int64_t>& at = plan.offsets[direction][gate];
      add(tensors[direction].weight_ih, at.weight_ih);
      add(tensors[direction].weight_hh, at.weight_hh);
      add(tensors[direction].bias_ih, at.bias_ih);
      add(tensors[direction].bias_hh, at.bias_hh);
    }
  }
  return pieces;
}

__global__ void fill_weight_space(Pieces<const float> pieces, float* space) {
  const auto piece = pieces.piece[blockIdx.y];
  for (const int64_t i : grid_stride(piece.count)) space[piece.offset + i] = piece.ours[i];
}

__global__ void add_from_weight_space(Pieces<float> pieces, const float* __restrict__ space) {
  const auto piece = pieces.piece[blockIdx.y];
  for (const int64_t i : grid_stride(piece.count)) piece.ours[i] += space[piece.offset + i];
}

Buffer weight_space(CudaStream& stream, const RnnPlan& plan, const RnnShape& shape,
                    const std::array<RnnTensors<In>, 2>& weights) {
  Buffer space = zeroed(stream, plan.weight_bytes);
  const auto pieces = pieces_of<const float>(plan, shape, weights);
  launch(stream, fill_weight_space, pieces.grid(shape), pieces, space.as<float>());
  return space;
}

Buffer pack(CudaStream& stream, const PackedBatch& batch, const In& x, int copies) {
  Buffer packed = stream.allocate_array<float>(x.size() * copies);
  launch(stream, pack_frames, block_per_row(x.rows, x.cols * copies), x.cols, copies, batch.rows.as<int32_t>(),
         x.as<float>(), packed.as<float>());
  return packed;
}

void unpack(CudaStream& stream, const PackedBatch& batch, const Buffer& packed, int parts, const Out& y) {
  launch(stream, unpack_frames, block_per_row(y.rows, y.cols), y.cols, parts, batch.rows.as<int32_t>(),
         packed.as<float>(), y.as<float>());
}

// The first or the final h and c, or their gradients. Those that are not wanted, or that the cell lacks, are null.
struct EndState {
  EndState(CudaStream& stream, const RnnShape& shape, const PackedBatch& batch, bool wanted) {
    if (!wanted) return;
    h = stream.allocate_array<float>(int64_t{batch.count} * shape.hidden);
    if (shape.cell == RnnCell::lstm) c = stream.allocate_array<float>(int64_t{batch.count} * shape.hidden);
  }

  Buffer h, c;
};

// cuDNN needs all of this unchanged until the weights' gradient is done.
struct CudnnState : SavedState {
  CudnnState(CudaStream& stream, const RnnForward& a) : batch(stream, a.shape, a.layout) {}

  PackedBatch batch;
  Buffer x, y, reserve;
  size_t work_bytes = 0;
};

}  // namespace

void rnn_by_cudnn(CudaStream& stream, const RnnForward& a) {
  auto state = std::make_unique<CudnnState>(stream, a);
  const PackedBatch& batch = state->batch;
  const RnnPlan& plan = RnnPlan::find(stream, a.precision, a.shape);
  const cudnnForwardMode_t mode = a.saved != nullptr ? CUDNN_FWD_MODE_TRAINING : CUDNN_FWD_MODE_INFERENCE;
  size_t reserve_bytes = 0;
  DS_CUDNN(cudnnGetRNNTempSpaceSizes, cudnn_handle(stream), plan.rnn, mode, batch.x, &state->work_bytes,
           &reserve_bytes);
  state->reserve = stream.allocate(reserve_bytes);
  state->y = stream.allocate_array<float>(a.x.rows * a.shape.directions * a.shape.hidden);
  const bool final_only = a.shape.output == RnnOutput::final_state, carries = a.carried.given();
  const EndState first(stream, a.shape, batch, carries), last(stream, a.shape, batch, carries || final_only);
  if (carries) {
    stream.copy(first.h.data(), a.carried.data, first.h.bytes());
    stream.copy(first.c.data(), a.carried.as<float>() + a.shape.hidden, first.c.bytes());
  }
  const Buffer work = stream.allocate(state->work_bytes);
  const Buffer weights = weight_space(stream, plan, a.shape, a.weights);
  state->x = pack(stream, batch, a.x, 1);
  DS_CUDNN(cudnnRNNForward, cudnn_handle(stream), plan.rnn, mode, batch.lengths.as<int32_t>(), batch.x, state->x.data(),
           batch.y, state->y.data(), batch.state, first.h.data(), last.h.data(), batch.state, first.c.data(),
           last.c.data(), weights.bytes(), weights.data(), work.bytes(), work.data(), state->reserve.bytes(),
           state->reserve.data());
  if (carries) {
    stream.copy(a.carried.data, last.h.data(), last.h.bytes());
    stream.copy(a.carried.as<float>() + a.shape.hidden, last.c.data(), last.c.bytes());
  }
  if (final_only) {
    stream.zero(a.y.data, a.y.size() * sizeof(float));
    launch(stream, unpack_state, block_per_row(batch.count, a.shape.hidden), a.shape.hidden,
           batch.sequences.as<int32_t>(), last.h.as<float>(), last.c.as<float>(), a.y.as<float>());
  } else {
    unpack(stream, batch, state->y, a.shape.addends(), a.y);
  }
  if (a.saved != nullptr) *a.saved = std::move(state);
}

void rnn_by_cudnn(CudaStream& stream, const RnnBackward& a) {
  const auto& state = static_cast<const CudnnState&>(*a.saved);
  const PackedBatch& batch = state.batch;
  const RnnPlan& plan = RnnPlan::find(stream, a.precision, a.shape);
  const Buffer work = stream.allocate(state.work_bytes);
  const Buffer weights = weight_space(stream, plan, a.shape, a.weights);

  const bool final_only = a.shape.output == RnnOutput::final_state;
  const Buffer dy = final_only ? zeroed(stream, state.y.bytes()) : pack(stream, batch, a.dy, a.shape.addends());
  const EndState dlast(stream, a.shape, batch, final_only);
  if (final_only) {
    launch(stream, pack_state, block_per_row(batch.count, a.shape.hidden), a.shape.hidden,
           batch.sequences.as<int32_t>(), a.dy.as<float>(), dlast.h.as<float>(), dlast.c.as<float>());
  }

  // This must come first, even if nobody wants dx.
  const Buffer dx = stream.allocate_array<float>(a.x.size());
  DS_CUDNN(cudnnRNNBackwardData_v8, cudnn_handle(stream), plan.rnn, batch.lengths.as<int32_t>(), batch.y,
           state.y.data(), dy.data(), batch.x, dx.data(), batch.state, nullptr, dlast.h.data(), nullptr, batch.state,
           nullptr, dlast.c.data(), nullptr, weights.bytes(), weights.data(), work.bytes(), work.data(),
           state.reserve.bytes(), state.reserve.data());
  if (a.dx.given()) unpack(stream, batch, dx, 1, a.dx);
  if (!a.dweights[0].weight_ih.given()) return;

  const Buffer dweights = zeroed(stream, plan.weight_bytes);
  DS_CUDNN(cudnnRNNBackwardWeights_v8, cudnn_handle(stream), plan.rnn, CUDNN_WGRAD_MODE_ADD,
           batch.lengths.as<int32_t>(), batch.x, state.x.data(), batch.state, nullptr, batch.y, state.y.data(),
           dweights.bytes(), dweights.data(), work.bytes(), work.data(), state.reserve.bytes(), state.reserve.data());
  const auto pieces = pieces_of<float>(plan, a.shape, a.dweights);
  launch(stream, add_from_weight_space, pieces.grid(a.shape), pieces, dweights.as<float>());
}

}  // namespace ds::kernels::cuda
