#pragma once

#include <cuda_runtime_api.h>

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <typeindex>
#include <unordered_map>
#include <vector>

#include "kernels/base/back_ends.h"

namespace ds::kernels {

// Read-only values in device memory. Copies share them. A default one gives null.
class Table {
 public:
  Table() = default;
  explicit Table(Buffer values) : values_(std::make_shared<const Buffer>(std::move(values))) {}

  template <class T>
  const T* as() const {
    return values_ ? values_->as<T>() : nullptr;
  }

 private:
  std::shared_ptr<const Buffer> values_;
};

// A non-blocking CUDA stream. The current device belongs to the calling thread, so every call selects its own first.
class CudaStream final : public Stream {
 public:
  CudaStream(Device device, const StreamOptions& options);
  CudaStream(const CudaStream&) = delete;
  CudaStream& operator=(const CudaStream&) = delete;
  ~CudaStream() override;

  void require(Precision precision) const override;
  DType type_for_weight(Precision precision, DType stored, int64_t rows, int64_t cols) const override;
  DType narrow_type(Precision precision) const override;
  std::string hardware() const override { return hardware_; }
  bool has_fast_bf16() const override;
  // An activation may overflow in fp16, so a GPU with no bf16 stays in fp32.
  Precision fastest_safe_precision(bool /*training*/) const override {
    return has_fast_bf16() ? Precision::bf16 : Precision::fp32;
  }
  double peak_rate(Precision precision) const override;
  void upload(void* to, const void* host, size_t bytes) override;
  void download(void* host, const void* from, size_t bytes) override;
  void copy(void* to, const void* from, size_t bytes) override;
  void zero(void* to, size_t bytes) override;
  void wait() override;
  std::unique_ptr<Prefetched> prefetch(const void* host, size_t bytes) override;
  bool has_graphs() const override { return has_fast_kernels(); }
  std::unique_ptr<Graph> make_graph() override;
  void begin_timing(const char* kernel) override;
  void end_timing() noexcept override;

  // Selects the device and returns the stream, for one call into CUDA.
  cudaStream_t native() const;

  // The major number of its compute capability.
  int generation() const { return generation_; }

  // A device copy of host values, such as a layout's offsets. The same values are sent once between two waits, so the
  // layers of a batch share their tables.
  template <class T>
  Table table(std::span<const T> values) {
    return derived_table("values", std::as_bytes(values), [&] { return upload_array(values); });
  }
  // The same for a table that `make` builds, and that depends only on its `kind` and on `source`.
  Table derived_table(std::string_view kind, std::span<const std::byte> source, const std::function<Buffer()>& make);

  // A device copy that is the caller's alone.
  template <class T>
  Buffer upload_array(std::span<const T> values) {
    Buffer buffer = allocate(values.size_bytes());
    upload(buffer.data(), values.data(), values.size_bytes());
    return buffer;
  }

  // What a library or a kernel keeps for the life of a stream: a handle, or plans.
  struct Attachment {
    virtual ~Attachment() = default;
  };

  // The stream's one T, constructed from the stream on first use. Selects the device.
  template <class T>
  T& attached() {
    native();
    std::unique_ptr<Attachment>& slot = attachments_[typeid(T)];
    if (!slot) {
      refuse_in_capture("a first use");
      slot = std::make_unique<T>(*this);
    }
    return static_cast<T&>(*slot);
  }

 private:
  class UploadLane;
  class Upload;
  class CudaGraph;
  using Tables = std::unordered_map<std::string, Table>;

  // Memory that a queued copy uses, held until the next wait().
  struct Transfer {
    Buffer staged;
    void* destination = nullptr;  // of a download
  };

  void refuse_in_capture(const char* what) const;

  std::string hardware_;
  int generation_ = 0;
  cudaStream_t stream_ = nullptr;
  std::shared_ptr<MemoryPool> staging_;
  std::vector<Transfer> transfers_;
  Tables tables_;
  Tables* graph_tables_ = nullptr;  // in their place, during a rehearsal or a capture
  bool capturing_ = false;
  int64_t waits_ = 0;
  std::map<std::type_index, std::unique_ptr<Attachment>> attachments_;
};

}  // namespace ds::kernels
