#include "common/profile.h"

#include <mutex>

#include "tools/capi/boundary.h"

ds_status ds_profile_start(const char* trace_path) {
  using namespace ds::capi;
  return guarded([&] { ds::profile::start(required(trace_path, "trace_path")); });
}

ds_status ds_profile_finish(const char** table) {
  static std::mutex mutex;
  static std::string last_table;
  if (table != nullptr) *table = nullptr;
  return ds::capi::guarded([&] {
    const std::lock_guard lock(mutex);
    last_table = ds::profile::finish();
    if (table != nullptr) *table = last_table.c_str();
  });
}
