#include "models/open/peers.h"

#include "common/strings.h"
#include "models/family.h"
#include "models/registry.h"

namespace ds {
namespace {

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
  for (const Family& family : all_families()) {
    if (family.peer && family.peer->recognises(checkpoint)) return family.peer->read(std::move(checkpoint));
  }
  refuse_stranger(checkpoint);
}

}  // namespace

ForeignModel import_peer(const std::filesystem::path& path, const Settings& given) {
  PeerCheckpoint checkpoint = read_peer_checkpoint(path, given);
  try {
    return import_recognised(std::move(checkpoint));
  } catch (const Error& error) {
    fail("{}: {:.1000}", path.string(), error.what());
  }
}

}  // namespace ds
