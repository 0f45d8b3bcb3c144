// What each route says, in the shape that its clients know.
#pragma once

#include <dsengine/dsengine.hpp>
#include <functional>
#include <string>

#include "tools/serve/options.h"
#include "tools/serve/upload.h"

namespace ds::serve {

struct Answer {
  std::string body;
  std::string content_type = "application/json";
};

struct Plan {
  std::function<Answer(const dsengine::Transcript&, double audio_seconds)> answer;
  std::string ignored_fields;  // with commas between
};

// Each checks the request's fields before any work is done, and throws Refusal.
Plan plan_transcribe(const Upload& upload, const ServeOptions& options);
Plan plan_openai_transcription(const Upload& upload, const ServeOptions& options);
Plan plan_diarize(const Upload& upload, const ServeOptions& options);

// OpenAI's shape under /v1/, and deepspeech.pytorch's elsewhere.
Answer error_answer(const std::string& path, int status, const std::string& message);

}  // namespace ds::serve
