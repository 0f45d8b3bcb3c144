#pragma once

#include <fmt/core.h>
#if FMT_VERSION < 90000 || FMT_VERSION >= 110000  // before 9 strings need format.h, and 11 moved format() and join()
#include <fmt/format.h>
#include <fmt/ranges.h>
#endif

#include <functional>
#include <stdexcept>
#include <string>

namespace ds {

// A failure whose message a user can act on: who, what was found, what was needed and what to do.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A wrong option or recipe. Programs exit with status 2 for these and 1 for any other Error.
class UsageError : public Error {
 public:
  using Error::Error;
};

// The system refused, or lacks a library. It says nothing about a file's bytes, and may be gone at the next try.
class SystemError : public Error {
 public:
  using Error::Error;
};

class OutOfMemory : public Error {
 public:
  using Error::Error;
};

template <class Kind = Error, class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
#if FMT_VERSION >= 110000
  throw Kind(fmt::vformat(format.get(), fmt::make_format_args(args...)));
#else
  throw Kind(fmt::vformat(format, fmt::make_format_args(args...)));
#endif
}

// Libraries never print. They hand a warning, one sentence with no newline, to whoever called them.
using Warn = std::function<void(const std::string&)>;

}  // namespace ds
