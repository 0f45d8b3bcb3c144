#include <fmt/format.h>

#include "engine/infer/diarize.h"
#include "engine/model/recognition_network.h"
#include "engine/runner/kernel_choice.h"
#include "kernels/base/device_name.h"
#include "models/open/open_model.h"
#include "tools/capi/handles.h"

namespace ds::capi {
namespace {

// Refuses a name that the model has no use for, and warns of a setting that others make idle.
void check_settings(const LoadedModel& loaded, const Settings& earlier, const Settings& given) {
  const Model& model = *loaded.model;
  ReadingRules rules;
  OptionList list;
  loaded.kind->describe(rules, list);
  list.apply_defaults(model.decoding());
  list.apply_defaults({{"lm-path", model.bundled_lm_path()}});
  list.apply_defaults(earlier);
  list.apply(given);
  rules.cutting.channel_choice();
  list.warn_about_unused(loaded.warn);
}

void fill_info(LoadedModel& loaded) {
  const Model& model = *loaded.model;
  const data::Labels* labels = loaded.kind->labels(model);
  for (int id = 0; labels != nullptr && id < labels->size(); ++id) {
    const data::LabelSpec& spec = labels->spec();
    loaded.labels.push_back((spec.stand_ins.contains(id) ? spec.stand_ins.at(id) : spec.symbols[id]).c_str());
  }
  loaded.info = {
      .architecture = model.architecture_name().c_str(),
      .abilities = loaded.kind->abilities(model),
      .sample_rate = model.features().options().sample_rate,
      .frame_seconds = model.frame_seconds(),
      .labels = loaded.labels.data(),
      .label_count = static_cast<int32_t>(loaded.labels.size()),
      .blank = labels != nullptr ? labels->blank() : -1,
      .gpu_kernels = loaded.kernel_choice.gpu_kernels.c_str(),
      .rnn_method = loaded.kernel_choice.rnn_method.c_str(),
      .precision =
          name_of(model.precision()).data(),  // NOLINT(bugprone-suspicious-stringview-data-usage): of a literal
      .times_words = labels != nullptr && as_recognizer(model.network()).times_words() ? 1 : 0};
}

std::unique_ptr<Model> read_model(const std::string& path, const LoadedModel& loaded, Precision precision) try {
  return open_model(path, *loaded.stream, {.warn = loaded.warn, .precision = precision});
} catch (const OutOfMemory&) {
  throw;
} catch (const Error& error) {
  throw Refusal(DS_BAD_MODEL, error.what());
}

template <class Enum, size_t kCount>
Enum choice_of(const char* field, const std::array<std::string_view, kCount>& names, const char* given) {
  const std::optional<Enum> choice = kernels::choice_named<Enum>(names, given != nullptr ? given : "auto");
  if (!choice) fail<UsageError>("{} must be one of {}, not \"{}\"", field, fmt::join(names, ", "), given);
  return *choice;
}

kernels::StreamOptions stream_options(const ds_model_options& options) {
  using namespace kernels;
  return {
      .fast_kernels = choice_of<GpuKernels>("gpu_kernels", kGpuKernelsNames, options.gpu_kernels) != GpuKernels::plain,
      .rnn_method = choice_of<RnnMethod>("rnn_method", kRnnMethodNames, options.rnn_method)};
}

std::unique_ptr<ds_model> load(const std::string& path, const ds_model_options& options) {
  const std::optional<Device> device = device_named(options.device != nullptr ? options.device : "cpu");
  if (!device) fail<UsageError>("the device must be cpu or cuda:N, not \"{}\"", options.device);
  const std::string_view wish = options.precision != nullptr ? options.precision : "fp32";
  std::optional<Precision> precision = precision_named(wish);
  if (!precision && wish != "auto")
    fail<UsageError>("the precision must be one of {}, auto, not \"{}\"", fmt::join(kPrecisionNames, ", "), wish);
  const auto loaded = std::make_shared<LoadedModel>();
  loaded->warn = [log = options.log, data = options.log_data](const std::string& message) {
    if (log != nullptr) log(data, message.c_str());
  };
  loaded->given = settings_from(options.settings, options.setting_count);
  loaded->stream = kernels::open_stream(*device, stream_options(options));
  if (!precision) precision = loaded->stream->fastest_safe_precision(/*training=*/false);
  loaded->stream->require(*precision);
  if (const std::string warning = loaded->stream->warning_about(*precision); !warning.empty()) loaded->warn(warning);
  std::unique_ptr<Model> owned = read_model(path, *loaded, *precision);
  Model& model = *owned;
  loaded->model = std::move(owned);
  if (!model.features().options().takes_audio())
    throw Refusal(DS_UNSUPPORTED, path + " was trained on ready-made features, and cannot compute them from audio");
  loaded->kind = &kind_of(model);
  check_settings(*loaded, {}, loaded->given);
  loaded->rules = loaded->kind->rules(model, loaded->given, loaded->warn, /*earlier=*/nullptr);
  SoloCommunicator alone(*loaded->stream);
  loaded->kernel_choice = settle_kernels(alone, model, Mode::inference, loaded->warn);
  fill_info(*loaded);
  warm_up(*loaded->stream, model);
  enrol_voices(*loaded->stream, model, loaded->rules.diarizing);
  return std::make_unique<ds_model>(ds_model{loaded});
}

}  // namespace

ReadingRules LoadedModel::rules_with(const Settings& more) const {
  if (more.empty()) return rules;
  check_settings(*this, given, more);
  Settings all = more;
  all.insert(given.begin(), given.end());
  ReadingRules changed = kind->rules(*model, all, warn, &rules.decoding);
  if (changed.diarizing.voices == rules.diarizing.voices) changed.diarizing.enrolled = rules.diarizing.enrolled;
  return changed;
}

void LoadedModel::require(uint32_t ability) const {
  if (!can(ability)) throw Refusal(DS_UNSUPPORTED, kind->why_lacking(*model, ability));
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
