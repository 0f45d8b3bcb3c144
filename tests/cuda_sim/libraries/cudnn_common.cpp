#include "tests/cuda_sim/libraries/cudnn_common.h"

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include "tests/cuda_sim/machine/graphs.h"

namespace ds::sim {
namespace {

std::set<cudnnDropoutDescriptor_t>& set_dropouts() { return immortal<std::set<cudnnDropoutDescriptor_t>>(); }

}  // namespace

void require_readable(const LibraryCall& call, cudnnStatus_t status) {
  call.require(status == CUDNN_STATUS_SUCCESS, "every descriptor must be valid and set");
}

void require_f32(const LibraryCall& call, cudnnDataType_t type) {
  call.require(type == CUDNN_DATA_FLOAT, "all descriptors must have one type, and only f32 is imitated");
}

size_t TensorShape::bytes() const {
  size_t last = 0;
  for (int axis = 0; axis < rank; ++axis) last += static_cast<size_t>(size[axis] - 1) * stride[axis];
  return (last + 1) * sizeof(float);
}

TensorShape read_tensor(const LibraryCall& call, cudnnTensorDescriptor_t descriptor, cudnnDataType_t needed) {
  TensorShape shape;
  cudnnDataType_t type{};
  require_readable(call, cudnnGetTensorNdDescriptor(descriptor, CUDNN_DIM_MAX, &type, &shape.rank, shape.size.data(),
                                                    shape.stride.data()));
  call.require(shape.rank > 0, "every descriptor must be valid and set");
  call.require(type == needed, "all descriptors must have one type");
  std::vector<std::pair<int64_t, int64_t>> axes;
  for (int axis = 0; axis < shape.rank; ++axis) {
    if (shape.size[axis] > 1) axes.emplace_back(shape.stride[axis], shape.size[axis]);
  }
  std::sort(axes.begin(), axes.end());
  int64_t covered = 1;
  for (const auto& [stride, size] : axes) {
    call.require(stride >= covered, "strides must be positive and must not overlap");
    covered = stride * size;
  }
  return shape;
}

bool dropout_was_set(cudnnDropoutDescriptor_t descriptor) { return set_dropouts().contains(descriptor); }

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  const Lock lock = lock_machine();
  refuse_in_own_capture("cudnnCreate");
  *handle = new cudnnContext;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  const LibraryCall call("cudnnDestroy", handle);
  refuse_beside_any_capture(call.name());
  delete handle;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  const LibraryCall call("cudnnSetStream", handle);
  local_queue_of(stream, call.name());
  handle->stream = stream;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetDropoutDescriptor(cudnnDropoutDescriptor_t descriptor, cudnnHandle_t handle, float rate,
                                        void* states, size_t state_bytes, unsigned long long /*seed*/) {
  const LibraryCall call("cudnnSetDropoutDescriptor", handle);
  call.require(descriptor != nullptr && rate == 0 && states == nullptr && state_bytes == 0,
               "the rate must be 0, with no states: nothing else can reproduce cuDNN's masks");
  set_dropouts().insert(descriptor);
  return CUDNN_STATUS_SUCCESS;
}

}  // namespace ds::sim
