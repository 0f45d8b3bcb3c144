#pragma once

#include <cstdint>
#include <string>

#include "engine/decode/options/decode_options.h"
#include "engine/infer/options/cut_options.h"
#include "engine/infer/options/diarize_options.h"
#include "engine/infer/options/live_options.h"
#include "engine/model/model.h"

namespace ds::capi {

// How a model's output is read. A recogniser uses the first three, and a diarizer the last.
struct ReadingRules {
  DecodeOptions decoding;
  CutOptions cutting;
  LiveOptions streaming;
  DiarizeOptions diarizing;
};

// All in which the library treats recognisers and diarizers differently.
class ModelKind {
 public:
  virtual ~ModelKind() = default;

  // Binds the settings that it takes.
  virtual void describe(ReadingRules& rules, OptionList& list) const = 0;
  // `earlier` may be null: see decode_options().
  virtual ReadingRules rules(const Model& model, const Settings& given, const Warn& warn,
                             const DecodeOptions* earlier) const = 0;
  // Null if its kind has none. Throws for a model that should have them.
  virtual const data::Labels* labels(const Model& model) const = 0;
  // DS_CAN_TRANSCRIBE and the like.
  virtual uint32_t abilities(const Model& model) const = 0;
  virtual std::string why_lacking(const Model& model, uint32_t ability) const = 0;
};

const ModelKind& kind_of(const Model& model);

}  // namespace ds::capi
