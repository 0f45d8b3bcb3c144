#include "tools/bench/peak.h"

#include <algorithm>
#include <atomic>
#include <nlohmann/json.hpp>

#include "common/error.h"
#include "common/stopwatch.h"
#include "kernels/base/cpu/cpu_stream.h"
#include "kernels/base/cpu/instruction_set.h"
#include "kernels/base/cpu/product_kernel.h"
#include "kernels/peak/peak.h"

namespace ds::cli {

namespace {

constexpr int32_t kPeakRounds = 50'000;

// These two return the multiply-adds that they have done.
double spin_in_fp32(Stream& stream, int threads) {
  const Tensor x = Tensor::zeros(stream, {(stream.device().is_cuda() ? 32768 : 64 * threads) * kernels::kPeakUnit});
  kernels::launch(stream, kernels::MultiplyAddRounds{.rounds = kPeakRounds, .factor = 0.5F, .term = 1, .x = x});
  stream.wait();
  return static_cast<double>(kPeakRounds * x.size());
}

double spin_narrow_unit(kernels::CpuStream& stream, Precision precision) {
  const kernels::cpu::ProductKernel& kernel = kernels::cpu::product_kernel(precision);
  const std::vector<float> words(64, 1.1F);
  std::atomic<int64_t> done = 0;
  stream.parallel_for(int64_t{64} * stream.threads(),
                      [&](int64_t /*task*/) { done += kernel.spin(kPeakRounds, words.data()); });
  return static_cast<double>(done * kernel.values_in_word);
}

}  // namespace

std::string time_peak(Stream& stream, Precision precision, int threads) {
  constexpr double kSeconds = 1;
  if (stream.device().is_cuda() && precision != Precision::fp32)
    fail<UsageError>("a GPU's peak is measured only in fp32");
  double best = 0;
  for (const Stopwatch all; all.seconds() < kSeconds;) {
    const Stopwatch clock;
    const double done = precision == Precision::fp32 ? spin_in_fp32(stream, threads)
                                                     : spin_narrow_unit(kernels::as_cpu(stream), precision);
    best = std::max(best, 2e-9 * done / clock.seconds());
  }
  return nlohmann::ordered_json{{"mode", "peak"},
                                {"device", stream.device().name()},
                                {"hardware", stream.hardware()},
                                {"instructions", kernels::cpu::instruction_set()},
                                {"precision", name_of(precision)},
                                {"unit", stream.unit_for(precision)},
                                {"threads", threads},
                                {"peak_gflop_per_s", best}}
      .dump();
}

}  // namespace ds::cli
