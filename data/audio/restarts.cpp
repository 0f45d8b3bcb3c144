#include "data/audio/restarts.h"

#include <algorithm>
#include <map>

namespace ds::data {

std::shared_ptr<Restarts> Restarts::of(const ByteSource& bytes) {
  static std::mutex mutex;
  static std::map<std::string, std::shared_ptr<Restarts>> files;
  const std::string version = bytes.version();
  auto fresh = std::make_shared<Restarts>();
  if (version.empty()) return fresh;
  const std::lock_guard lock(mutex);
  return files.try_emplace(version, fresh).first->second;
}

void Restarts::add(const Restart& restart) {
  const std::lock_guard lock(mutex_);
  if (all_.empty() || restart.frame > all_.back().frame) all_.push_back(restart);
}

std::vector<Restart> Restarts::before(int64_t frame) const {
  const std::lock_guard lock(mutex_);
  const auto end = std::partition_point(all_.begin(), all_.end(), [&](const Restart& r) { return r.frame <= frame; });
  return {end - std::min<int64_t>(end - all_.begin(), 2), end};
}

}  // namespace ds::data
