#include "engine/train/save_folder/checkpoints.h"

#include <algorithm>
#include <charconv>

#include "engine/model/model_file.h"

namespace ds {

namespace fs = std::filesystem;
namespace {

constexpr std::string_view kPrefix = "checkpoint-";
constexpr const char* kStateKey = "training_state";

// By parameter name, so that the file depends neither on how the flat buffers are laid out nor on who holds them.
std::string moment_name(size_t moment, const Parameter& parameter) {
  return fmt::format("{}moment{}.{}", kOptimizerPrefix, moment + 1, parameter.name());
}

std::map<std::string, std::pair<size_t, const Parameter*>> moments_by_name(const Model& model, size_t moments) {
  std::map<std::string, std::pair<size_t, const Parameter*>> named;
  for (const Parameter& parameter : model.parameters().all()) {
    if (!parameter.is_trained()) continue;
    for (size_t moment = 0; moment < moments; ++moment) named[moment_name(moment, parameter)] = {moment, &parameter};
  }
  return named;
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

void Checkpoints::save(Stream& stream, const Model& model, const StoredMoments& moments, const TrainState& state,
                       const CheckedFile* base) const {
  SaveOptions options{.base = base, .more_metadata = {{kStateKey, state.to_json()}}};
  for (const auto& [name, which] : moments_by_name(model, moments.count))
    options.more_tensors.push_back({name, moments.of(which.first, *which.second)});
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

std::optional<Checkpoints::Contents> Checkpoints::open(int64_t step, const Model& model, size_t moments) const {
  std::optional<Contents> contents;
  unless_damaged(path(step), [&] {
    const CheckedFile file(path(step));
    verify_file_of(model, file);
    if (!file.metadata().contains(kStateKey)) fail("{} is a model but not a checkpoint", path(step).string());
    StoredTensors tensors = file.tensors();
    for (const auto& [name, which] : moments_by_name(model, moments)) {
      if (!tensors.contains(name)) fail("{} has no tensor named {}", path(step).string(), name);
    }
    contents = {TrainState::from_json(file.metadata().at(kStateKey)), std::move(tensors)};
  });
  return contents;
}

std::optional<TrainingProgress> Checkpoints::load(int64_t step, Stream& stream, Model& model, size_t moments) const {
  const std::optional<Contents> contents = open(step, model, moments);
  if (!contents) return std::nullopt;
  model.parameters().overwrite(stream,
                               [&](const Parameter& parameter) { return contents->tensors.at(parameter.name()); });
  const auto moment_of = [tensors = contents->tensors](size_t moment, const Parameter& parameter) {
    return tensors.at(moment_name(moment, parameter));
  };
  return TrainingProgress{contents->state, {moments, moment_of}};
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
    if (std::optional<Contents> contents = open(step, model, 0)) files.push_back(std::move(contents->tensors));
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
