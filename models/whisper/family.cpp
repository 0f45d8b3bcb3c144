#include "models/family.h"

#include "models/whisper/architecture.h"
#include "models/whisper/import.h"

namespace ds {

Family families::whisper() {
  return {.make = make_default<Whisper>,
          .hugging_face = HuggingFaceType{{"whisper"}, import_whisper, whisper_side_files}};
}

}  // namespace ds
