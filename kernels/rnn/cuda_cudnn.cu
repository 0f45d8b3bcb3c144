// A recurrent layer by cuDNN. The kernels here move frames to and from its packed order, and parameters to and from its
// weight space. That takes microseconds, so the weight space is rebuilt for each call and no WeightCache is needed.
#include "kernels/base/cuda/rows.cuh"
#include "kernels/elementwise/elementwise.h"
#include "kernels/rnn/cuda_cudnn_plan.h"
#include "kernels/rnn/cuda_methods.h"

namespace ds::kernels::cuda {
namespace {

// A packed frame holds `copies` of its row side by side.
template <int N>
__global__ void pack_frames(int64_t frames, int64_t width, int copies, const int32_t* __restrict__ rows, FloatsIn x,
                            FloatsOut packed) {
  const int64_t column = own_column<N>();
  for (const int64_t frame : row_stride(column < width ? frames : 0)) {
    const Pack<N> value = x.load<N>(rows[frame] * width + column);
    packed.store(frame * copies * width + column, value);
    if (copies == 2) packed.store((frame * 2 + 1) * width + column, value);
  }
}

// A row is the sum of the one or two parts of its packed frame.
template <int N>
__global__ void unpack_frames(int64_t frames, int64_t width, int parts, const int32_t* __restrict__ rows,
                              FloatsIn packed, FloatsOut y, FloatsOut narrow_y) {
  const int64_t column = own_column<N>();
  for (const int64_t frame : row_stride(column < width ? frames : 0)) {
    Pack<N> value = packed.load<N>(frame * parts * width + column);
    if (parts == 2) value = value + packed.load<N>((frame * 2 + 1) * width + column);
    y.store(rows[frame] * width + column, value);
    if (narrow_y) narrow_y.store(rows[frame] * width + column, value);
  }
}

// cuDNN keeps the final h and c apart, each with a row for every sequence that has frames, longest first.
__global__ void unpack_state(int hidden, const int32_t* __restrict__ sequences, FloatsIn h, FloatsIn c, float* y) {
  float* row = y + int64_t{sequences[blockIdx.x]} * 2 * hidden;
  for (const int j : block_stride(hidden)) {
    row[j] = h.get(int64_t{blockIdx.x} * hidden + j);
    row[hidden + j] = c.get(int64_t{blockIdx.x} * hidden + j);
  }
}

__global__ void pack_state(int hidden, const int32_t* __restrict__ sequences, const float* __restrict__ y, FloatsOut h,
                           FloatsOut c) {
  const float* row = y + int64_t{sequences[blockIdx.x]} * 2 * hidden;
  for (const int j : block_stride(hidden)) {
    h.set(int64_t{blockIdx.x} * hidden + j, row[j]);
    c.set(int64_t{blockIdx.x} * hidden + j, row[hidden + j]);
  }
}

// Each gate's part of each tensor, with its place in the weight space. blockIdx.y picks one.
template <class Void>
struct Pieces {
  struct Piece {
    AnyFloats<Void> tensor;
    int64_t first, offset, count;
  };
  Piece piece[2 * 4 * 4];  // directions, gates, tensors
  unsigned count = 0;

  Grid grid(const RnnShape& shape) const {
    return {dim3(grid_for(int64_t{shape.hidden} * shape.hidden / 8 + 1).blocks.x, count)};
  }
};

template <class Void>
Pieces<Void> pieces_of(const RnnPlan& plan, const RnnShape& shape,
                       const std::array<RnnTensors<View<Void>>, 2>& tensors) {
  Pieces<Void> pieces{};
  for (int direction = 0; direction < shape.directions; ++direction) {
    for (int gate = 0; gate < shape.gates(); ++gate) {
      const auto add = [&](const View<Void>& tensor, int64_t offset) {
        const int64_t count = shape.hidden * tensor.cols;
        pieces.piece[pieces.count++] = {tensor, gate * count, offset, count};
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

// cuDNN promises no alignment of a piece, so these two take a value at a time.
__global__ void fill_weight_space(Pieces<const void> pieces, FloatsOut space) {
  const auto piece = pieces.piece[blockIdx.y];
  for (const int64_t i : grid_stride(piece.count)) space.set(piece.offset + i, piece.tensor.get(piece.first + i));
}

__global__ void add_from_weight_space(Pieces<void> pieces, FloatsIn space) {
  const auto piece = pieces.piece[blockIdx.y];
  for (const int64_t i : grid_stride(piece.count))
    piece.tensor.set(piece.first + i, piece.tensor.get(piece.first + i) + space.get(piece.offset + i));
}

Buffer weight_space(CudaStream& stream, const RnnPlan& plan, const RnnShape& shape,
                    const std::array<RnnTensors<In>, 2>& weights) {
  Buffer space = zeroed(stream, plan.weight_bytes);
  const auto pieces = pieces_of(plan, shape, weights);
  launch(stream, fill_weight_space, pieces.grid(shape), pieces, {space.data(), plan.type});
  return space;
}

Buffer pack(CudaStream& stream, const PackedBatch& batch, DType type, const In& x, int copies) {
  Buffer packed = stream.allocate(x.size() * copies * size_of(type));
  const int width = pack_width(x.cols, x);
  launch(stream, width == 1 ? pack_frames<1> : pack_frames<kNarrowUnit>, over_rows(x.rows, x.cols, width), x.rows,
         x.cols, copies, batch.rows.as<int32_t>(), x, {packed.data(), type});
  return packed;
}

void unpack(CudaStream& stream, const PackedBatch& batch, FloatsIn packed, int parts, const Out& y,
            const Out& narrow_y = {}) {
  const int width = pack_width(y.cols, y, narrow_y);
  launch(stream, width == 1 ? unpack_frames<1> : unpack_frames<kNarrowUnit>, over_rows(y.rows, y.cols, width), y.rows,
         y.cols, parts, batch.rows.as<int32_t>(), packed, y, narrow_y);
}

// The first or the final h and c, or their gradients. Those that are not wanted, or that the cell lacks, are null.
class EndState {
 public:
  EndState(CudaStream& stream, DType type, const RnnShape& shape, const PackedBatch& batch, bool wanted) {
    const int64_t count = int64_t{batch.count} * shape.hidden;
    for (int i = 0; wanted && i < (shape.cell == RnnCell::lstm ? 2 : 1); ++i) {
      memory_[i] = stream.allocate(count * size_of(type));
      (i == 0 ? h : c) = {memory_[i].data(), type, 1, count};
    }
  }

  Out h, c;

 private:
  std::array<Buffer, 2> memory_;
};

// The part of RnnForward::carried that stands for h (0) or c (1).
Out carried_row(const InOut& carried, int row, const Out& like) {
  return {carried.as<float>() + row * carried.cols, DType::f32, like.rows, like.cols};
}

// cuDNN needs all of this unchanged until the weights' gradient is done.
struct CudnnState : SavedState {
  CudnnState(CudaStream& stream, DType type, const RnnForward& a) : batch(stream, type, a.shape, a.layout) {}

  PackedBatch batch;
  Buffer x, y, reserve;
  size_t work_bytes = 0;
};

}  // namespace

void rnn_by_cudnn(CudaStream& stream, const RnnForward& a) {
  const RnnPlan& plan = RnnPlan::find(stream, a.precision, a.shape);
  auto state = std::make_unique<CudnnState>(stream, plan.type, a);
  const PackedBatch& batch = state->batch;
  const cudnnForwardMode_t mode = a.saved != nullptr ? CUDNN_FWD_MODE_TRAINING : CUDNN_FWD_MODE_INFERENCE;
  size_t reserve_bytes = 0;
  DS_CUDNN(cudnnGetRNNTempSpaceSizes, cudnn_handle(stream), plan.rnn, mode, batch.x, &state->work_bytes,
           &reserve_bytes);
  state->reserve = stream.allocate(reserve_bytes);
  state->y = stream.allocate(a.x.rows * a.shape.directions * a.shape.hidden * size_of(plan.type));
  const bool final_only = a.shape.output == RnnOutput::final_state, carries = a.carried.given();
  const EndState first(stream, plan.type, a.shape, batch, carries);
  const EndState last(stream, plan.type, a.shape, batch, carries || final_only);
  if (carries) {
    run(stream, Convert{.x = carried_row(a.carried, 0, first.h), .y = first.h});
    run(stream, Convert{.x = carried_row(a.carried, 1, first.c), .y = first.c});
  }
  const Buffer work = stream.allocate(state->work_bytes);
  const Buffer weights = weight_space(stream, plan, a.shape, a.weights);
  state->x = pack(stream, batch, plan.type, a.x, 1);
  DS_CUDNN(cudnnRNNForward, cudnn_handle(stream), plan.rnn, mode, batch.lengths.as<int32_t>(), batch.x, state->x.data(),
           batch.y, state->y.data(), batch.state, first.h.data, last.h.data, batch.state, first.c.data, last.c.data,
           weights.bytes(), weights.data(), work.bytes(), work.data(), state->reserve.bytes(), state->reserve.data());
  if (carries) {
    run(stream, Convert{.x = last.h, .y = carried_row(a.carried, 0, last.h)});
    run(stream, Convert{.x = last.c, .y = carried_row(a.carried, 1, last.c)});
  }
  if (final_only) {
    stream.zero(a.y.data, a.y.size() * sizeof(float));
    launch(stream, unpack_state, block_per_row(batch.count, a.shape.hidden), a.shape.hidden,
           batch.sequences.as<int32_t>(), last.h, last.c, a.y.as<float>());
  } else {
    unpack(stream, batch, {state->y.data(), plan.type}, a.shape.addends(), a.y, a.narrow_y);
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
  const Buffer dy =
      final_only ? zeroed(stream, state.y.bytes()) : pack(stream, batch, plan.type, a.dy, a.shape.addends());
  const EndState dlast(stream, plan.type, a.shape, batch, final_only);
  if (final_only) {
    launch(stream, pack_state, block_per_row(batch.count, a.shape.hidden), a.shape.hidden,
           batch.sequences.as<int32_t>(), a.dy.as<float>(), dlast.h, dlast.c);
  }

  // This must come first, even if nobody wants dx.
  const Buffer dx = stream.allocate(state.x.bytes());
  DS_CUDNN(cudnnRNNBackwardData_v8, cudnn_handle(stream), plan.rnn, batch.lengths.as<int32_t>(), batch.y,
           state.y.data(), dy.data(), batch.x, dx.data(), batch.state, nullptr, dlast.h.data, nullptr, batch.state,
           nullptr, dlast.c.data, nullptr, weights.bytes(), weights.data(), work.bytes(), work.data(),
           state.reserve.bytes(), state.reserve.data());
  if (a.dx.given()) unpack(stream, batch, {dx.data(), plan.type}, 1, a.dx);
  if (!a.dweights[0].weight_ih.given()) return;

  const Buffer dweights = zeroed(stream, plan.weight_bytes);
  DS_CUDNN(cudnnRNNBackwardWeights_v8, cudnn_handle(stream), plan.rnn, CUDNN_WGRAD_MODE_ADD,
           batch.lengths.as<int32_t>(), batch.x, state.x.data(), batch.state, nullptr, batch.y, state.y.data(),
           dweights.bytes(), dweights.data(), work.bytes(), work.data(), state.reserve.bytes(), state.reserve.data());
  const auto pieces = pieces_of(plan, a.shape, a.dweights);
  launch(stream, add_from_weight_space, pieces.grid(a.shape), pieces, {dweights.data(), plan.type});
}

}  // namespace ds::kernels::cuda
