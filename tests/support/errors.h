#pragma once

#include <gmock/gmock.h>

#include <string>

#include "common/error.h"

namespace ds::test {

// The message of the error that `action` throws, or a text that says it threw none.
template <class Kind = Error, class Action>
std::string error_of(const Action& action) {
  try {
    action();
  } catch (const Kind& error) {
    return error.what();
  }
  return "(nothing was thrown)";
}

// Matches a text that holds all of `parts`.
template <class... Parts>
auto Mentions(const Parts&... parts) {
  return ::testing::AllOf(::testing::HasSubstr(parts)...);
}

}  // namespace ds::test
