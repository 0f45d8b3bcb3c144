// What the importers of single PyTorch files share.
#pragma once

#include <filesystem>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "models/import/foreign_model.h"
#include "models/import/pytorch/pickle.h"

namespace ds {

class TorchFile;

struct PeerCheckpoint {
  std::filesystem::path path;
  std::shared_ptr<const TorchFile> saved;  // which `root` refers to
  Pickled root;                            // absent for a safetensors file
  StoredTensors tensors;                   // without DataParallel's prefix and BatchNorm's counters
  Settings given;

  bool has_tensor(const std::string& name) const { return tensors.contains(name); }
  bool has_prefix(const std::string& prefix) const;
  std::string extent(const std::string& tensor, size_t dimension) const;
  // How many of `before`0`after`, `before`1`after`... it has.
  int count_layers(const std::string& before, const std::string& after) const;

  // The first of these files that is beside it.
  std::optional<std::filesystem::path> beside(std::initializer_list<const char*> names) const;
  // The file that the user gave as --`option`, or else beside().
  std::optional<std::filesystem::path> side_file(const std::string& option,
                                                 std::initializer_list<const char*> names) const;
  // Its folder and the three above, nearest first. A recipe's conf/ and data/ are in one of them.
  std::vector<std::filesystem::path> recipe_folders() const;
  // The first of those folders' `relative` that is a file.
  std::optional<std::filesystem::path> in_recipe(const std::filesystem::path& relative) const;
};

// Throws, naming the file, unless it is PyTorch's or safetensors.
PeerCheckpoint read_peer_checkpoint(const std::filesystem::path& path, const Settings& given);
// The part of a saved object that holds the weights.
Pickled state_dict_in(const Pickled& root);

// A peer's option as we spell ours: with dashes.
std::string dashed(std::string_view name);
// The booleans, numbers and short strings among the entries or attributes, by their dashed() names.
Settings scalars_of(const Pickled& holder);
// Those of `names` that `from` has.
void copy_settings(const Settings& from, std::initializer_list<const char*> names, Settings& to);
std::string setting_or(const Settings& settings, const std::string& name, const std::string& fallback);

// Strings that are to be labels. Throws for anything else.
std::vector<std::string> label_texts(const std::vector<Pickled>& values);
// For a file of weights alone: the labels in --labels-path or in a labels.json beside it.
void read_labels_beside(const PeerCheckpoint& checkpoint, LabelScheme scheme, ForeignModel& model);
// The spectrogram of deepspeech.pytorch and its forks. What `recorded` lacks is assumed.
void copy_spectrogram(const Settings& recorded, ForeignModel& model);

}  // namespace ds
