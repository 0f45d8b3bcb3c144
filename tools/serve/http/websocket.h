#pragma once

#include "tools/serve/http/operation.h"
// After that header's repair of Boost.
#include <boost/beast/http/message.hpp>
#include <boost/beast/http/string_body.hpp>

#include "tools/serve/http/exchange.h"

namespace ds::serve {

// Null if the handshake fails.
std::unique_ptr<WebSocket> open_websocket(Socket socket,
                                          const boost::beast::http::request<boost::beast::http::string_body>& upgrade,
                                          const std::string& protocol);

}  // namespace ds::serve
