// EEND_PyTorch's .th files, with their YAML.
#pragma once

#include "models/import/peer_checkpoint.h"

namespace ds {

bool is_eend_checkpoint(const PeerCheckpoint& checkpoint);
ForeignModel import_eend(PeerCheckpoint checkpoint);

}  // namespace ds
