#include "models/hybrid/sampling.h"

#include <algorithm>

#include "common/error.h"
#include "engine/ops/top_k.h"

namespace ds::hybrid {

void sample_inputs(Context& ctx, StepDecoder& decoder, std::span<const RandomKey> keys, double probability,
                   Targets& inputs) {
  const Layout& layout = *inputs.layout;
  if (std::ssize(keys) != layout.count())
    fail("scheduled sampling: the batch has {} utterances but {} random keys", layout.count(), keys.size());

  std::vector<bool> guessed(layout.total());
  std::vector<int32_t> last_guessed(layout.count());  // the decoder need go no further
  for (int32_t u = 0; u < layout.count(); ++u) {
    Random random(keys[u] / "sampling");
    for (int32_t step = 1; step < layout.length(u); ++step) {
      if (random.uniform() >= probability) continue;
      guessed[layout.offset(u) + step] = true;
      last_guessed[u] = step;
    }
  }

  std::vector<int32_t> row_of(layout.count());
  for (int32_t step = 0; step < layout.longest(); ++step) {
    std::vector<Extension> rows;
    std::vector<int32_t> next_inputs;
    for (int32_t u = 0; u < layout.count(); ++u) {
      if (step >= last_guessed[u]) continue;
      rows.push_back({step == 0 ? u : row_of[u], inputs.labels[layout.offset(u) + step]});
      row_of[u] = static_cast<int32_t>(next_inputs.size());
      next_inputs.push_back(layout.offset(u) + step + 1);
    }
    if (rows.empty()) return;
    const std::vector<int32_t> guesses = top_k(ctx, decoder.step(rows), 1).columns.to_host<int32_t>(ctx.stream());
    for (size_t row = 0; row < rows.size(); ++row) {
      if (guessed[next_inputs[row]]) inputs.labels[next_inputs[row]] = std::max(guesses[row], 0);  // -1 after NaN
    }
  }
}

}  // namespace ds::hybrid
