#include "engine/train/save_folder/checkpoints.h"

#include <algorithm>
#include <charconv>

#include "engine/model/model_file.h"

namespace ds {

namespace fs = std::filesystem;
namespace {

constexpr std::string_view kPrefix = "checkpoint-";
constexpr const char* kStateKey = "training_state";

// By parameter name, so that the file does not depend on how the flat buffers are laid out.
std::map<std::string, Tensor> named_moments(const Model& model, const Optimizer& optimizer) {
  std::map<std::string, Tensor> tensors;
  for (const Parameter& parameter : model.parameters().all()) {
    if (!parameter.is_trained()) continue;
    for (size_t i = 0; i < optimizer.moments().size(); ++i) {
      tensors[fmt::format("{}moment{}.{}", kOptimizerPrefix, i + 1, parameter.name())] =
          parameter.part_of(optimizer.moments()[i]);
    }
  }
  return tensors;
}

}  // namespace

fs::path Checkpoints::path(int64_t step) const { return folder_ / fmt::format("{}{:08}.safetensors", kPrefix, step); }

std::vector<int64_t> Checkpoints::steps() const {
  std::vector<int64_t> found;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
    const std::string name = entry.path().filename();
    int64_t step = 0;
    if (name.starts_with(kPrefix)) std::from_chars(name.data() + kPrefix.size(), name.data() + name.size(), step);
    if (step > 0 && path(step).filename() == name) found.push_back(step);
  }
  std::sort(found.rbegin(), found.rend());
  return found;
}

void Checkpoints::save(Stream& stream, const Model& model, const Optimizer& optimizer, const TrainState& state) const {
  save_model(path(state.step), model, stream,
             {.metadata = {{kStateKey, state.to_json()}}, .tensors = named_moments(model, optimizer)});
}

bool Checkpoints::unless_damaged(const fs::path& file, const std::function<void()>& read) const {
  File::open(file);  // one that cannot even be opened is a fault of the system, and is not passed over
  try {
    read();
    return true;
  } catch (const LaterFormat&) {
    throw;
  } catch (const OutOfMemory&) {
    throw;
  } catch (const Error& error) {
    const fs::path aside = file.string() + ".damaged";
    fs::rename(file, aside);
    warn_(fmt::format("passing over a damaged file, now named {}: {}", aside.filename().string(), error.what()));
    return false;
  }
}

std::optional<TrainState> Checkpoints::load(int64_t step, Stream& stream, Model& model, Optimizer* optimizer) const {
  std::optional<TrainState> state;
  unless_damaged(path(step), [&] {
    const SafetensorsFile file(path(step));
    load_weights(file, model, stream,
                 optimizer != nullptr ? named_moments(model, *optimizer) : std::map<std::string, Tensor>());
    if (!file.metadata().contains(kStateKey)) fail("{} is a model but not a checkpoint", path(step).string());
    state = TrainState::from_json(file.metadata().at(kStateKey));
  });
  return state;
}

int Checkpoints::load_mean(const std::vector<int64_t>& steps, Stream& stream, Model& model) const {
  std::map<std::string, std::vector<double>> sums;
  int count = 0;
  for (const int64_t step : steps) {
    if (!load(step, stream, model, nullptr)) continue;
    ++count;
    for (const Parameter& parameter : model.parameters().all()) {
      const std::vector<float> values = parameter.var().value().to_host(stream);
      std::vector<double>& sum = sums[parameter.name()];
      sum.resize(values.size());
      std::transform(sum.begin(), sum.end(), values.begin(), sum.begin(), std::plus());
    }
  }
  if (count == 0) return 0;
  model.parameters().load(stream, [&](const Parameter& parameter) {
    std::vector<float> mean;
    for (const double sum : sums.at(parameter.name())) mean.push_back(static_cast<float>(sum / count));
    return mean;
  });
  return count;
}

void Checkpoints::remove(int64_t step) const { fs::remove(path(step)); }

void Checkpoints::remove_unfinished() const {
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
    const std::string name = entry.path().filename();
    if (name.starts_with("dsengine-") && name.ends_with(".partial")) fs::remove(entry);
  }
}

}  // namespace ds
