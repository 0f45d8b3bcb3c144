#include "engine/ops/ctc_loss.h"

#include "common/error.h"
#include "engine/ops/checks.h"
#include "kernels/ctc/ctc.h"

namespace ds {

void require_ctc_operands(const Context& ctx, std::string_view op, const Var& log_probs, const Targets& targets,
                          int32_t blank) {
  ctx.require_local(op, log_probs);
  require_sequences(op, log_probs);
  require_targets(op, targets, log_probs.layout()->count(), log_probs.cols(), blank);
}

Var ctc_loss(Context& ctx, const Var& log_probs, const Targets& targets, int32_t blank) {
  require_ctc_operands(ctx, "ctc_loss", log_probs, targets, blank);

  const auto saved = ctx.tracks({log_probs}) ? std::make_shared<kernels::Saved>() : nullptr;
  const Tensor losses = ctx.empty({targets.layout->count()});
  ctx.launch(kernels::CtcForward{.layout = *log_probs.layout(),
                                 .targets = {*targets.layout, targets.labels, blank},
                                 .log_probs = log_probs.value(),
                                 .losses = losses,
                                 .saved = saved.get()});
  return ctx.record(losses, nullptr, {log_probs},
                    [log_probs, targets, blank, saved](Context& c, const Tensor& dlosses) {
                      const Tensor dx = log_probs.gradient().blank(c.stream());
                      c.launch(kernels::CtcBackward{.layout = *log_probs.layout(),
                                                    .targets = {*targets.layout, targets.labels, blank},
                                                    .log_probs = log_probs.value(),
                                                    .saved = *saved,
                                                    .dlosses = dlosses,
                                                    .dlog_probs = dx});
                      log_probs.gradient().add(c.stream(), dx);
                    });
}

int64_t ctc_frames_needed(std::span<const int32_t> target) {
  int64_t frames = std::ssize(target);
  for (size_t i = 1; i < target.size(); ++i) frames += target[i] == target[i - 1] ? 1 : 0;
  return frames;
}

std::string why_unfit_for_ctc(int32_t output_frames, std::span<const int32_t> target, std::string_view remedy) {
  if (output_frames == 0) return "the clip is too short to give one output frame";
  const int64_t needed = ctc_frames_needed(target);
  if (output_frames >= needed) return "";
  return fmt::format("the clip gives {} output frames, but its {} labels need at least {}; check the transcript or {}",
                     output_frames, target.size(), needed, remedy);
}

}  // namespace ds
