#pragma once

#include "models/import/peer_checkpoint.h"

namespace ds {

// ESPnet's models read features that Kaldi made. If the recipe's cmvn.ark is at hand, the model gets that front end,
// and so takes audio as well. `training` is the options in model.json, and `width` its idim.
void import_kaldi_front_end(const PeerCheckpoint& checkpoint, const Settings& training, int64_t width,
                            ForeignModel& model);

}  // namespace ds
