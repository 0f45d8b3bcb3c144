#pragma once

#include <string>

#include "common/error.h"

namespace ds::serve {

// Ends a request with this HTTP status. Its message is for the client.
class Refusal : public Error {
 public:
  Refusal(int status, const std::string& message) : Error(message), status_(status) {}
  int status() const { return status_; }

 private:
  int status_;
};

}  // namespace ds::serve
