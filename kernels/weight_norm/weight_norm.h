// A matrix whose columns have the directions of v's and the lengths g:
//   w[i, k] = v[i, k] g[k] / norm[k], where norm[k]^2 = sum over i of v[i, k]^2
// With along[k] = sum over i of dw[i, k] v[i, k] / norm[k]:
//   dg = along,  dv = (dw - v along / norm) g / norm
#pragma once

#include "kernels/base/kernel.h"

namespace ds::kernels {

struct WeightNormForward {
  In v;       // [rows, columns]
  In g;       // one for each column
  Out norms;  // the same
  Out w;
};
DS_KERNEL(WeightNormForward);

struct WeightNormBackward {
  In v, g, norms, dw;
  InOut dv, dg;  // added into
};
DS_KERNEL(WeightNormBackward);

}  // namespace ds::kernels
