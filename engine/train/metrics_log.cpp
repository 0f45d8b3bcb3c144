#include "engine/train/metrics_log.h"

#include <cmath>
#include <nlohmann/json.hpp>

namespace ds {

using Json = nlohmann::ordered_json;

// JSON has no NaN or infinity; the library writes them as null.
void MetricsLog::add_step(const StepReport& report) {
  Json line = {{"step", report.step},
               {"epoch", report.epoch},
               {"loss", report.result.loss},
               {"grad_norm", report.result.gradient_norm},
               {"lr", report.lr},
               {"utterances", report.utterances},
               {"audio_s", report.audio_seconds}};
  if (!report.result.applied) line["skipped"] = true;
  file_.write(line.dump() + '\n');
}

void MetricsLog::add_validation(int64_t step, int64_t epoch, const Evaluation& validation) {
  const Json line = {{"step", step},
                     {"epoch", epoch},
                     {"val_loss", validation.mean_loss().value_or(NAN)},
                     {"val_wer", validation.errors.words.percent()},
                     {"val_cer", validation.errors.characters.percent()},
                     {"val_blank_percent", validation.blank_percent()},
                     {"val_utterances", validation.utterances.size()}};
  file_.write(line.dump() + '\n');
}

}  // namespace ds
