// ESPnet's recurrent models and snapshots, with their model.json.
#pragma once

#include "models/import/peer_checkpoint.h"

namespace ds {

bool is_hybrid_checkpoint(const PeerCheckpoint& checkpoint);
ForeignModel import_hybrid(PeerCheckpoint checkpoint);

}  // namespace ds
