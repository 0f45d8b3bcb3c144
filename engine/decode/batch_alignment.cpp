#include "engine/decode/batch_alignment.h"

#include <utility>
#include <vector>

#include "engine/decode/align.h"
#include "engine/ops/ctc_alignment.h"

namespace ds {

bool align_batch(Context& ctx, CtcOutput& output, const SearchSymbols& symbols,
                 std::span<const std::span<Token>> of_utterance) {
  constexpr AlignLimits kLimits;
  const Layout& frames = output.layout();
  bool all_fit = true;
  std::vector<Token*> labels;
  std::vector<int32_t> counts(frames.count());
  for (int32_t i = 0; i < frames.count(); ++i) {
    std::vector<Token*> own;
    for (Token& token : of_utterance[i]) {
      if (!symbols.is_special(token.id)) own.push_back(&token);
    }
    if (own.empty()) continue;
    if (frames.length(i) > kLimits.frames || 2 * std::ssize(own) >= kLimits.states) {
      all_fit = align_tokens(output.log_probs(i), symbols, of_utterance[i]) && all_fit;
      continue;
    }
    counts[i] = static_cast<int32_t>(own.size());
    labels.insert(labels.end(), own.begin(), own.end());
  }
  if (labels.empty()) return all_fit;

  Targets targets{make_layout(std::move(counts))};
  for (const Token* label : labels) targets.labels.push_back(label->id);
  const auto [states, log_probs] = ctc_alignment(ctx, output.on_device(), targets, symbols.blank).to_host(ctx.stream());
  for (int32_t i = 0; i < frames.count(); ++i) {
    const auto own = std::span(labels).subspan(targets.layout->offset(i), targets.layout->length(i));
    const int32_t first = frames.offset(i);
    if (frames.length(i) == 0 || states[first] < 0) {
      all_fit = all_fit && own.empty();
      continue;
    }
    for (Token* label : own) *label = {.id = label->id};
    for (int32_t t = 0; t < frames.length(i); ++t) {
      if (states[first + t] % 2 == 1) add_frame(*own[states[first + t] / 2], t, log_probs[first + t]);
    }
  }
  return all_fit;
}

}  // namespace ds
