// LayerNorm's kernels as an epilogue beside a bare normalisation. `bare` knows no rule, s, dx or dx_sums.
#pragma once

#include "kernels/layer_norm/layer_norm.h"

namespace ds::kernels {

template <class Bare>
void run_composed(CudaStream& stream, LayerNormForward a, const Bare& bare) {
  if (!a.rule.does_nothing() || a.s.given()) {
    const Out s = a.s.given() ? a.s : a.y;
    run(stream, EpilogueForward{.rule = a.rule, .x = a.x, .residual = a.residual, .y = s});
    a.x = s;
    a.residual = {};
  }
  bare(a);
}

template <class Bare>
void run_composed(CudaStream& stream, LayerNormBackward a, const Bare& bare) {
  const bool is_bare = !a.dx.given() || (!a.ds.given() && a.rule.does_nothing() && !a.dx_sums.given());
  if (!a.ds.given()) a.ds = a.dx;
  bare(a);
  if (!is_bare) run(stream, EpilogueBackward{.rule = a.rule, .dy = a.ds, .du = a.dx, .dbias = a.dx_sums});
}

}  // namespace ds::kernels
