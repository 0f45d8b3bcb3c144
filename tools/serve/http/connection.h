#pragma once

#include <atomic>

#include "tools/serve/http/exchange.h"
#include "tools/serve/http/operation.h"

namespace ds::serve {

// Handles one request after another, until the client leaves or stays idle, or `draining` is set.
void serve_connection(Socket socket, const std::function<void(Exchange&)>& handle, const std::atomic<bool>& draining);

}  // namespace ds::serve
