#pragma once

#include "kernels/base/cuda/tables.h"
#include "tests/cuda_sim/planted/support.h"

namespace ds::sim::planted {

using kernels::cuda::cudnn;

template <class Raw, cudnnStatus_t (*kCreate)(Raw*), cudnnStatus_t (*kDestroy)(Raw)>
class Descriptor {
 public:
  Descriptor() { kCreate(&raw_); }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { kDestroy(raw_); }

  operator Raw() const { return raw_; }

 private:
  Raw raw_ = nullptr;
};

#define DS_DESCRIPTOR(Kind) \
  Descriptor<cudnn##Kind##Descriptor_t, cudnnCreate##Kind##Descriptor, cudnnDestroy##Kind##Descriptor>

#define DS_EXPECT_SUCCESS(call) EXPECT_EQ(call, CUDNN_STATUS_SUCCESS)

class CudnnTest : public SimulatorTest {
 protected:
  CudnnTest() {
    cudnn().cudnnCreate(&handle_);
    cudnn().cudnnSetStream(handle_, stream_);
  }
  ~CudnnTest() override { cudnn().cudnnDestroy(handle_); }

  TestStream stream_;
  cudnnHandle_t handle_ = nullptr;
};

}  // namespace ds::sim::planted
