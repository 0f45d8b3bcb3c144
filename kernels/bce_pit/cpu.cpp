#include <algorithm>
#include <array>

#include "kernels/base/cpu/cpu_stream.h"
#include "kernels/bce_pit/bce_pit.h"

namespace ds::kernels {

using namespace cpu;

void run(CpuStream& stream, const BcePitForward& a) {
  const ConstMatrix logits = matrix_of(a.logits);
  const auto width = static_cast<int32_t>(logits.cols);
  stream.parallel_for(a.layout.count(), [&](int64_t s) {
    const int32_t n = a.targets.speakers[s], first = a.layout.offsets()[s], end = a.layout.offsets()[s + 1];
    std::array<double, int64_t{kMostPitSpeakers} * kMostPitSpeakers> costs{};
    for (int64_t t = int64_t{first} + a.targets.delay; t < end; ++t) {
      const int32_t mask = a.targets.masks[t - a.targets.delay];
      for (int32_t i = 0; i < n; ++i) {
        const float z = logits.row(t)[i], doubt = cost_of_doubt(z);
        for (int32_t j = 0; j < n; ++j) costs[i * n + j] += doubt + cost_of_error(z, talks(mask, j));
      }
    }
    a.losses.as<float>()[s] = pair_speakers({costs.data(), n}, width, a.pairing.as<int32_t>() + s * width);
  });
}

void run(CpuStream& stream, const BcePitBackward& a) {
  const ConstMatrix logits = matrix_of(a.logits);
  const Matrix dlogits = matrix_of(a.dlogits);
  stream.parallel_for(a.layout.count(), [&](int64_t s) {
    const int32_t n = a.targets.speakers[s], first = a.layout.offsets()[s], end = a.layout.offsets()[s + 1];
    const int32_t* pairing = a.pairing.as<int32_t>() + s * logits.cols;
    const float scale = a.dlosses.as<float>()[s] / static_cast<float>(std::max(n, 1));
    std::fill_n(dlogits.row(first), (end - first) * logits.cols, 0.0F);
    for (int64_t t = int64_t{first} + a.targets.delay; t < end; ++t) {
      const int32_t mask = a.targets.masks[t - a.targets.delay];
      for (int32_t i = 0; i < n; ++i) dlogits.row(t)[i] = scale * bce_slope(logits.row(t)[i], talks(mask, pairing[i]));
    }
  });
}

}  // namespace ds::kernels
