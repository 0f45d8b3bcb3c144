#include "kernels/base/cuda/stream.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "common/error.h"
#include "common/profile.h"
#include "kernels/base/cuda/capture_lock.h"
#include "kernels/base/cuda/kernel_timer.h"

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
    const auto lock = cuda::capture_lock(index_);
    cudaSetDevice(index_);
    cudaDeviceSynchronize();
    kind_ == Kind::device ? cudaFree(data) : cudaFreeHost(data);
  }

 private:
  int index_;
  Kind kind_;
};

std::shared_ptr<MemoryPool> pool_of(Device device, CudaMemory::Kind kind) {
  return std::make_shared<MemoryPool>(
      (kind == CudaMemory::Kind::device ? "" : "the pinned host memory of ") + device.name(),
      std::make_unique<CudaMemory>(device, kind), /*reuse=*/true);
}

}  // namespace

// A second stream, and memory of its own: the first stream's pool hands out memory that queued work still uses.
class CudaStream::UploadLane final : public Attachment {
 public:
  explicit UploadLane(CudaStream& owner)
      : pinned(pool_of(owner.device(), CudaMemory::Kind::pinned_host)),
        on_device(pool_of(owner.device(), CudaMemory::Kind::device)) {
    DS_CUDA(cudaStreamCreateWithFlags, &stream, cudaStreamNonBlocking);
  }
  ~UploadLane() override {
    cudaStreamSynchronize(stream);
    cudaStreamDestroy(stream);
  }

  std::shared_ptr<MemoryPool> pinned, on_device;
  size_t buffer_bytes = 0;  // of the largest upload yet: buffers of one size leave no gaps in their pools
  cudaStream_t stream = nullptr;
};

// Its buffers go back to their pools only after a wait() that follows its last use, so two uploads take turns.
class CudaStream::Upload final : public Prefetched {
 public:
  Upload(CudaStream& owner, UploadLane& lane, const void* host, size_t bytes)
      : owner_(owner),
        bytes_(bytes),
        pinned_(lane.pinned->allocate(lane.buffer_bytes)),
        on_device_(lane.on_device->allocate(lane.buffer_bytes)) {
    std::memcpy(pinned_.data(), host, bytes);
    DS_CUDA(cudaMemcpyAsync, on_device_.data(), pinned_.data(), bytes, cudaMemcpyHostToDevice, lane.stream);
    arrived_.record(lane.stream);
  }
  ~Upload() override {
    if (owner_.waits_ > waits_at_last_use_) return;
    try {
      arrived_.hold_back(owner_.native());
      owner_.transfers_.push_back({std::move(pinned_)});
      owner_.transfers_.push_back({std::move(on_device_)});
    } catch (const std::exception&) {
      return;  // the device has failed, and every later call says so
    }
  }

  void copy_to(void* to) const override {
    arrived_.hold_back(owner_.native());
    owner_.copy(to, on_device_.data(), bytes_);
    waits_at_last_use_ = owner_.waits_;
  }

 private:
  CudaStream& owner_;
  size_t bytes_;
  Buffer pinned_, on_device_;
  mutable int64_t waits_at_last_use_ = INT64_MAX;
  cuda::Event arrived_;
};

CudaStream::CudaStream(Device device, const StreamOptions& options)
    : Stream(device, std::make_unique<CudaMemory>(device, CudaMemory::Kind::device), options),
      staging_(pool_of(device, CudaMemory::Kind::pinned_host)) {
  DS_CUDA(cudaSetDevice, device.index());
  cudaDeviceProp properties{};
  DS_CUDA(cudaGetDeviceProperties, &properties, device.index());
  generation_ = properties.major;
  hardware_ = properties.name;
  DS_CUDA(cudaStreamCreateWithFlags, &stream_, cudaStreamNonBlocking);
}

bool CudaStream::has_fast_bf16() const {
  constexpr int kAmpere = 8;
  return generation_ >= kAmpere;
}

void CudaStream::require(Precision precision) const {
  if (precision == Precision::int8)
    fail<UsageError>("the precision int8 is for the CPU; on {} use fp16", device().name());
  if ((precision == Precision::tf32 || precision == Precision::bf16) && !has_fast_bf16()) {
    fail<UsageError>("the precision {} needs an Ampere or later GPU, and {} is a {}; use fp16", name_of(precision),
                     device().name(), hardware_);
  }
}

// cuBLAS takes both factors in one type. A weight that tensor cores would need padded is narrowed for its products.
DType CudaStream::type_for_weight(Precision precision, DType /*stored*/, int64_t rows, int64_t cols) const {
  return rows % kNarrowUnit == 0 && cols % kNarrowUnit == 0 ? weight_type(precision) : DType::f32;
}

DType CudaStream::narrow_type(Precision precision) const {
  return has_fast_kernels() && is_narrow(weight_type(precision)) ? weight_type(precision) : DType::f32;
}

CudaStream::~CudaStream() {
  cudaSetDevice(device().index());
  cudaStreamSynchronize(stream_);
  const auto lock = cuda::capture_lock(device().index());
  attachments_.clear();
  cudaStreamDestroy(stream_);
}

cudaStream_t CudaStream::native() const {
  DS_CUDA(cudaSetDevice, device().index());
  return stream_;
}

void CudaStream::refuse_in_capture(const char* what) const {
  if (capturing_) fail("a CUDA graph cannot hold {}", what);
}

Table CudaStream::derived_table(std::string_view kind, std::span<const std::byte> source,
                                const std::function<Buffer()>& make) {
  std::string identity = std::string(kind) + '\0';
  identity.append(reinterpret_cast<const char*>(source.data()), source.size());
  Tables& tables = graph_tables_ != nullptr ? *graph_tables_ : tables_;
  if (const auto found = tables.find(identity); found != tables.end()) return found->second;
  refuse_in_capture("a table that its rehearsal did not make");
  Table made(make());
  return tables[std::move(identity)] = std::move(made);
}

void CudaStream::upload(void* to, const void* host, size_t bytes) {
  if (bytes == 0) return;
  refuse_in_capture("an upload");
  void* staged = transfers_.emplace_back(Transfer{staging_->allocate(bytes)}).staged.data();
  std::memcpy(staged, host, bytes);
  DS_CUDA(cudaMemcpyAsync, to, staged, bytes, cudaMemcpyHostToDevice, native());
}

void CudaStream::download(void* host, const void* from, size_t bytes) {
  if (bytes == 0) return;
  refuse_in_capture("a download");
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
  refuse_in_capture("a wait");
  // Taken first, so that after a failure no later wait() writes to a destination that is gone.
  const std::vector<Transfer> transfers = std::exchange(transfers_, {});
  tables_.clear();
  const profile::Span span("wait for the GPU");
  cuda::KernelTimer* timer = profile::is_on() ? &attached<cuda::KernelTimer>() : nullptr;
  if (timer != nullptr) timer->before_wait();
  DS_CUDA(cudaStreamSynchronize, native());
  ++waits_;
  if (timer != nullptr) timer->after_wait();
  for (const auto& [staged, destination] : transfers) {
    if (destination != nullptr) std::memcpy(destination, staged.data(), staged.bytes());
  }
}

std::unique_ptr<Prefetched> CudaStream::prefetch(const void* host, size_t bytes) {
  if (bytes == 0) return nullptr;
  refuse_in_capture("an upload");
  auto& lane = attached<UploadLane>();
  lane.buffer_bytes = std::max(lane.buffer_bytes, bytes);
  return std::make_unique<Upload>(*this, lane, host, bytes);
}

// An event that is recorded in a capture has no time, so a graph is timed as a whole.
void CudaStream::begin_timing(const char* kernel) {
  if (!capturing_) attached<cuda::KernelTimer>().begin(kernel);
}

void CudaStream::end_timing() noexcept try {
  if (!capturing_) attached<cuda::KernelTimer>().end();
} catch (const std::exception&) {
  return;  // the device has failed, and every later call says so
}

std::unique_ptr<Stream> open_cuda_stream(Device device, const StreamOptions& options) {
  return std::make_unique<CudaStream>(device, options);
}

CudaStream& as_cuda(Stream& stream) { return static_cast<CudaStream&>(stream); }

}  // namespace ds::kernels
