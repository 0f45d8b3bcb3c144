// deepspeech.pytorch's .pth and Lightning .ckpt files.
#pragma once

#include "models/import/peer_checkpoint.h"

namespace ds {

bool is_deepspeech2_checkpoint(const PeerCheckpoint& checkpoint);
ForeignModel import_deepspeech2(PeerCheckpoint checkpoint);

}  // namespace ds
