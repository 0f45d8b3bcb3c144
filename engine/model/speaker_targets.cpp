#include "engine/model/speaker_targets.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <limits>
#include <numeric>

#include "engine/ops/bce_pit_loss.h"
#include "engine/ops/elementwise.h"

namespace ds {
namespace {

uint32_t everyone_in(std::span<const int32_t> target) {
  return static_cast<uint32_t>(std::reduce(target.begin(), target.end(), 0, std::bit_or()));
}

// The first `count` of the speakers who talk in each target, moved to the lowest bits.
Targets packed(const Targets& targets, int32_t count) {
  Targets result{targets.layout, {}};
  result.labels.reserve(targets.labels.size());
  for (int32_t s = 0; s < targets.layout->count(); ++s) {
    const uint32_t everyone = everyone_in(targets.of(s));
    for (const int32_t mask : targets.of(s)) {
      int32_t low = 0;
      for (uint32_t k = 0, left = everyone; left != 0 && static_cast<int32_t>(k) < count; ++k, left &= left - 1)
        low |= (mask >> std::countr_zero(left) & 1) << k;
      result.labels.push_back(low);
    }
  }
  return result;
}

}  // namespace

int32_t speakers_in(std::span<const int32_t> target) { return std::popcount(everyone_in(target)); }

Var speaker_loss(Context& ctx, const Var& logits, const Targets& targets, std::span<const int32_t> speakers,
                 int32_t label_delay) {
  const auto outputs = static_cast<int32_t>(logits.cols());
  Var loss = bce_pit_loss(ctx, logits, packed(targets, outputs), speakers, label_delay);
  std::vector<float> penalties(targets.layout->count());
  for (int32_t s = 0; s < targets.layout->count(); ++s)
    penalties[s] = speakers_in(targets.of(s)) > outputs ? std::numeric_limits<float>::infinity() : 0;
  if (std::all_of(penalties.begin(), penalties.end(), [](float penalty) { return penalty == 0; })) return loss;
  return add(ctx, loss, Var(Tensor::from_host(ctx.stream(), loss.shape(), penalties)));
}

}  // namespace ds
