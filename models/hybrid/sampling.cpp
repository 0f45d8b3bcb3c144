#include "models/hybrid/sampling.h"

#include <algorithm>

#include "common/error.h"

namespace ds::hybrid {

void sample_inputs(StepDecoder& decoder, std::span<const RandomKey> keys, double probability, Targets& inputs) {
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
    const std::vector<float> scores = decoder.step(rows);
    const size_t classes = scores.size() / rows.size();
    for (size_t row = 0; row < rows.size(); ++row) {
      const float* own = &scores[row * classes];
      if (guessed[next_inputs[row]])
        inputs.labels[next_inputs[row]] = static_cast<int32_t>(std::max_element(own, own + classes) - own);
    }
  }
}

}  // namespace ds::hybrid
