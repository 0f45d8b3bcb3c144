// All that the rest of the project knows of an architecture's folder.
#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "engine/model/network.h"
#include "models/import/hugging_face_folder.h"
#include "models/import/nemo_archive.h"
#include "models/import/peer_checkpoint.h"

namespace ds {

struct PeerImporter {
  bool (*recognises)(const PeerCheckpoint&);
  ForeignModel (*read)(PeerCheckpoint);
};

struct HuggingFaceType {
  std::vector<std::string_view> model_types;
  ForeignModel (*read)(const HuggingFaceFolder& folder);
  // For an export. The tensors are written under the model's own names.
  HuggingFaceFiles (*side_files)(const Model& model);
};

struct NemoImporter {
  bool (*recognises)(const NemoArchive&);
  ForeignModel (*read)(NemoArchive);
};

struct Family {
  std::unique_ptr<Architecture> (*make)();
  std::optional<PeerImporter> peer;
  std::optional<HuggingFaceType> hugging_face;
  std::optional<NemoImporter> nemo;
};

template <class T>
std::unique_ptr<Architecture> make_default() {
  return std::make_unique<T>();
}

// Each is defined in its folder's family.cpp.
namespace families {
#define DS_FAMILY(folder) Family folder();
#include "models/families.inc"
#undef DS_FAMILY
}  // namespace families

}  // namespace ds
