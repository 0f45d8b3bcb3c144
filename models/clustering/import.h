#pragma once

#include "models/import/peer_checkpoint.h"

namespace ds {

bool is_segmenter_or_embedder(const PeerCheckpoint& checkpoint);
// pyannote's segmenter, joined with the embedder that the user gave as --embedder.
ForeignModel import_segmenter(PeerCheckpoint checkpoint);

bool is_embedder(const PeerCheckpoint& checkpoint);
// Adds the settings and tensors of a CAM++ checkpoint.
void import_embedder(const PeerCheckpoint& checkpoint, ForeignModel& model);

}  // namespace ds
