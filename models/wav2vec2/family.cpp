#include "models/family.h"

#include "models/wav2vec2/architecture.h"
#include "models/wav2vec2/import.h"

namespace ds {

Family families::wav2vec2() {
  return {.make = make_default<Wav2Vec2>,
          .hugging_face = HuggingFaceType{{"wav2vec2"}, import_wav2vec2, wav2vec2_side_files}};
}

}  // namespace ds
