#include "kernels/base/cpu/instruction_set.h"

#include <hwy/targets.h>

#include <atomic>

namespace ds::kernels::cpu {
namespace {

std::atomic<bool> without_byte_products = false;

}  // namespace

std::string_view instruction_set() {
  const int64_t best = hwy::SupportedAndGeneratedTargets().front();
  return best == HWY_AVX3 ? "AVX-512" : best == HWY_AVX2 ? "AVX2" : best == HWY_NEON ? "NEON" : "portable";
}

void avoid_avx512() { hwy::DisableTargets(HWY_AVX3); }

void avoid_byte_products(bool avoid) { without_byte_products = avoid; }

bool avoids_byte_products() { return without_byte_products.load(std::memory_order_relaxed); }

}  // namespace ds::kernels::cpu
