#pragma once

#include <memory>

#include "models/eend/architecture.h"

namespace ds {

// Gives each frame an embedding: [frames, inputs] -> [frames, width()].
class FrameEncoder {
 public:
  virtual ~FrameEncoder() = default;

  virtual int32_t width() const = 0;
  virtual Var operator()(Context& ctx, const Var& features) const = 0;
};

std::unique_ptr<FrameEncoder> make_frame_encoder(const Scope& scope, const Eend& options, int32_t inputs);

}  // namespace ds
