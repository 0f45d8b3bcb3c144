#include "engine/ops/bce_pit_loss.h"

#include "common/error.h"
#include "engine/ops/checks.h"
#include "kernels/bce_pit/bce_pit.h"

namespace ds {
namespace {

void require_valid(const Var& logits, const Targets& targets, std::span<const int32_t> speakers, int32_t delay) {
  const Layout& layout = *logits.layout();
  if (logits.cols() > kernels::kMostPitSpeakers)
    fail("bce_pit_loss: there are {} speakers, but at most {} are possible", logits.cols(), kernels::kMostPitSpeakers);
  if (delay < 0) fail("bce_pit_loss: the label delay is {}, but it cannot be negative", delay);
  if (!targets.layout || targets.layout->total() != std::ssize(targets.labels))
    fail("bce_pit_loss: the targets' lengths do not add up to their {} frames", targets.labels.size());
  if (targets.layout->count() != layout.count() || std::ssize(speakers) != layout.count()) {
    fail("bce_pit_loss: {} sequences were given {} targets and {} speaker counts", layout.count(),
         targets.layout->count(), speakers.size());
  }
  for (int32_t s = 0; s < layout.count(); ++s) {
    if (layout.length(s) != targets.layout->length(s)) {
      fail("bce_pit_loss: sequence {} has {} output frames but {} label frames", s, layout.length(s),
           targets.layout->length(s));
    }
    if (speakers[s] < 0 || speakers[s] > logits.cols())
      fail("bce_pit_loss: sequence {} has {} speakers, but the output has {}", s, speakers[s], logits.cols());
    for (const int32_t mask : targets.of(s)) {
      if (mask >> speakers[s] != 0)
        fail("bce_pit_loss: sequence {} has {} speakers, but one of its labels is {:#b}", s, speakers[s], mask);
    }
  }
}

}  // namespace

Var bce_pit_loss(Context& ctx, const Var& logits, const Targets& targets, std::span<const int32_t> speakers,
                 int32_t label_delay) {
  ctx.require_local("bce_pit_loss", logits);
  require_sequences("bce_pit_loss", logits);
  require_valid(logits, targets, speakers, label_delay);

  const Tensor losses = ctx.empty({std::ssize(speakers)});
  const Tensor pairing = ctx.empty({std::ssize(speakers), logits.cols()}, DType::i32);
  ctx.launch(kernels::BcePitForward{.layout = *logits.layout(),
                                    .targets = {targets.labels, speakers, label_delay},
                                    .logits = logits.value(),
                                    .losses = losses,
                                    .pairing = pairing});
  return ctx.record(losses, nullptr, {logits},
                    [logits, pairing, label_delay, masks = targets.labels,
                     counts = std::vector(speakers.begin(), speakers.end())](Context& c, const Tensor& dlosses) {
                      const Tensor dx = logits.gradient().blank(c.stream());
                      c.launch(kernels::BcePitBackward{.layout = *logits.layout(),
                                                       .targets = {masks, counts, label_delay},
                                                       .logits = logits.value(),
                                                       .pairing = pairing,
                                                       .dlosses = dlosses,
                                                       .dlogits = dx});
                      logits.gradient().add(c.stream(), dx);
                    });
}

}  // namespace ds
