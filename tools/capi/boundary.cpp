#include "tools/capi/boundary.h"

#include <new>

#include "common/strings.h"
#include "data/audio/audio_source.h"
#include "kernels/base/stream.h"

namespace ds::capi {
namespace {

constexpr const char* kHostOutOfMemory = "the host is out of memory";

// Not a std::string: setting it cannot fail, and it leaves no destructor behind in the host's threads.
thread_local char last_error[2048];

}  // namespace

Failure failure_of(const std::exception_ptr& thrown) noexcept {
  try {
    std::rethrow_exception(thrown);
  } catch (const Refusal& error) {
    return {error.status(), error.what()};
  } catch (const UsageError& error) {
    return {DS_INVALID_ARGUMENT, error.what()};
  } catch (const data::BadAudio& error) {
    return {DS_BAD_AUDIO, error.what()};
  } catch (const OutOfMemory& error) {
    return {DS_OUT_OF_MEMORY, error.what()};
  } catch (const std::bad_alloc&) {
    return {DS_OUT_OF_MEMORY, kHostOutOfMemory};
  } catch (const Cancelled& error) {
    return {DS_CANCELLED, error.what()};
  } catch (const std::exception& error) {
    return {DS_FAILED, error.what()};
  } catch (...) {
    return {DS_FAILED, "a callback threw an exception"};
  }
}

void set_last_error(const char* message) noexcept {
  size_t length = strnlen(message, sizeof last_error - 1);
  while (length > 0 && !starts_character(message[length])) --length;  // a cut must leave whole characters
  std::memcpy(last_error, message, length);
  last_error[length] = '\0';
}

Settings settings_from(const ds_setting* settings, size_t count) {
  Settings all;
  for (size_t i = 0; i < count; ++i) {
    const ds_setting& setting = required(settings, "settings")[i];
    const std::string value = required(setting.value, "a setting's value");
    const auto [entry, is_new] = all.emplace(required(setting.name, "a setting's name"), value);
    if (!is_new) entry->second = entry->first == "boost" ? entry->second + '\n' + value : value;
  }
  return all;
}

}  // namespace ds::capi

const char* ds_last_error() { return ds::capi::last_error; }

const char* ds_version() { return DS_VERSION; }

int32_t ds_gpu_count() {
  int32_t count = 0;
  ds::capi::guarded([&] {
    const ds::kernels::GpuSurvey gpus = ds::kernels::survey_gpus();
    if (gpus.count == 0) throw ds::Error(gpus.why_none);
    count = gpus.count;
  });
  return count;
}
