#include "kernels/base/cuda/stream.h"

#include <cstring>
#include <utility>

#include "kernels/base/cuda/status.h"

namespace ds::kernels {
namespace {

class CudaMemory final : public MemorySource {
 public:
  enum class Kind { device, pinned_host };

  CudaMemory(Device device, Kind kind) : index_(device.index()), kind_(kind) {}

  void* acquire(size_t bytes) override {
    DS_CUDA(cudaSetDevice, index_);
    void* data = nullptr;
    const cudaError_t status = kind_ == Kind::device ? cudaMalloc(&data, bytes) : cudaMallocHost(&data, bytes);
    if (status == cudaErrorMemoryAllocation) {
      cudaGetLastError();  // the pool deals with it
      return nullptr;
    }
    cuda::check(status, "allocating memory");
    return data;
  }

  // Queued work may still use the memory, and freeing it is not promised to wait. An error here is a fault of that
  // work, which every later call reports as well.
  void release(void* data, size_t /*bytes*/) noexcept override {
    cudaSetDevice(index_);
    cudaDeviceSynchronize();
    kind_ == Kind::device ? cudaFree(data) : cudaFreeHost(data);
  }

 private:
  int index_;
  Kind kind_;
};

}  // namespace

CudaStream::CudaStream(Device device, const StreamOptions& options)
    : Stream(device, std::make_unique<CudaMemory>(device, CudaMemory::Kind::device), options.reuse_memory),
      staging_(std::make_shared<MemoryPool>("the pinned host memory of " + device.name(),
                                            std::make_unique<CudaMemory>(device, CudaMemory::Kind::pinned_host),
                                            /*reuse=*/true)) {
  DS_CUDA(cudaSetDevice, device.index());
  cudaDeviceProp properties{};
  DS_CUDA(cudaGetDeviceProperties, &properties, device.index());
  hardware_ = properties.name;
  DS_CUDA(cudaStreamCreateWithFlags, &stream_, cudaStreamNonBlocking);
}

CudaStream::~CudaStream() {
  cudaSetDevice(device().index());
  cudaStreamSynchronize(stream_);
  attachments_.clear();
  cudaStreamDestroy(stream_);
}

cudaStream_t CudaStream::native() const {
  DS_CUDA(cudaSetDevice, device().index());
  return stream_;
}

void CudaStream::upload(void* to, const void* host, size_t bytes) {
  if (bytes == 0) return;
  void* staged = transfers_.emplace_back(Transfer{staging_->allocate(bytes)}).staged.data();
  std::memcpy(staged, host, bytes);
  DS_CUDA(cudaMemcpyAsync, to, staged, bytes, cudaMemcpyHostToDevice, native());
}

void CudaStream::download(void* host, const void* from, size_t bytes) {
  if (bytes == 0) return;
  Transfer& transfer = transfers_.emplace_back(Transfer{staging_->allocate(bytes)});
  DS_CUDA(cudaMemcpyAsync, transfer.staged.data(), from, bytes, cudaMemcpyDeviceToHost, native());
  transfer.destination = host;
}

void CudaStream::copy(void* to, const void* from, size_t bytes) {
  if (bytes > 0) DS_CUDA(cudaMemcpyAsync, to, from, bytes, cudaMemcpyDeviceToDevice, native());
}

void CudaStream::zero(void* to, size_t bytes) {
  if (bytes > 0) DS_CUDA(cudaMemsetAsync, to, 0, bytes, native());
}

void CudaStream::wait() {
  // Taken first, so that after a failure no later wait() writes to a destination that is gone.
  const std::vector<Transfer> transfers = std::exchange(transfers_, {});
  DS_CUDA(cudaStreamSynchronize, native());
  for (const auto& [staged, destination] : transfers) {
    if (destination != nullptr) std::memcpy(destination, staged.data(), staged.bytes());
  }
}

std::unique_ptr<Stream> open_cuda_stream(Device device, const StreamOptions& options) {
  return std::make_unique<CudaStream>(device, options);
}

CudaStream& as_cuda(Stream& stream) { return static_cast<CudaStream&>(stream); }

}  // namespace ds::kernels
