// end2end-asr-pytorch's .th files.
#pragma once

#include "models/import/peer_checkpoint.h"

namespace ds {

bool is_transformer_checkpoint(const PeerCheckpoint& checkpoint);
ForeignModel import_transformer(PeerCheckpoint checkpoint);

}  // namespace ds
