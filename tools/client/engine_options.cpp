#include "tools/client/engine_options.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <set>

#include "common/outputs.h"
#include "common/strings.h"
#include "tools/cli/console.h"
#include "tools/cli/devices.h"
#include "tools/cli/download.h"
#include "tools/cli/host.h"

namespace ds::cli {
namespace {

template <class Options>
Settings those_of(const Settings& given) {
  const Settings known = settings_of(Options());
  Settings own = given;
  std::erase_if(own, [&](const auto& setting) { return !known.contains(setting.first); });
  return own;
}

std::vector<Device> every_gpu(std::string& why_none) {
  std::vector<Device> gpus;
  for (const int32_t count = ds_gpu_count(); std::ssize(gpus) < count;)
    gpus.push_back(Device::cuda(static_cast<int>(gpus.size())));
  why_none = ds_last_error();
  return gpus;
}

// Every device's model would say the same.
void warn_once(const char* message) {
  static std::mutex mutex;
  static std::set<std::string> said;
  if (const std::lock_guard lock(mutex); said.insert(message).second) warn(message);
}

dsengine::Model load_model_as(const std::string& path, const dsengine::ModelOptions& options) try {
  return dsengine::Model(path, options);
} catch (const dsengine::Error& error) {
  if (error.status() == DS_INVALID_ARGUMENT) throw UsageError(error.what());
  throw;
}

// If the fast kernels fail their check on one device, all take the plain ones.
std::vector<dsengine::Model> load_on_each(const std::vector<Device>& devices, const EngineOptions& engine,
                                          const std::string& path, const Settings& settings) {
  GpuOptions gpu = engine.gpu;
  kernels::KernelChoice choice;
  std::vector<dsengine::Model> models;
  while (models.size() < devices.size()) {
    const Device device = devices[models.size()];
    // Beside a GPU the options do have an effect, so a CPU must not say that they have none.
    const bool beside_gpu = !device.is_cuda() && std::ranges::any_of(devices, &Device::is_cuda);
    const GpuOptions own = beside_gpu ? GpuOptions() : gpu;
    models.push_back(load_model_as(path, {.device = device.name(),
                                          .settings = settings,
                                          .log = warn_once,
                                          .precision = engine.precision.name(),
                                          .gpu_kernels = std::string(name_of(own.gpu_kernels)),
                                          .rnn_method = std::string(name_of(own.rnn_method))}));
    if (device.is_cuda()) choice = {models.back().info().gpu_kernels, models.back().info().rnn_method};
    if (!choice.is_plain() || gpu.gpu_kernels == kernels::GpuKernels::plain) continue;
    gpu.gpu_kernels = kernels::GpuKernels::plain;
    if (models.size() > 1) models.clear();
  }
  if (choice.on_gpu()) note(choice.text());
  return models;
}

void start_library_profile(const std::string& trace) try {
  dsengine::start_profile(trace);
} catch (const dsengine::Error& error) {
  if (error.status() == DS_INVALID_ARGUMENT) throw UsageError(error.what());
  throw;
}

}  // namespace

void EngineOptions::describe(OptionList& list) {
  list.group("Model");
  list.add("model-path", model_path, "A model file, another system's checkpoint, or hf:OWNER/NAME (required)");
  list.add("diarizer-path", diarizer_path, "A diarization model, which gives the words their speakers");
  list.group("Decoding; what is not given here is as the model file has it");
  decoding_.describe(list);
  list.group("Long recordings and channels");
  cutting_.describe(list);
  list.group("Speakers; what is not given here is as the diarizer's file has it");
  diarizing_.describe(list);
  list.group("Hardware");
  list.add("devices", devices, "Such as cpu or cuda:0,cuda:2; auto is every GPU, else the CPU");
  list.add("threads", threads, "CPU threads, divided among CPU devices; 0 takes all cores. Results do not depend on it")
      .within(0, 1024);
  precision.describe(list);
  gpu.describe(list);
  list.add("memory-limit", memory_limit_mib, "MiB of working tensors on each device; 0 is its share of what there is")
      .within(0, 1e9);
}

std::vector<Replica> EngineOptions::load(const OptionList& list, size_t most) const {
  const Settings given = list.given_settings(), for_diarizer = those_of<DiarizeOptions>(given);
  Settings for_model = those_of<DecodeOptions>(given);
  for_model.merge(those_of<CutOptions>(given));
  for_model.merge(those_of<LiveOptions>(given));
  for (const auto& setting : diarizer_path.empty() ? for_diarizer : Settings())
    warn(fmt::format("--{} has no effect here: it applies only with --diarizer-path", setting.first));

  DeviceChoice choice = choose_devices(devices, every_gpu);
  while (choice.devices.size() > std::max<size_t>(most, 1)) choice.devices.pop_back();
  const int threads_each = threads_for_each(choice.devices, threads > 0 ? threads : available_cores());
  const bool several = choice.devices.size() > 1;
  std::vector<std::string> names;
  names.reserve(choice.devices.size());
  for (const Device device : choice.devices) names.push_back(device.name());
  note(fmt::format(
      "device{}: {}, {}{}{}{}", several ? "s" : "", fmt::join(names, ", "), counted(threads_each, "thread"),
      several ? " each" : "",
      precision.named().value_or(Precision::fp32) == Precision::fp32 ? "" : precision_remark(precision.name()),
      choice.remark));

  const std::string local_path = fetch_model(model_path), local_diarizer = fetch_model(diarizer_path);
  // The library opens these, and shares no state with the program.
  outputs::note_input(decoding_.lm_path);
  outputs::note_input(decoding_.boost_file);
  outputs::check_all();
  const std::vector<dsengine::Model> models = load_on_each(choice.devices, *this, local_path, for_model);
  const std::vector<dsengine::Model> diarizers =
      load_on_each(diarizer_path.empty() ? std::vector<Device>() : choice.devices, *this, local_diarizer, for_diarizer);
  std::vector<Replica> replicas;
  for (size_t i = 0; i < models.size(); ++i) {
    const Device device = choice.devices[i];
    if (!precision.named()) note(fmt::format("precision on {}: {}", device.name(), models[i].info().precision));
    Replica replica{device.name(), models[i], {.threads = threads_each}};
    // Linux grants more memory than it has and then kills the process, so the CPU always has a limit.
    const int64_t share = device.is_cuda() ? 0 : available_memory_mib() / std::ssize(choice.devices);
    replica.session.memory_limit_mib = memory_limit_mib > 0 ? memory_limit_mib : share;
    if (!diarizer_path.empty()) {
      replica.session.diarizer = diarizers[i];
      if (!replica.session.diarizer->can(DS_CAN_DIARIZE))
        fail("--diarizer-path {} transcribes speech, and cannot tell speakers apart", diarizer_path);
    }
    replicas.push_back(std::move(replica));
  }
  return replicas;
}

Profiler library_profiler() { return {start_library_profile, dsengine::finish_profile}; }

}  // namespace ds::cli
