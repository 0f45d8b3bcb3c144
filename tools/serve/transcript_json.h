// The parts of a transcript as JSON.
#pragma once

#include <dsengine/dsengine.hpp>
#include <nlohmann/json.hpp>

#include "common/rounding.h"

namespace ds::serve {

using Json = nlohmann::ordered_json;

// A message may quote bytes that are not UTF-8.
inline std::string as_text(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

Json json_words(const dsengine::Transcript& transcript);
Json json_turns(const dsengine::Transcript& transcript);
// A subtitle's cue each. With `every_field`, they are those of OpenAI's verbose_json.
Json json_segments(const dsengine::Transcript& transcript, double seconds, bool every_field);
// Those of OpenAI's diarized_json.
Json json_speaker_segments(const dsengine::Transcript& transcript);

}  // namespace ds::serve
