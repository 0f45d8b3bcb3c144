#pragma once

#include <string>

namespace ds::hub {

// "; did you mean hf:openai/whisper-small?" for a name that is near a well-known model's, with or without its hf: and
// its owner. Otherwise "".
std::string suggest_model(const std::string& name);

}  // namespace ds::hub
