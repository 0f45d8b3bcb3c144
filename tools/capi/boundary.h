// What every call does on its way in from C and back out.
#pragma once

#include <algorithm>
#include <cfenv>
#include <cstring>
#include <exception>
#include <string>

#include "common/options.h"
#include "dsengine/dsengine.h"

namespace ds::capi {

// A failure that has its own status. UsageError, OutOfMemory and data::BadAudio have theirs too.
class Refusal : public Error {
 public:
  Refusal(ds_status status, const std::string& message) : Error(message), status_(status) {}
  ds_status status() const { return status_; }

 private:
  ds_status status_;
};

// No Error, so that nothing takes it for one recording's failure.
class Cancelled : public std::exception {
 public:
  const char* what() const noexcept override { return "the call was cancelled"; }
};

struct Failure {
  ds_status status;
  const char* message;  // lasts as long as the exception
};
Failure failure_of(const std::exception_ptr& thrown) noexcept;
void set_last_error(const char* message) noexcept;

// The body of a C function. It runs in the default floating-point mode, and the host then gets its own back.
template <class Body>
ds_status guarded(const Body& body) noexcept {
  std::fenv_t of_host;
  std::fegetenv(&of_host);
  std::fesetenv(FE_DFL_ENV);
  ds_status status = DS_OK;
  try {
    body();
  } catch (...) {
    const Failure failure = failure_of(std::current_exception());
    set_last_error(failure.message);
    status = failure.status;
  }
  std::fesetenv(&of_host);
  return status;
}

template <class T>
T* required(T* argument, const char* name) {
  if (argument == nullptr) fail<UsageError>("{} is NULL", name);
  return argument;
}

// The same as guarded(), for a body that returns a unique_ptr to a new handle. After a failure `*handle` is null.
template <class Handle, class Make>
ds_status create(Handle** handle, const Make& make) noexcept {
  return guarded([&] {
    *required(handle, "the place for the new handle") = nullptr;
    *handle = make().release();
  });
}

// The caller's struct may be from an earlier release, and shorter, or from a later one.
template <class Options>
Options options_of(const Options* given) {
  constexpr size_t kLargestSize = 4096;
  Options options{};
  if (given == nullptr) return options;
  if (given->size < sizeof given->size || given->size > kLargestSize)
    fail<UsageError>("the options' size is {}; set it to the sizeof their struct", given->size);
  const size_t known = std::min(given->size, sizeof options);
  const auto* bytes = reinterpret_cast<const char*>(given);
  if (std::any_of(bytes + known, bytes + given->size, [](char byte) { return byte != 0; }))
    fail<UsageError>("the options set a field that dsengine {} does not have", ds_version());
  std::memcpy(&options, given, known);
  return options;
}

Settings settings_from(const ds_setting* settings, size_t count);

}  // namespace ds::capi
