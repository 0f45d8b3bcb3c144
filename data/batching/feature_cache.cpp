#include "data/batching/feature_cache.h"

#include <algorithm>

namespace ds::data {

std::shared_ptr<const FeatureCache::Entry> FeatureCache::find(int64_t index) const {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(index);
  return found != entries_.end() ? found->second : nullptr;
}

void FeatureCache::offer(int64_t index, const Entry& entry) {
  const int64_t bytes = std::ssize(entry.values) * int64_t{sizeof(float)};
  const std::lock_guard lock(mutex_);
  if (held_ + bytes > capacity_ || entries_.contains(index)) return;
  entries_.emplace(index, std::make_shared<const Entry>(entry));
  held_ += bytes;
}

int64_t FeatureCache::growth(int64_t all_bytes) const {
  const std::lock_guard lock(mutex_);
  return std::max<int64_t>(std::min(all_bytes, capacity_) - held_, 0);
}

}  // namespace ds::data
