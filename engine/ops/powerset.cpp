#include "engine/ops/powerset.h"

#include "engine/ops/checks.h"
#include "kernels/powerset/powerset.h"

namespace ds {

Var speaker_logits_of_sets(Context& ctx, const Var& x) {
  ctx.require_local("speaker_logits_of_sets", x);
  require_shape("speaker_logits_of_sets", "the input", x.value(), {x.rows(), kernels::kSpeakerSets});
  const Tensor y = ctx.empty({x.rows(), kernels::kSetSpeakers});
  ctx.launch(kernels::PowersetForward{.x = x.value(), .y = y});
  return ctx.record(y, x.layout(), {x}, [x](Context& c, const Tensor& dy) {
    const Tensor dx = x.gradient().blank(c.stream());
    c.launch(kernels::PowersetBackward{.x = x.value(), .dy = dy, .dx = dx});
    x.gradient().add(c.stream(), dx);
  });
}

}  // namespace ds
