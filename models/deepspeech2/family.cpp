#include "models/family.h"

#include "models/deepspeech2/architecture.h"
#include "models/deepspeech2/import.h"

namespace ds {

Family families::deepspeech2() {
  return {.make = make_default<DeepSpeech2>, .peer = PeerImporter{is_deepspeech2_checkpoint, import_deepspeech2}};
}

}  // namespace ds
