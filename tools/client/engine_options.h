// What programs that work through libdsengine.so share: their options for it, and a model on each device.
#pragma once

#include <dsengine/dsengine.hpp>
#include <optional>
#include <string>
#include <vector>

#include "common/options.h"
#include "engine/decode/options/decode_options.h"
#include "engine/infer/options/cut_options.h"
#include "engine/infer/options/diarize_options.h"
#include "engine/infer/options/live_options.h"
#include "tools/cli/gpu_options.h"
#include "tools/cli/precision_option.h"
#include "tools/cli/program.h"

namespace ds::cli {

// The models on one device.
struct Replica {
  std::string device;
  dsengine::Model model;
  dsengine::SessionOptions session;  // with the device's share of the threads, and the diarizer if there is one
};

class EngineOptions {
 public:
  std::string model_path, diarizer_path;
  std::string devices = "auto";
  int threads = 0;
  PrecisionOption precision;
  int64_t memory_limit_mib = 0;
  GpuOptions gpu;

  void describe(OptionList& list);
  // Loads the models on up to `most` devices, with the settings that `list` was given, and says on standard error which
  // devices those are. Each warning of the library goes there once. A wrong setting is a UsageError.
  std::vector<Replica> load(const OptionList& list, size_t most = SIZE_MAX) const;
  ChannelChoice channel_choice() const { return cutting_.channel_choice(); }

 private:
  // Only to take and show these. The library gets what was given, as text.
  DecodeOptions decoding_;
  CutOptions cutting_;
  DiarizeOptions diarizing_;
};

// Times the work of libdsengine.so.
Profiler library_profiler();

}  // namespace ds::cli
