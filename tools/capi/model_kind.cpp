#include "tools/capi/model_kind.h"

#include <dsengine/dsengine.h>
#include <fmt/format.h>

#include "engine/infer/decode_options.h"
#include "engine/infer/diarize.h"
#include "engine/infer/live.h"
#include "engine/model/recognition_network.h"

namespace ds::capi {
namespace {

class RecognizerKind final : public ModelKind {
 public:
  void describe(ReadingRules& rules, OptionList& list) const override {
    rules.decoding.describe(list);
    rules.cutting.describe(list);
    rules.streaming.describe(list);
  }

  ReadingRules rules(const Model& model, const Settings& given, const Warn& warn,
                     const DecodeOptions* earlier) const override {
    if (given.contains("stream-delay") && streams_exactly(model))
      warn("--stream-delay has no effect here: this model's delay was set when it was trained");
    constexpr double kLeastSoundDelay = 2;
    if (overlay<LiveOptions>({}, given).delay < kLeastSoundDelay && !streams_exactly(model))
      warn(fmt::format("under a --stream-delay of {} s, many words are lost or misheard", kLeastSoundDelay));
    return {.decoding = decode_options(model, given, warn, earlier),
            .cutting = overlay<CutOptions>({}, given),
            .streaming = overlay<LiveOptions>({}, given)};
  }

  const data::Labels* labels(const Model& model) const override { return &model.labels(); }

  uint32_t abilities(const Model& model) const override {
    uint32_t abilities = DS_CAN_TRANSCRIBE;
    if (as_recognizer(model.network()).gives_log_probs()) abilities |= DS_HAS_LOG_PROBS;
    if (as_recognizer(model.network()).takes_prompts()) abilities |= DS_TAKES_PROMPTS;
    if (why_cannot_stream(model).empty()) abilities |= DS_CAN_STREAM;
    return abilities;
  }

  std::string why_lacking(const Model& model, uint32_t ability) const override {
    if (ability == DS_CAN_STREAM) return why_cannot_stream(model);
    return fmt::format("this {} model {}", model.architecture_name(),
                       ability == DS_CAN_DIARIZE ? "transcribes speech, and cannot tell speakers apart"
                                                 : "has no CTC output, which alignment and log-probabilities need");
  }
};

class DiarizerKind final : public ModelKind {
 public:
  void describe(ReadingRules& rules, OptionList& list) const override { rules.diarizing.describe(list); }

  ReadingRules rules(const Model& model, const Settings& given, const Warn& warn,
                     const DecodeOptions* /*earlier*/) const override {
    return {.diarizing = diarize_options(model, given, warn)};
  }

  const data::Labels* labels(const Model& /*model*/) const override { return nullptr; }

  uint32_t abilities(const Model& /*model*/) const override { return DS_CAN_DIARIZE; }

  std::string why_lacking(const Model& model, uint32_t ability) const override {
    if (ability == DS_CAN_STREAM) return why_cannot_stream(model);
    return fmt::format("this {} model tells speakers apart, and cannot transcribe", model.architecture_name());
  }
};

}  // namespace

const ModelKind& kind_of(const Model& model) {
  static const RecognizerKind kRecognizer;
  static const DiarizerKind kDiarizer;
  if (model.job() == Job::diarization) return kDiarizer;
  return kRecognizer;
}

}  // namespace ds::capi
