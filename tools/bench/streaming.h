// dsengine-bench --mode stream: what a chunk of live audio costs at the start of a stream, and much later.
#pragma once

#include <functional>
#include <string>

#include "common/options.h"
#include "engine/model/model.h"

namespace ds::cli {

struct StreamingOptions {
  std::string audio;
  double chunk_seconds = 0.1, stream_seconds = 600;

  void describe(OptionList& list, const std::function<bool()>& in_use);
};

// One line of JSON.
std::string time_streaming(Stream& stream, const Model& model, int threads, const StreamingOptions& options);

}  // namespace ds::cli
