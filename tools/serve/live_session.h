// Live transcription, in the events of OpenAI's realtime API.
#pragma once

#include <functional>

#include "tools/serve/answers.h"

namespace ds::serve {

// Returns when the client has gone or has long been silent, or the server `is_stopping`.
void run_live_session(WebSocket& socket, Batcher& device, const Offer& offer, const ServeOptions& options,
                      const std::function<bool()>& is_stopping);

}  // namespace ds::serve
