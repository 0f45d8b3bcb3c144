#include "models/open/peers.h"

#include "common/strings.h"
#include "engine/io/file_kind.h"
#include "engine/io/safetensors.h"
#include "models/family.h"
#include "models/import/pytorch/torch_file.h"
#include "models/registry.h"

namespace ds {
namespace {

Pickled state_dict_in(const Pickled& root) {
  for (const char* key : {"state_dict", "model_state_dict", "model"}) {
    if (root[key]) return root[key];
  }
  return root;
}

[[noreturn]] void refuse_stranger(const PeerCheckpoint& checkpoint) {
  if (const Pickled saved = state_dict_in(checkpoint.root); saved["_modules"]) {
    fail(
        "it is a whole pickled module, which only its own code can rebuild. In Python, save module.state_dict() "
        "instead");
  }
  if (checkpoint.has_prefix("predictor.embed.") || checkpoint.root["word2idx"])
    fail("it is a neural language model, not a recogniser or a diarizer");
  if (checkpoint.has_prefix("encoder.encoders."))
    fail("it is a Transformer or Conformer of ESPnet; only ESPnet's recurrent models can be imported");
  if (checkpoint.tensors.empty()) fail("it is not a dsengine model, and holds no state_dict");
  fail(
      "it is not a dsengine model, nor one of deepspeech.pytorch, end2end-asr-pytorch, ESPnet or EEND_PyTorch. It has "
      "{}, of which the first is {:.100}",
      counted(std::ssize(checkpoint.tensors), "tensor"), checkpoint.tensors.begin()->first);
}

ForeignModel import_recognised(PeerCheckpoint checkpoint) {
  rename_prefix(checkpoint.tensors, "module.", "");
  drop_suffix(checkpoint.tensors, ".num_batches_tracked");
  for (const Family& family : all_families()) {
    if (family.peer && family.peer->recognises(checkpoint)) return family.peer->read(std::move(checkpoint));
  }
  refuse_stranger(checkpoint);
}

}  // namespace

ForeignModel import_peer(const std::filesystem::path& path, const Settings& given) {
  const File file = File::open(path);
  const FileKind kind = file_kind(file);
  if (kind == FileKind::other)
    fail("{} is not a safetensors file or a PyTorch checkpoint: {}", path.string(), describe_file(file));

  PeerCheckpoint checkpoint{.path = path, .given = given};
  std::optional<TorchFile> saved;
  if (kind == FileKind::safetensors) {
    checkpoint.tensors = safetensors_tensors(SafetensorsFile(path));
  } else {
    checkpoint.root = saved.emplace(path).root();
    checkpoint.tensors = saved->tensors(state_dict_in(checkpoint.root));
  }
  try {
    return import_recognised(std::move(checkpoint));
  } catch (const Error& error) {
    fail("{}: {:.1000}", path.string(), error.what());
  }
}

}  // namespace ds
