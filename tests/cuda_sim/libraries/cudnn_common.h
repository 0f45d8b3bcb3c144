// What the cuDNN stand-ins share.
#pragma once

#include <cudnn.h>

#include <array>

#include "tests/cuda_sim/libraries/library_call.h"
#include "tests/cuda_sim/libraries/matrix.h"

struct cudnnContext : ds::sim::Handle {};

namespace ds::sim {

// Faults if the real library would not read a descriptor back.
void require_readable(const LibraryCall& call, cudnnStatus_t status);
void require_f32(const LibraryCall& call, cudnnDataType_t type);

// Anything but CUDNN_FMA_MATH allows TF32.
inline Precision precision_of(cudnnMathType_t math) {
  return math == CUDNN_FMA_MATH ? Precision::f32 : Precision::tf32;
}

struct TensorShape {
  int rank = 0;
  std::array<int, CUDNN_DIM_MAX> size{}, stride{};

  // From the first element to the last, in f32.
  size_t bytes() const;
};

// Faults for strides that are negative or make elements overlap, which the real setter lets through.
TensorShape read_tensor(const LibraryCall& call, cudnnTensorDescriptor_t descriptor,
                        cudnnDataType_t needed = CUDNN_DATA_FLOAT);

// The real descriptor cannot be set without a GPU, so the stand-in remembers which ones it was given.
bool dropout_was_set(cudnnDropoutDescriptor_t descriptor);

}  // namespace ds::sim
