#include "models/family.h"

#include "models/transducer/architecture.h"
#include "models/transducer/import.h"

namespace ds {

Family families::transducer() {
  return {.make = make_default<Transducer>,
          .hugging_face = HuggingFaceType{{"parakeet_tdt", "parakeet_rnnt"}, import_transducer, transducer_side_files},
          .nemo = NemoImporter{is_nemo_transducer, import_nemo_transducer}};
}

}  // namespace ds
