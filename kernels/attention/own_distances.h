// So that each element has one writer, the CPU and a GPU's plain kernels give each sequence rows of dr of its own.
#pragma once

#include <vector>

#include "kernels/attention/attention.h"
#include "kernels/rearrange/rearrange.h"

namespace ds::kernels {

// A sequence has two of those rows for each frame. This one is its distance 0.
DS_HOST_DEVICE inline int64_t own_centre(int32_t offset, int32_t length) { return 2 * int64_t{offset} + length; }

// Calls add_terms() with the rows, which hold zeros, and then adds them to a.dr in order.
template <class BackEndStream, class AddTerms>
void sum_own_distances(BackEndStream& stream, const AttentionBackward& a, const AddTerms& add_terms) {
  const Layout& layout = a.pattern.keys;
  std::vector<int32_t> rows(2 * static_cast<size_t>(layout.total()), -1);
  for (int32_t s = 0; s < layout.count(); ++s) {
    const int32_t length = layout.length(s);
    for (int32_t d = 1 - length; d < length; ++d) {
      rows[own_centre(layout.offset(s), length) + d] = a.operands.relative.centre + d;
    }
  }
  const Buffer own = stream.template allocate_array<float>(std::ssize(rows) * a.dr.cols);
  stream.zero(own.data(), rows.size() * a.dr.cols * sizeof(float));
  add_terms(Heads<float>{own.as<float>(), a.dr.cols, a.dp.width});
  run(stream, AddToRows{.rows = rows, .x = {own.data(), DType::f32, std::ssize(rows), a.dr.cols}, .y = a.dr});
}

}  // namespace ds::kernels
