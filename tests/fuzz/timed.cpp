// The bytes as subtitles, a TextGrid or an ELAN file.
#include <cstdint>

#include "data/diarization/timed_turns.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  using namespace ds::data;
  try {
    const TimedText text = timed_for("a.wav", parse_timed_text("a", {reinterpret_cast<const char*>(bytes), size}));
    named_lines(lines_with_crosstalk(text.cues));
    turns_of_cues("a", text, [](const std::string&) {});
  } catch (const ds::Error&) {
    return 0;
  }
  return 0;
}
