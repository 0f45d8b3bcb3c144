#include "kernels/base/cpu/instruction_set.h"

#include <hwy/targets.h>

namespace ds::kernels::cpu {

std::string_view instruction_set() {
  const int64_t best = hwy::SupportedAndGeneratedTargets().front();
  return best == HWY_AVX3 ? "AVX-512" : best == HWY_AVX2 ? "AVX2" : best == HWY_NEON ? "NEON" : "portable";
}

void avoid_avx512() { hwy::DisableTargets(HWY_AVX3); }

}  // namespace ds::kernels::cpu
