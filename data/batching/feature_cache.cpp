#include "data/batching/feature_cache.h"

namespace ds::data {

std::shared_ptr<const FeatureCache::Entry> FeatureCache::find(int64_t index) const {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(index);
  return found != entries_.end() ? found->second : nullptr;
}

void FeatureCache::offer(int64_t index, const Entry& entry) {
  const int64_t bytes = std::ssize(entry.values) * int64_t{sizeof(float)};
  const std::lock_guard lock(mutex_);
  if (bytes > room_ || entries_.contains(index)) return;
  entries_.emplace(index, std::make_shared<const Entry>(entry));
  room_ -= bytes;
}

}  // namespace ds::data
