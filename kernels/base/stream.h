#pragma once

#include <cstddef>
#include <memory>
#include <set>
#include <string>

#include "kernels/base/device.h"
#include "kernels/base/gpu_options.h"
#include "kernels/base/graph.h"
#include "kernels/base/memory_pool.h"
#include "kernels/base/precision.h"

namespace ds::kernels {

struct StreamOptions {
  int threads = 1;                              // of a CPU stream, counting the caller; results never depend on it
  bool reuse_memory = true;                     // see MemoryPool
  bool fast_kernels = true;                     // of a GPU
  RnnMethod rnn_method = RnnMethod::automatic;  // likewise
};

// Host data that travels to a device beside the work of its stream. It must not outlive that stream.
class Prefetched {
 public:
  virtual ~Prefetched() = default;
  // Queues a copy of the data on the stream.
  virtual void copy_to(void* to) const = 0;
};

// An ordered queue of work on one device, with its memory pool. One thread uses it at a time.
class Stream {
 public:
  virtual ~Stream() = default;

  Device device() const { return device_; }
  // Throws UsageError if the device has no products of that precision.
  virtual void require(Precision precision) const = 0;
  // A warning if that precision is slower here than fp32, or "".
  virtual std::string warning_about(Precision /*precision*/) const { return ""; }
  // The type in which to keep a linear layer's weight of [rows, cols] for products of that precision.
  virtual DType type_for_weight(Precision precision, DType stored, int64_t rows, int64_t cols) const = 0;
  // The type in which products of that precision read and write activations: 16 bits where that is faster, or f32.
  virtual DType narrow_type(Precision /*precision*/) const { return DType::f32; }
  // The same for linear layers and 1-D convolutions alone, and what runs in their passes.
  virtual DType factor_type(Precision precision) const { return narrow_type(precision); }
  // A GPU's plain kernels are the reference for its fast ones. They keep all activations in f32.
  bool has_fast_kernels() const { return fast_kernels_; }
  RnnMethod rnn_method() const { return rnn_method_; }
  // Call these only between passes. A model that is loaded must then follow: see ParameterStore::follow_kernels().
  void use_plain_kernels() { fast_kernels_ = false; }
  void use_fast_kernels() { fast_kernels_ = true; }
  void use_rnn_method(RnnMethod method) { rnn_method_ = method; }
  void use_kernels_of(const Stream& other) {
    fast_kernels_ = other.fast_kernels_;
    rnn_method_ = other.rnn_method_;
  }
  // Why some work did not get the fast kernels that it might have, in words for a user.
  void note_slow_path(std::string why) { slow_paths_.insert(std::move(why)); }
  const std::set<std::string>& slow_paths() const { return slow_paths_; }
  // The processor's or the GPU's product name.
  virtual std::string hardware() const = 0;
  // What --precision auto takes.
  virtual Precision fastest_safe_precision(bool training) const = 0;
  // What multiplies at that precision, for the log. It may be "".
  virtual std::string_view unit_for(Precision /*precision*/) const { return ""; }
  // Whether it has tensor cores for bf16.
  virtual bool has_fast_bf16() const { return false; }
  // The operations a second that its maker promises for products of that precision, or 0 if we do not know.
  virtual double peak_rate(Precision /*precision*/) const { return 0; }
  // The arithmetic that ops have asked of it so far, at two operations for a multiply-add. See
  // Context::count_product().
  double operations() const { return operations_; }
  void add_operations(double count) { operations_ += count; }

  Buffer allocate(size_t bytes) { return (detour_ != nullptr ? *detour_ : *pool_).allocate(bytes); }
  template <class T>
  Buffer allocate_array(int64_t count) {
    return allocate(static_cast<size_t>(count) * sizeof(T));
  }
  MemoryUse memory_use() const { return pool_->use(); }
  void limit_memory(size_t bytes) { pool_->set_limit(bytes); }

  // None of these four waits, and all accept 0 bytes. `host` is ordinary memory: upload() has finished reading it
  // when it returns, and download() has filled it when the next wait() returns.
  virtual void upload(void* to, const void* host, size_t bytes) = 0;
  virtual void download(void* host, const void* from, size_t bytes) = 0;
  virtual void copy(void* to, const void* from, size_t bytes) = 0;
  virtual void zero(void* to, size_t bytes) = 0;
  // Returns when all queued work is done.
  virtual void wait() = 0;
  // An upload that need not wait for the queued work. Null where there is nothing to gain.
  virtual std::unique_ptr<Prefetched> prefetch(const void* /*host*/, size_t /*bytes*/) { return nullptr; }

  virtual bool has_graphs() const { return false; }
  // Null unless it has them.
  virtual std::unique_ptr<Graph> make_graph() { return nullptr; }

  // While the profile is on, these come around each kernel, for a device that must time its own work.
  virtual void begin_timing(const char* /*kernel*/) {}
  virtual void end_timing() noexcept {}

 protected:
  Stream(Device device, std::unique_ptr<MemorySource> source, const StreamOptions& options)
      : device_(device),
        fast_kernels_(options.fast_kernels),
        rnn_method_(options.rnn_method),
        pool_(std::make_shared<MemoryPool>(device.name(), std::move(source), options.reuse_memory)) {}

  const std::shared_ptr<MemoryPool>& pool() const { return pool_; }
  // Until it is called with null, buffers come from there.
  void allocate_from(MemoryPool* detour) { detour_ = detour; }

 private:
  Device device_;
  bool fast_kernels_;
  RnnMethod rnn_method_;
  std::set<std::string> slow_paths_;
  std::shared_ptr<MemoryPool> pool_;
  MemoryPool* detour_ = nullptr;
  double operations_ = 0;
};

// Throws, with the reason, if the device cannot be used.
std::unique_ptr<Stream> open_stream(Device device, const StreamOptions& options);

struct GpuSurvey {
  int count = 0;
  std::string why_none;  // when count is 0: no CUDA in this build, no driver, no cuDNN...
};
GpuSurvey survey_gpus();

}  // namespace ds::kernels
