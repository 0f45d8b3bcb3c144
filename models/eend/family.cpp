#include "models/family.h"

#include "models/eend/architecture.h"
#include "models/eend/import.h"

namespace ds {

Family families::eend() { return {.make = make_default<Eend>, .peer = PeerImporter{is_eend_checkpoint, import_eend}}; }

}  // namespace ds
