#include "engine/train/save_folder/checkpoints.h"

#include <algorithm>
#include <charconv>

#include "engine/model/model_file.h"

namespace ds {

namespace fs = std::filesystem;
namespace {

constexpr std::string_view kPrefix = "checkpoint-";
constexpr const char* kStateKey = "training_state";

using NamedMoments = std::map<std::string, Tensor>;

// By parameter name, so that the file does not depend on how the flat buffers are laid out.
NamedMoments named_moments(const Model& model, const Optimizer& optimizer) {
  NamedMoments tensors;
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

void Checkpoints::save(Stream& stream, const Model& model, const Optimizer& optimizer, const TrainState& state,
                       const CheckedFile* base) const {
  SaveOptions options{.base = base, .more_metadata = {{kStateKey, state.to_json()}}};
  for (const auto& [name, moment] : named_moments(model, optimizer))
    options.more_tensors.push_back(
        {name, {moment.shape(), [&stream, tensor = moment] { return tensor.on_host(stream); }}});
  save_model(path(state.step), model, stream, options);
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

std::optional<Checkpoints::Contents> Checkpoints::open(int64_t step, const Model& model,
                                                       const Optimizer* optimizer) const {
  std::optional<Contents> contents;
  unless_damaged(path(step), [&] {
    const CheckedFile file(path(step));
    verify_file_of(model, file);
    if (!file.metadata().contains(kStateKey)) fail("{} is a model but not a checkpoint", path(step).string());
    StoredTensors tensors = file.tensors();
    for (const auto& [name, moment] : optimizer != nullptr ? named_moments(model, *optimizer) : NamedMoments()) {
      if (!tensors.contains(name)) fail("{} has no tensor named {}", path(step).string(), name);
    }
    contents = {TrainState::from_json(file.metadata().at(kStateKey)), std::move(tensors)};
  });
  return contents;
}

std::optional<TrainState> Checkpoints::load(int64_t step, Stream& stream, Model& model, Optimizer* optimizer) const {
  const std::optional<Contents> contents = open(step, model, optimizer);
  if (!contents) return std::nullopt;
  model.parameters().overwrite(stream,
                               [&](const Parameter& parameter) { return contents->tensors.at(parameter.name()); });
  for (const auto& [name, moment] : optimizer != nullptr ? named_moments(model, *optimizer) : NamedMoments())
    moment.upload(stream, contents->tensors.at(name).fetch());
  return contents->state;
}

std::optional<TrainState> Checkpoints::peek_at_newest() const {
  for (const int64_t step : steps()) {
    try {
      return TrainState::from_json(CheckedFile(path(step)).metadata().at(kStateKey));
    } catch (const std::exception&) {
      continue;  // load() will say what is wrong with it
    }
  }
  return std::nullopt;
}

int Checkpoints::load_mean(const std::vector<int64_t>& steps, Stream& stream, Model& model) const {
  std::vector<StoredTensors> files;
  for (const int64_t step : steps) {
    if (std::optional<Contents> contents = open(step, model, nullptr)) files.push_back(std::move(contents->tensors));
  }
  if (files.empty()) return 0;
  for (const Parameter& parameter : model.parameters().all()) {
    if (parameter.frozen()) continue;
    std::vector<HostTensor> versions;
    versions.reserve(files.size());
    for (const StoredTensors& file : files) versions.push_back(file.at(parameter.name()).fetch());
    parameter.var().value().upload_in_pieces(stream, [&](int64_t first, std::span<float> mean) {
      std::vector<double> sums(mean.size());
      for (const HostTensor& version : versions) {
        version.read_floats(first, mean);
        std::transform(sums.begin(), sums.end(), mean.begin(), sums.begin(), std::plus());
      }
      std::transform(sums.begin(), sums.end(), mean.begin(),
                     [&](double sum) { return static_cast<float>(sum / static_cast<double>(files.size())); });
    });
  }
  model.parameters().weights_changed(stream);
  return static_cast<int>(files.size());
}

void Checkpoints::remove(int64_t step) const { fs::remove(path(step)); }

void Checkpoints::remove_unfinished() const {
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
    const std::string name = entry.path().filename();
    if (name.starts_with("dsengine-") && name.ends_with(".partial")) fs::remove(entry);
  }
}

}  // namespace ds
