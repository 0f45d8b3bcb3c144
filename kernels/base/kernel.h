// A kernel is a struct of plain arguments and one run() per back end. Shapes and devices are checked above, in
// engine/ops, so a kernel trusts them. Every kernel accepts empty input and gives the same bits on every run. On the
// CPU its bits are also independent of the thread count, and in a forward pass a sequence's bits of its batch-mates.
#pragma once

#include <memory>

#include "common/profile.h"
#include "kernels/base/back_ends.h"
#include "kernels/base/precision.h"
#include "kernels/base/view.h"

// A forgotten back end is a link error.
#define DS_KERNEL(Args)                                            \
  constexpr const char* kernel_name(const Args&) { return #Args; } \
  void run(CpuStream& stream, const Args& a);                      \
  void run(CudaStream& stream, const Args& a)

// For arithmetic that the back ends share.
#ifdef __CUDACC__
#define DS_HOST_DEVICE __host__ __device__
#else
#define DS_HOST_DEVICE
#endif

namespace ds::kernels {

// What a forward kernel keeps for its backward kernel. Only the back end that made it knows what is inside.
struct SavedState {
  virtual ~SavedState() = default;
};
using Saved = std::unique_ptr<SavedState>;

// A kernel's entry in the profile, if that is on.
class KernelSpan {
 public:
  KernelSpan(Stream& stream, const char* name) : on_host_(name), timed_(profile::is_on() ? &stream : nullptr) {
    if (timed_ != nullptr) timed_->begin_timing(name);
  }
  ~KernelSpan() {
    if (timed_ != nullptr) timed_->end_timing();
  }

 private:
  profile::Span on_host_;
  Stream* timed_;
};

template <class Args>
void launch(Stream& stream, const Args& args) {
  const KernelSpan span(stream, kernel_name(args));
#if DS_WITH_CUDA
  if (stream.device().is_cuda()) return run(as_cuda(stream), args);
#endif
  run(as_cpu(stream), args);
}

}  // namespace ds::kernels
