#include "data/text/tokenizer_json.h"

#include "common/error.h"
#include "data/text/piece_model.h"

// An input is tried as the JSON of four labels, which is then written back, and as a SentencePiece model.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  try {
    ds::data::to_tokenizer_json(ds::data::Labels(ds::data::parse_tokenizer_json(text, 4, 3)).spec());
  } catch (const ds::Error&) {
  }
  try {
    ds::data::PieceModel::parse(text).serialized();
  } catch (const ds::Error&) {
  }
  return 0;
}
