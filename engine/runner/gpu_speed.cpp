#include "engine/runner/gpu_speed.h"

#include <algorithm>
#include <numeric>

#include "engine/runner/message.h"

namespace ds {

double peak_rate_of_all(Communicator& ranks, Precision precision) {
  const std::vector<double> rates = from_each_rank(ranks, ranks.stream().peak_rate(precision));
  return std::ranges::min(rates) > 0 ? std::accumulate(rates.begin(), rates.end(), 0.0) : 0;
}

std::string advice_on_precision(const kernels::Stream& stream, Precision precision) {
  if (precision != Precision::fp32 || !stream.has_fast_bf16()) return "";
  return "fp32 leaves this GPU's tensor cores idle; --precision bf16 uses them";
}

}  // namespace ds
