#include <cstdint>

#include "common/error.h"
#include "data/text/text_rules.h"
#include "data/transcripts/transcript_file.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  using namespace ds::data;
  try {
    TranscriptFile file =
        parse_transcripts(size % 2 == 0 ? "ref.trn" : "text", {reinterpret_cast<const char*>(bytes), size});
    for (TranscriptLine& transcript : file.transcripts) {
      const size_t choice = transcript.id.size() + transcript.text.size();
      const TextRules rules{static_cast<UnicodeForm>(choice % 4), static_cast<TextCase>(choice / 4 % 4), size % 3 == 0,
                            true};
      transcript.text = rules.apply(transcript.text);
    }
    as_trn(file.transcripts);
  } catch (const ds::Error&) {
    return 0;
  }
  return 0;
}
