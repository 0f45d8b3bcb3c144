// What each route says, in the shape that its clients know.
#pragma once

#include <dsengine/dsengine.hpp>
#include <functional>
#include <string>

#include "tools/serve/batcher.h"
#include "tools/serve/upload.h"

namespace ds::serve {

// What this server's models can do.
struct Offer {
  std::string model_name;
  std::string task;  // as the server was started
  int64_t loaded_at = 0;
  bool transcribes = false, diarizes = false, streams = false, takes_prompts = false;
};

struct Finding {
  const dsengine::Transcript& transcript;
  double seconds = 0;
  std::string told;  // the start of its text, which has been sent
};

struct Plan {
  Work work;
  std::function<Response(const Finding&)> answer;
  bool is_in_events = false;   // the answer is then the last of them
  bool tells_early = false;    // and text_event() may come before it
  std::string ignored_fields;  // with commas between
};

// Each checks the request's fields before any work is done, and throws Refusal.
Plan plan_transcribe(const Upload& upload, const Offer& offer);
Plan plan_openai_transcription(const Upload& upload, const Offer& offer);
Plan plan_openai_translation(const Upload& upload, const Offer& offer);
Plan plan_diarize(const Upload& upload, const Offer& offer);

// Throws Refusal for a value that no search would take, before it holds up a device.
void check_prompting(const std::string& name, const std::string& value);

Response text_event(const std::string& more);
// A server-sent event with that JSON.
Response as_event(const Response& answer);

Response health_answer(const Offer& offer);
// For /v1/models, or for a path below it.
Response models_answer(const std::string& path, const Offer& offer);
// OpenAI's shape under /v1/, and deepspeech.pytorch's elsewhere.
Response error_answer(const std::string& path, int status, const std::string& message);
int status_of(const std::exception& error);

}  // namespace ds::serve
