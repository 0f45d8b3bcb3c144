#include "kernels/base/cpu/cpu_stream.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <fstream>

#include "common/error.h"
#include "common/strings.h"
#include "kernels/base/back_ends.h"
#include "kernels/base/cpu/amx.h"
#include "kernels/base/cpu/product_kernel.h"

namespace ds::kernels {
namespace {

// Huge pages spare the matrix products their address-translation misses, and the first step its page faults.
class HugePages final : public MemorySource {
 public:
  void* acquire(size_t bytes) override {
    // Only an aligned range gets huge pages, so map more than is needed and trim both ends.
    const size_t size = whole_pages(bytes);
    void* mapped = mmap(nullptr, size + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) return nullptr;
    const size_t lead = -reinterpret_cast<uintptr_t>(mapped) % kHugePage;
    char* data = static_cast<char*>(mapped) + lead;
    if (lead != 0) munmap(mapped, lead);
    munmap(data + size, kHugePage - lead);
#ifdef MADV_HUGEPAGE
    madvise(data, size, MADV_HUGEPAGE);  // a refusal only costs speed
#endif
    return data;
  }

  void release(void* data, size_t bytes) noexcept override { munmap(data, whole_pages(bytes)); }

 private:
  static constexpr size_t kHugePage = size_t{2} << 20;

  static size_t whole_pages(size_t bytes) {
    const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
    return (bytes + page - 1) / page * page;
  }
};

// Memory checkers know the bounds of these allocations.
class Heap final : public MemorySource {
 public:
  void* acquire(size_t bytes) override {
    void* data = nullptr;
    return posix_memalign(&data, MemoryPool::kAlignment, bytes) == 0 ? data : nullptr;
  }

  void release(void* data, size_t /*bytes*/) noexcept override { std::free(data); }
};

std::unique_ptr<MemorySource> memory_source(const StreamOptions& options) {
  if (options.reuse_memory) return std::make_unique<HugePages>();
  return std::make_unique<Heap>();
}

cpu::Split byte_pieces(size_t bytes) {
  return cpu::Split::at_most({0, static_cast<int64_t>(bytes)}, int64_t{256} << 10, /*unit=*/64);
}

}  // namespace

CpuStream::CpuStream(Device device, const StreamOptions& options)
    : Stream(device, memory_source(options), options), workers_(options.threads) {}

void CpuStream::require(Precision precision) const {
  if (precision == Precision::tf32)
    fail<UsageError>("the precision tf32 needs a GPU, and {} is not one", device().name());
}

std::string CpuStream::warning_about(Precision precision) const {
  const bool is_slow =
      (precision == Precision::bf16 || precision == Precision::int8) && !cpu::product_kernel(precision).beats_fp32;
  if (!cpu::why_amx_is_idle().empty())
    return fmt::format("this processor's AMX is not used: {}", cpu::why_amx_is_idle());
  if (!is_slow) return "";
  return fmt::format(
      "{} is slower than fp32 on this processor, which multiplies it by {}; --precision auto takes the fastest",
      name_of(precision), unit_for(precision));
}

Precision CpuStream::fastest_safe_precision(bool training) const {
  if (!training && cpu::product_kernel(Precision::int8).beats_fp32) return Precision::int8;
  return cpu::float_precision_for(Precision::bf16);
}

std::string_view CpuStream::unit_for(Precision precision) const {
  return precision == Precision::bf16 || precision == Precision::int8 ? cpu::product_kernel(precision).unit : "";
}

// A product reads any type, so a weight is converted only if it would not grow.
DType CpuStream::type_for_weight(Precision precision, DType stored, int64_t /*rows*/, int64_t /*cols*/) const {
  return size_of(weight_type(precision)) <= size_of(stored) ? weight_type(precision) : stored;
}

DType CpuStream::factor_type(Precision precision) const {
  return precision == Precision::bf16 || cpu::float_precision_for(precision) == Precision::bf16 ? DType::bf16
                                                                                                : DType::f32;
}

std::string CpuStream::hardware() const {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    if (line.starts_with("model name")) return std::string(trim(std::string_view(line).substr(line.find(':') + 1)));
  }
  return "CPU";
}

void CpuStream::copy(void* to, const void* from, size_t bytes) {
  const cpu::Split pieces = byte_pieces(bytes);
  parallel_for(pieces.count(), [&](int64_t index) {
    const cpu::Range piece = pieces[index];
    std::memcpy(static_cast<char*>(to) + piece.begin, static_cast<const char*>(from) + piece.begin, piece.size());
  });
}

void CpuStream::zero(void* to, size_t bytes) {
  const cpu::Split pieces = byte_pieces(bytes);
  parallel_for(pieces.count(), [&](int64_t index) {
    const cpu::Range piece = pieces[index];
    std::memset(static_cast<char*>(to) + piece.begin, 0, piece.size());
  });
}

std::unique_ptr<Stream> open_cpu_stream(Device device, const StreamOptions& options) {
  return std::make_unique<CpuStream>(device, options);
}

CpuStream& as_cpu(Stream& stream) { return static_cast<CpuStream&>(stream); }

}  // namespace ds::kernels
