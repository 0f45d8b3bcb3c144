// Transformer-XL makes relative attention's q and p from one query, by adding a bias to it for each.
#pragma once

#include "kernels/attention/attention.h"

namespace ds::kernels {

// `queries` is taken as one head. A bias has a value for each of its columns, in f32.
struct QueryBiasesForward {
  Heads<const void> queries;
  In content_bias, distance_bias;
  Out q, p;
};
DS_KERNEL(QueryBiasesForward);

struct QueryBiasesBackward {
  In dq, dp;
  Heads<void> dqueries;                 // set
  InOut dcontent_bias, ddistance_bias;  // added into; optional
};
DS_KERNEL(QueryBiasesBackward);

}  // namespace ds::kernels
