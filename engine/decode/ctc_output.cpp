#include "engine/decode/ctc_output.h"

#include <algorithm>

namespace ds {

bool BestClasses::finite() const { return std::ranges::count(ids, -1) == 0; }

CtcOutput::CtcOutput(Context& ctx, const Var& log_probs)
    : stream_(ctx.stream()), on_device_(log_probs), best_(top_k(ctx, log_probs, 1).to_host(stream_)) {}

BestClasses CtcOutput::best(int32_t utterance) const {
  const int32_t first = layout().offset(utterance), count = layout().length(utterance);
  return {std::span(best_.columns).subspan(first, count), std::span(best_.values).subspan(first, count)};
}

std::span<const float> CtcOutput::log_probs() {
  if (std::ssize(all_) != on_device_.value().size()) all_ = on_device_.value().to_host(stream_);
  return all_;
}

std::span<const float> CtcOutput::log_probs(int32_t utterance) {
  const int64_t classes = on_device_.cols();
  return log_probs().subspan(layout().offset(utterance) * classes, layout().length(utterance) * classes);
}

}  // namespace ds
