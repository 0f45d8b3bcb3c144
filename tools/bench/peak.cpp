#include "tools/bench/peak.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "common/stopwatch.h"
#include "kernels/base/cpu/instruction_set.h"
#include "kernels/peak/peak.h"

namespace ds::cli {

std::string time_peak(Stream& stream, int threads) {
  constexpr int32_t kRounds = 50'000;
  constexpr double kSeconds = 1;
  const int64_t units = stream.device().is_cuda() ? 32768 : 64 * threads;
  const Tensor x = Tensor::zeros(stream, {units * kernels::kPeakUnit});
  double best = 0;
  for (const Stopwatch all; all.seconds() < kSeconds;) {
    const Stopwatch clock;
    kernels::launch(stream, kernels::MultiplyAddRounds{.rounds = kRounds, .factor = 0.5F, .term = 1, .x = x});
    stream.wait();
    best = std::max(best, 2e-9 * kRounds * static_cast<double>(x.size()) / clock.seconds());
  }
  return nlohmann::ordered_json{{"mode", "peak"},
                                {"device", stream.device().name()},
                                {"hardware", stream.hardware()},
                                {"instructions", kernels::cpu::instruction_set()},
                                {"threads", threads},
                                {"peak_gflop_per_s", best}}
      .dump();
}

}  // namespace ds::cli
