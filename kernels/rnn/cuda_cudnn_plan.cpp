#include "kernels/rnn/cuda_cudnn_plan.h"

#include <limits>
#include <map>
#include <tuple>

#include "common/error.h"

namespace ds::kernels::cuda {
namespace {

constexpr int32_t kMostFrames = 65535;  // of a sequence

struct RnnPlanCache : CudaStream::Attachment {
  explicit RnnPlanCache(CudaStream& /*stream*/) {}

  std::map<std::tuple<DType, cudnnMathType_t, RnnCell, int32_t, int32_t, int32_t>, RnnPlan> plans;
};

cudnnRNNMode_t mode_of(RnnCell cell) {
  return cell == RnnCell::lstm ? CUDNN_LSTM : cell == RnnCell::gru ? CUDNN_GRU : CUDNN_RNN_TANH;
}

cudnnDataType_t cudnn_type(DType type) {
  return type == DType::bf16 ? CUDNN_DATA_BFLOAT16 : type == DType::f16 ? CUDNN_DATA_HALF : CUDNN_DATA_FLOAT;
}

DType rnn_data_type(const CudaStream& stream, Precision precision) {
  constexpr size_t kFirstWithBf16 = 91300;
  const DType type = stream.narrow_type(precision);
  return type == DType::bf16 && cudnn().cudnnGetVersion() < kFirstWithBf16 ? DType::f32 : type;
}

}  // namespace

std::string why_not_cudnn(const RnnShape& shape, const Layout& layout) {
  if (layout.longest() > kMostFrames) {
    return fmt::format("a sequence has {} frames, but cuDNN takes at most {}. Split the recording, or run on the CPU.",
                       layout.longest(), kMostFrames);
  }
  const int64_t width = std::max(shape.inputs, shape.directions * shape.gates() * shape.hidden);
  const int64_t most_rows = std::numeric_limits<int32_t>::max() / width;
  if (layout.total() <= most_rows) return "";
  return fmt::format(
      "the batch has {} frames, but cuDNN takes at most {} in a layer of this size. Use a smaller batch.",
      layout.total(), most_rows);
}

const RnnPlan& RnnPlan::find(CudaStream& stream, Precision precision, const RnnShape& shape) {
  const DType type = rnn_data_type(stream, precision);
  // The default math type allows TF32, and tensor cores for bf16.
  const cudnnMathType_t math = type == DType::f16             ? CUDNN_TENSOR_OP_MATH
                               : precision == Precision::fp32 ? CUDNN_FMA_MATH
                                                              : CUDNN_DEFAULT_MATH;
  auto& plans = stream.attached<RnnPlanCache>().plans;
  return plans
      .try_emplace({type, math, shape.cell, shape.inputs, shape.hidden, shape.directions}, stream, type, math, shape)
      .first->second;
}

RnnPlan::RnnPlan(CudaStream& stream, DType data_type, cudnnMathType_t math, const RnnShape& shape) : type(data_type) {
  cudnnHandle_t handle = cudnn_handle(stream);
  DS_CUDNN(cudnnSetDropoutDescriptor, no_dropout, handle, 0.0F, nullptr, 0, 0);
  // A projection of the hidden size means none.
  DS_CUDNN(cudnnSetRNNDescriptor_v8, rnn, CUDNN_RNN_ALGO_STANDARD, mode_of(shape.cell), CUDNN_RNN_DOUBLE_BIAS,
           shape.directions == 2 ? CUDNN_BIDIRECTIONAL : CUDNN_UNIDIRECTIONAL, CUDNN_LINEAR_INPUT, cudnn_type(type),
           CUDNN_DATA_FLOAT, math, shape.inputs, shape.hidden, shape.hidden, 1, no_dropout,
           CUDNN_RNN_PADDED_IO_DISABLED);
  DS_CUDNN(cudnnGetRNNWeightSpaceSize, handle, rnn, &weight_bytes);

  const Buffer space = stream.allocate(weight_bytes);
  const TensorDescriptor matrix_shape, bias_shape;
  const auto offset_of = [&](void* address) {
    return (static_cast<char*>(address) - space.as<char>()) / static_cast<int64_t>(size_of(type));
  };
  const auto locate = [&](int direction, int id, int64_t& matrix_offset, int64_t& bias_offset) {
    void *matrix = nullptr, *bias = nullptr;
    DS_CUDNN(cudnnGetRNNWeightParams, handle, rnn, direction, weight_bytes, space.data(), id, matrix_shape, &matrix,
             bias_shape, &bias);
    matrix_offset = offset_of(matrix);
    bias_offset = offset_of(bias);
  };
  // cuDNN numbers the input's gates first, then the state's, both in PyTorch's order.
  for (int direction = 0; direction < shape.directions; ++direction) {
    for (int gate = 0; gate < shape.gates(); ++gate) {
      RnnTensors<int64_t>& at = offsets[direction][gate];
      locate(direction, gate, at.weight_ih, at.bias_ih);
      locate(direction, shape.gates() + gate, at.weight_hh, at.bias_hh);
    }
  }
}

PackedBatch::PackedBatch(CudaStream& stream, DType type, const RnnShape& shape, const Layout& layout) {
  if (const std::string why = why_not_cudnn(shape, layout); !why.empty()) fail("rnn: {}", why);
  std::vector<int32_t> sorted_lengths, packed_rows;
  for (const int32_t s : layout.longest_first()) {
    if (layout.length(s) > 0) sorted_lengths.push_back(layout.length(s));
  }
  packed_rows.reserve(layout.total());
  for (int32_t t = 0; t < layout.longest(); ++t) {
    for (const int32_t s : layout.longest_first()) {
      if (t >= layout.length(s)) break;
      packed_rows.push_back(layout.offset(s) + t);
    }
  }
  lengths = stream.table<int32_t>(sorted_lengths);
  rows = stream.table<int32_t>(packed_rows);
  if (shape.output == RnnOutput::final_state) sequences = stream.table<int32_t>(layout.longest_first());

  count = static_cast<int>(sorted_lengths.size());
  const auto describe = [&](const RnnDataDescriptor& data, int width) {
    DS_CUDNN(cudnnSetRNNDataDescriptor, data, cudnn_type(type), CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED,
             layout.longest(), count, width, sorted_lengths.data(), nullptr);
  };
  describe(x, shape.inputs);
  describe(y, shape.directions * shape.hidden);
  const std::array sizes = {shape.directions, count, shape.hidden};
  const std::array strides = {count * shape.hidden, shape.hidden, 1};
  DS_CUDNN(cudnnSetTensorNdDescriptor, state, cudnn_type(type), 3, sizes.data(), strides.data());
}

}  // namespace ds::kernels::cuda
