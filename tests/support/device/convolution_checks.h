// What the tests of the convolutions share.
#pragma once

#include <algorithm>
#include <limits>

#include "tests/support/device/op_harness.h"

namespace ds::test {

// The same case on small integers, so that no result may differ at all.
inline OpCase made_exact(OpCase c, Storage x_storage = Storage::narrow) {
  c.x.frames = small_integers(RandomKey(3), c.x.frames.shape);
  for (Operand& parameter : c.parameters)
    parameter.array = small_integers(RandomKey(3) / parameter.name, parameter.array.shape);
  c.exact = true;
  c.x_storage = x_storage;
  return c;
}

// Every other sequence is NaN, and then the rest are. The others' outputs must keep their bits.
inline void expect_nan_stays_in_its_sequence(Stream& stream, const OpCases& cases) {
  for (OpCase c : cases) {
    SCOPED_TRACE(c.description());
    c.precision = stream.device().is_cuda() ? Precision::fp16 : Precision::fp32;
    const InferenceRunner infer(stream, c, false);
    const std::vector<Floats> clean = infer(c.x);
    const Layout layout(c.x.lengths);
    for (int32_t parity = 0; parity < std::min(2, layout.count() - 1); ++parity) {
      Sequences x = c.x;
      const int64_t width = x.frames.shape.back();
      for (int32_t s = parity; s < layout.count(); s += 2) {
        std::fill_n(x.frames.values.begin() + layout.offset(s) * width, layout.length(s) * width,
                    std::numeric_limits<float>::quiet_NaN());
      }
      const std::vector<Floats> found = infer(x);
      for (int32_t s = 1 - parity; s < layout.count(); s += 2) EXPECT_TRUE(same_bits(found[s], clean[s])) << s;
    }
  }
}

// expect_matches_definition() with a GPU's plain kernels.
inline void expect_plain_kernels_match(Device device, const OpCases& cases) {
  const auto plain = kernels::open_stream(device, {.reuse_memory = false, .fast_kernels = false});
  expect_matches_definition(*plain, cases);
}

}  // namespace ds::test
