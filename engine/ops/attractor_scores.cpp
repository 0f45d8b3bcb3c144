#include "engine/ops/attractor_scores.h"

#include <algorithm>

#include "engine/ops/checks.h"
#include "kernels/attractor_scores/attractor_scores.h"

namespace ds {

Var attractor_scores(Context& ctx, const Var& x, const Var& attractors) {
  ctx.require_local("attractor_scores", x, attractors);
  require_sequences("attractor_scores", x);
  const int64_t count = std::max<int64_t>(attractors.cols() / x.cols(), 1);
  require_shape("attractor_scores", "attractors", attractors.value(), {x.layout()->count(), count * x.cols()});

  const Tensor y = ctx.empty({x.rows(), count});
  ctx.launch(
      kernels::AttractorScoresForward{.layout = *x.layout(), .x = x.value(), .attractors = attractors.value(), .y = y});
  return ctx.record(y, x.layout(), {x, attractors}, [x, attractors](Context& c, const Tensor& dy) {
    const Tensor dx = c.empty(x.shape()), dattractors = c.empty(attractors.shape());
    c.launch(kernels::AttractorScoresBackward{.layout = *x.layout(),
                                              .x = x.value(),
                                              .attractors = attractors.value(),
                                              .dy = dy,
                                              .dx = dx,
                                              .dattractors = dattractors});
    x.gradient().add(c.stream(), dx);
    attractors.gradient().add(c.stream(), dattractors);
  });
}

}  // namespace ds
