#include "engine/ops/ctc_alignment.h"

#include "engine/ops/ctc_loss.h"
#include "kernels/ctc/alignment.h"

namespace ds {

TopColumns ctc_alignment(Context& ctx, const Var& log_probs, const Targets& targets, int32_t blank) {
  require_ctc_operands(ctx, "ctc_alignment", log_probs, targets, blank);
  TopColumns path{ctx.empty({log_probs.rows()}, DType::i32), ctx.empty({log_probs.rows()})};
  ctx.launch(kernels::CtcAlignment{.layout = *log_probs.layout(),
                                   .targets = {*targets.layout, targets.labels, blank},
                                   .log_probs = log_probs.value(),
                                   .states = path.columns,
                                   .chosen = path.values});
  return path;
}

}  // namespace ds
