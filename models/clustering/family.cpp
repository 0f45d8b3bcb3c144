#include "models/family.h"

#include "models/clustering/architecture.h"
#include "models/clustering/import.h"

namespace ds {

Family families::clustering() {
  return {.make = make_default<Clustering>, .peer = PeerImporter{is_segmenter_or_embedder, import_segmenter}};
}

}  // namespace ds
