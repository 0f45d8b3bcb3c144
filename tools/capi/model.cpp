#include <fmt/format.h>

#include "engine/infer/decode_options.h"
#include "engine/infer/diarize.h"
#include "engine/infer/live.h"
#include "kernels/base/device_name.h"
#include "models/open/open_model.h"
#include "tools/capi/handles.h"

namespace ds::capi {
namespace {

// Refuses a name that the model has no use for, and warns of a setting that others make idle.
void check_settings(const Model& model, const Settings& earlier, const Settings& given, const Warn& warn) {
  ReadingRules rules;
  OptionList list;
  if (model.job() == Job::diarization) {
    rules.diarizing.describe(list);
  } else {
    rules.decoding.describe(list);
    rules.cutting.describe(list);
  }
  list.apply_defaults(model.decoding());
  list.apply_defaults({{"lm-path", model.bundled_lm_path()}});
  list.apply_defaults(earlier);
  list.apply(given);
  rules.cutting.channel_choice();
  list.warn_about_unused(warn);
  if (model.job() == Job::recognition && !model.network().has_decoder()) warn_about_lone_ctc(given, warn);
}

ReadingRules rules_of(const Model& model, const Settings& given, const Warn& warn,
                      const DecodeOptions* earlier = nullptr) {
  if (model.job() == Job::diarization) return {.diarizing = diarize_options(model, given, warn)};
  return {.decoding = decode_options(model, given, warn, earlier), .cutting = overlay<CutOptions>({}, given)};
}

uint32_t abilities_of(const Model& model) {
  if (model.job() == Job::diarization) return DS_CAN_DIARIZE;
  uint32_t abilities = DS_CAN_TRANSCRIBE;
  if (model.network().has_ctc()) abilities |= DS_HAS_LOG_PROBS;
  if (why_cannot_stream(model).empty()) abilities |= DS_CAN_STREAM;
  return abilities;
}

void fill_info(LoadedModel& loaded) {
  const Model& model = *loaded.model;
  const bool has_labels = model.job() == Job::recognition;
  for (int id = 0; has_labels && id < model.labels().size(); ++id) {
    const data::LabelSpec& spec = model.labels().spec();
    loaded.labels.push_back((spec.stand_ins.contains(id) ? spec.stand_ins.at(id) : spec.symbols[id]).c_str());
  }
  loaded.info = {.architecture = model.architecture_name().c_str(),
                 .abilities = abilities_of(model),
                 .sample_rate = model.features().options().sample_rate,
                 .frame_seconds = model.frame_seconds(),
                 .labels = loaded.labels.data(),
                 .label_count = static_cast<int32_t>(loaded.labels.size()),
                 .blank = has_labels ? model.labels().blank() : -1};
}

std::unique_ptr<Model> read_model(const std::string& path, const LoadedModel& loaded) try {
  return open_model(path, *loaded.stream, {.warn = loaded.warn});
} catch (const OutOfMemory&) {
  throw;
} catch (const Error& error) {
  throw Refusal(DS_BAD_MODEL, error.what());
}

std::unique_ptr<ds_model> load(const std::string& path, const ds_model_options& options) {
  const std::optional<Device> device = device_named(options.device != nullptr ? options.device : "cpu");
  if (!device) fail<UsageError>("the device must be cpu or cuda:N, not \"{}\"", options.device);
  const std::optional<Precision> precision = precision_named(options.precision != nullptr ? options.precision : "fp32");
  if (!precision)
    fail<UsageError>("the precision must be one of {}, not \"{}\"", fmt::join(kPrecisionNames, ", "),
                     options.precision);
  const auto loaded = std::make_shared<LoadedModel>();
  loaded->warn = [log = options.log, data = options.log_data](const std::string& message) {
    if (log != nullptr) log(data, message.c_str());
  };
  loaded->given = settings_from(options.settings, options.setting_count);
  loaded->stream = kernels::open_stream(*device, {.precision = *precision});
  if (const std::string warning = loaded->stream->precision_warning(); !warning.empty()) loaded->warn(warning);
  loaded->model = read_model(path, *loaded);
  const Model& model = *loaded->model;
  if (!model.features().options().takes_audio())
    throw Refusal(DS_UNSUPPORTED, path + " was trained on ready-made features, and cannot compute them from audio");
  check_settings(model, {}, loaded->given, loaded->warn);
  loaded->rules = rules_of(model, loaded->given, loaded->warn);
  fill_info(*loaded);
  warm_up(*loaded->stream, model);
  return std::make_unique<ds_model>(ds_model{loaded});
}

}  // namespace

ReadingRules LoadedModel::rules_with(const Settings& more) const {
  if (more.empty()) return rules;
  check_settings(*model, given, more, warn);
  Settings all = more;
  all.insert(given.begin(), given.end());
  return rules_of(*model, all, warn, &rules.decoding);
}

void LoadedModel::require(uint32_t ability) const {
  if ((info.abilities & ability) != 0) return;
  if (ability == DS_CAN_STREAM) throw Refusal(DS_UNSUPPORTED, why_cannot_stream(*model));
  const char* why = ability == DS_CAN_DIARIZE ? "transcribes speech, and cannot tell speakers apart"
                    : model->job() == Job::diarization
                        ? "tells speakers apart, and cannot transcribe"
                        : "has no CTC output, which alignment and log-probabilities need";
  throw Refusal(DS_UNSUPPORTED, fmt::format("this {} model {}", info.architecture, why));
}

}  // namespace ds::capi

ds_status ds_model_load(const char* path, const ds_model_options* options, ds_model** model) {
  using namespace ds::capi;
  return create(model, [&] { return load(required(path, "path"), options_of(options)); });
}

const ds_model_info* ds_model_get_info(const ds_model* model) {
  return model != nullptr ? &model->loaded->info : nullptr;
}

void ds_model_free(ds_model* model) { delete model; }
