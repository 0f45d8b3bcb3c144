#include "models/import/peer_checkpoint.h"

#include <algorithm>

#include "engine/io/file_kind.h"
#include "engine/io/safetensors.h"
#include "models/import/pytorch/torch_file.h"

namespace ds {

namespace fs = std::filesystem;

bool PeerCheckpoint::has_prefix(const std::string& prefix) const {
  const auto next = tensors.lower_bound(prefix);
  return next != tensors.end() && next->first.starts_with(prefix);
}

std::string PeerCheckpoint::extent(const std::string& tensor, size_t dimension) const {
  return std::to_string(extent_of(tensors, tensor, dimension));
}

int PeerCheckpoint::count_layers(const std::string& before, const std::string& after) const {
  int count = 0;
  while (has_tensor(fmt::format("{}{}{}", before, count, after))) ++count;
  return count;
}

std::optional<fs::path> PeerCheckpoint::beside(std::initializer_list<const char*> names) const {
  for (const char* name : names) {
    if (std::error_code unreachable; fs::is_regular_file(path.parent_path() / name, unreachable))
      return path.parent_path() / name;
  }
  return std::nullopt;
}

std::optional<fs::path> PeerCheckpoint::side_file(const std::string& option,
                                                  std::initializer_list<const char*> names) const {
  return given.contains(option) ? std::optional<fs::path>(given.at(option)) : beside(names);
}

std::vector<fs::path> PeerCheckpoint::recipe_folders() const {
  std::vector<fs::path> folders = {fs::absolute(path).lexically_normal().parent_path()};
  while (folders.size() < 4 && folders.back().has_relative_path()) folders.push_back(folders.back().parent_path());
  return folders;
}

std::optional<fs::path> PeerCheckpoint::in_recipe(const fs::path& relative) const {
  for (const fs::path& folder : recipe_folders()) {
    if (std::error_code unreachable; fs::is_regular_file(folder / relative, unreachable)) return folder / relative;
  }
  return std::nullopt;
}

Pickled state_dict_in(const Pickled& root) {
  for (const char* key : {"state_dict", "model_state_dict", "model"}) {
    if (root[key]) return root[key];
  }
  return root;
}

PeerCheckpoint read_peer_checkpoint(const fs::path& path, const Settings& given) {
  const File file = File::open(path);
  const FileKind kind = file_kind(file);
  if (kind == FileKind::other)
    fail("{} is not a safetensors file or a PyTorch checkpoint: {}", path.string(), describe_file(file));

  PeerCheckpoint checkpoint{.path = path, .given = given};
  if (kind == FileKind::safetensors) {
    checkpoint.tensors = safetensors_tensors(SafetensorsFile(path));
  } else {
    checkpoint.saved = std::make_shared<const TorchFile>(path);
    checkpoint.root = checkpoint.saved->root();
    checkpoint.tensors = checkpoint.saved->tensors(state_dict_in(checkpoint.root));
  }
  try {
    rename_prefix(checkpoint.tensors, "module.", "");
    drop_suffix(checkpoint.tensors, ".num_batches_tracked");
  } catch (const Error& error) {
    fail("{}: {:.1000}", path.string(), error.what());
  }
  return checkpoint;
}

std::string dashed(std::string_view name) {
  std::string text(name);
  std::replace(text.begin(), text.end(), '_', '-');
  return text;
}

// A pickle can refer to one long string many times, so nothing long is copied.
Settings scalars_of(const Pickled& holder) {
  constexpr size_t kMostSettings = 10'000, kLongestSetting = 1024;
  Settings scalars;
  for (const Pickled& part : {holder.state(), holder}) {
    const auto entries = part.entries();
    if (entries.size() > kMostSettings) fail("it is over the limit of {} settings", kMostSettings);
    for (const auto& [key, value] : entries) {
      if (std::max(key.text().size(), value.text().size()) > kLongestSetting) continue;
      if (const std::optional<std::string> text = value.setting()) scalars[dashed(key.text())] = *text;
    }
  }
  return scalars;
}

void copy_settings(const Settings& from, std::initializer_list<const char*> names, Settings& to) {
  for (const char* name : names) {
    if (const auto found = from.find(dashed(name)); found != from.end()) to[name] = found->second;
  }
}

std::string setting_or(const Settings& settings, const std::string& name, const std::string& fallback) {
  const auto found = settings.find(name);
  return found == settings.end() ? fallback : found->second;
}

std::vector<std::string> label_texts(const std::vector<Pickled>& values) {
  constexpr size_t kMostLabels = 500'000, kLongestLabel = 256;
  if (values.size() > kMostLabels) fail("it is over the limit of {} labels", kMostLabels);
  std::vector<std::string> texts;
  for (const Pickled& value : values) {
    if (value.kind() != PickledKind::text || value.text().size() > kLongestLabel)
      fail("label {} is not a text of up to {} bytes", texts.size(), kLongestLabel);
    texts.emplace_back(value.text());
  }
  return texts;
}

void read_labels_beside(const PeerCheckpoint& checkpoint, LabelScheme scheme, ForeignModel& model) {
  const std::optional<fs::path> path = checkpoint.side_file("labels-path", {"labels.json"});
  if (!path) fail("it has no labels; put labels.json beside it, or give dsengine-convert --labels-path");
  model.labels = data::Labels::read(*path, scheme).spec();
  model.side_files.push_back(path->string());
}

void copy_spectrogram(const Settings& recorded, ForeignModel& model) {
  for (const char* name : {"sample-rate", "window-size", "window-stride", "window"}) {
    copy_settings(recorded, {name}, model.features);
    if (!recorded.contains(name)) model.assumed[name] = "the file has no audio settings, and these are the usual ones";
  }
}

}  // namespace ds
