#include "hub/known_models.h"

#include <vector>

#include "common/spelling.h"
#include "common/strings.h"

namespace ds::hub {

std::string suggest_model(const std::string& name) {
  const std::vector<std::string> known = {
      "hf:openai/whisper-tiny",          "hf:openai/whisper-tiny.en",        "hf:openai/whisper-base",
      "hf:openai/whisper-base.en",       "hf:openai/whisper-small",          "hf:openai/whisper-small.en",
      "hf:openai/whisper-medium",        "hf:openai/whisper-medium.en",      "hf:openai/whisper-large-v2",
      "hf:openai/whisper-large-v3",      "hf:openai/whisper-large-v3-turbo", "hf:nvidia/parakeet-tdt-0.6b-v3",
      "hf:nvidia/parakeet-ctc-0.6b",     "hf:nvidia/parakeet-ctc-1.1b",      "hf:facebook/wav2vec2-base-960h",
      "hf:facebook/wav2vec2-large-960h", "hf:facebook/wav2vec2-xls-r-300m",  "hf:pyannote/segmentation-3.0"};
  const auto last_part = [](const std::string& whole) { return whole.substr(whole.find_last_of(":/") + 1); };
  std::vector<std::string> names;
  names.reserve(known.size());
  for (const std::string& each : known) names.push_back(last_part(each));
  const std::string bare = name.substr(0, name.find('@')),
                    meant = nearest_spelling(ascii_lower(last_part(bare)), names);
  for (const std::string& each : known) {
    if (last_part(each) == meant && each != bare) return "; did you mean " + each + '?';
  }
  return "";
}

}  // namespace ds::hub
