#include "models/family.h"

#include "models/conformer/architecture.h"
#include "models/conformer/import.h"
#include "models/conformer/import_nemo.h"

namespace ds {

Family families::conformer() {
  return {.make = make_default<Conformer>,
          .hugging_face = HuggingFaceType{{"parakeet_ctc"}, import_parakeet, parakeet_side_files},
          .nemo = NemoImporter{is_nemo_ctc, import_nemo_ctc}};
}

}  // namespace ds
