#include "engine/decode/search_rules.h"

#include <algorithm>

namespace ds {
namespace {

using AtLimit = SearchRules::AtLimit;

// end2end-asr-pytorch's greedy search always takes so many steps. A longer utterance gets one for each frame.
constexpr int32_t kEnd2EndGreedySteps = 300;

int32_t share_of(double ratio, int32_t count) { return static_cast<int32_t>(ratio * count); }

// The symbols that ESPnet allows.
int32_t max_length(const DecodeOptions& o, int32_t frames) {
  return o.maxlenratio == 0 ? frames : std::max(1, share_of(o.maxlenratio, frames));
}

bool has_end2end_limit(const DecodeOptions& o) { return o.search == SearchStyle::end2end && o.maxlenratio == 0; }

SearchRules greedy(const DecodeOptions& o, int32_t frames, int32_t lead) {
  if (o.greedy_steps > 0) return {.max_steps = o.greedy_steps, .at_limit = AtLimit::kept};
  return {.max_steps = has_end2end_limit(o) ? std::max(frames, kEnd2EndGreedySteps) : lead + max_length(o, frames),
          .at_limit = AtLimit::kept};
}

SearchRules espnet(const DecodeOptions& o, int32_t frames, int32_t lead) {
  return {.width = o.beam_width,
          .nbest = o.nbest,
          .ends_compete = false,
          .max_steps = lead + max_length(o, frames),
          .min_steps = lead + share_of(o.minlenratio, frames) + 1,
          .max_steps_to_end = lead + frames,
          .detects_end = true,
          .step_bonus = o.penalty,
          .divides_by_length = o.ctc_weight == 0};
}

SearchRules espnet_sequential(const DecodeOptions& o, int32_t frames, int32_t lead) {
  return {.width = o.beam_width,
          .nbest = o.nbest,
          .max_steps = lead + max_length(o, frames),
          .min_steps = lead + share_of(o.minlenratio, max_length(o, frames)),
          .detects_end = o.maxlenratio == 0,
          .step_bonus = o.penalty};
}

SearchRules end2end(const DecodeOptions& o, int32_t frames, int32_t lead) {
  return {.width = o.beam_width,
          .nbest = o.nbest,
          .max_steps = has_end2end_limit(o) ? frames : lead + max_length(o, frames),
          .word_bonus = o.c_weight};
}

}  // namespace

SearchRules rules_for(const DecodeOptions& options, int32_t frames, bool doubled_start) {
  const int32_t lead = doubled_start ? 1 : 0;
  if (options.decoder == Decoder::greedy) return greedy(options, frames, lead);
  if (options.search == SearchStyle::espnet) return espnet(options, frames, lead);
  if (options.search == SearchStyle::espnet_sequential) return espnet_sequential(options, frames, lead);
  return end2end(options, frames, lead);
}

std::optional<DecodeOptions> second_attempt(DecodeOptions options) {
  if (options.decoder == Decoder::greedy) return std::nullopt;
  if (options.search == SearchStyle::end2end) {
    options.decoder = Decoder::greedy;
    return options;
  }
  if (options.search == SearchStyle::espnet_sequential && options.minlenratio > 0) {
    options.minlenratio = std::max(0.0, options.minlenratio - 0.1);
    return options;
  }
  return std::nullopt;
}

}  // namespace ds
