// Tables that many kernels of a batch need. Each is made once for the batch.
#pragma once

#include <cstdint>

#include "kernels/base/cuda/stream.h"
#include "kernels/base/dropout_mask.h"
#include "kernels/base/layout.h"

namespace ds::kernels::cuda {

struct alignas(8) RowPlace {
  int32_t sequence, frame;
};

// A RowPlace for each row.
Table row_places(CudaStream& stream, const Layout& layout);

// The uint64_t bits of keys.of(s) for each sequence s or, with heads, of keys.of(s) / head for each of those. The
// device derives them from the sequences' keys, so a layer uploads nothing.
Table mask_key_table(CudaStream& stream, const MaskKeys& keys, int32_t heads = 0);

}  // namespace ds::kernels::cuda
