// cuDNN's descriptions of a recurrent layer and of a batch.
#pragma once

#include <string>
#include <vector>

#include "kernels/base/cuda/libraries.h"
#include "kernels/rnn/rnn.h"

namespace ds::kernels::cuda {

// Empty unless the batch is past one of cuDNN's limits.
std::string why_not_cudnn(const RnnShape& shape, const Layout& layout);

struct RnnPlan {
  // From the stream's cache, which holds one for each shape of layer.
  static const RnnPlan& find(CudaStream& stream, Precision precision, const RnnShape& shape);

  RnnPlan(CudaStream& stream, DType data_type, cudnnMathType_t math, const RnnShape& shape);

  DType type;  // of the weights, the frames, the states and all their gradients
  DropoutDescriptor no_dropout;
  RnnDescriptor rnn;
  size_t weight_bytes = 0;
  // Where cuDNN wants each gate's part of each tensor, in elements: [direction][gate].
  std::array<std::array<RnnTensors<int64_t>, 4>, 2> offsets{};
};

// The packed form: the first frame of every sequence, longest first, then the second frame of those that have one...
struct PackedBatch {
  // Sequences with no frames are left out. Throws if one is too long for cuDNN.
  PackedBatch(CudaStream& stream, DType type, const RnnShape& shape, const Layout& layout);

  RnnDataDescriptor x, y;
  TensorDescriptor state;
  int count = 0;
  Table lengths;    // on the device
  Table sequences;  // on the device, for a final state: the layout's sequences, longest first
  Table rows;       // on the device: each packed frame's row in the layout
};

}  // namespace ds::kernels::cuda
