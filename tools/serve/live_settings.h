// The `session` object of OpenAI's realtime transcription, and the audio that it describes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/serve/answers.h"
#include "tools/serve/transcript_json.h"
#include "tools/serve/turn_detector.h"

namespace ds::serve {

struct LiveSettings {
  std::string encoding = "audio/pcm";
  int sample_rate = 24000;
  dsengine::Settings prompting;
  std::optional<TurnRules> turns = TurnRules();  // without them the client commits

  // Changes what `session` names. Throws Refusal, or Json::exception for a value of the wrong type.
  void update(const Json& session, const Offer& offer);
  // It shows only what has an effect.
  Json describe(const Offer& offer) const;

  // Removes the bytes of whole samples, and returns those.
  std::vector<float> take_samples(std::string& bytes) const;
};

// Throws Refusal.
std::string bytes_of_audio(std::string_view base64);

}  // namespace ds::serve
