#include "models/family.h"

#include "models/hybrid/architecture.h"
#include "models/hybrid/import.h"

namespace ds {

Family families::hybrid() {
  return {.make = make_default<Hybrid>, .peer = PeerImporter{is_hybrid_checkpoint, import_hybrid}};
}

}  // namespace ds
