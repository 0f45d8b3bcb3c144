#include "models/family.h"

#include "models/transformer/architecture.h"
#include "models/transformer/import.h"

namespace ds {

Family families::transformer() {
  return {.make = make_default<Transformer>, .peer = PeerImporter{is_transformer_checkpoint, import_transformer}};
}

}  // namespace ds
