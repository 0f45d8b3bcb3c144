#pragma once

#include <memory>
#include <mutex>

#include "kernels/base/memory_pool.h"

namespace ds::kernels {

// A layer's weights rearranged for a back end, kept between inference calls. Its owner clears it when they change.
class WeightCache {
 public:
  // The cached buffer, made by `pack` if there is none. With no cache, as in training, it packs for this call alone.
  template <class Pack>
  static std::shared_ptr<const Buffer> packed(WeightCache* cache, const Pack& pack) {
    if (cache == nullptr) return std::make_shared<const Buffer>(pack());
    const std::lock_guard lock(cache->mutex_);
    if (!cache->packed_) cache->packed_ = std::make_shared<const Buffer>(pack());
    return cache->packed_;
  }

  void clear() {
    const std::lock_guard lock(mutex_);
    packed_.reset();
  }

 private:
  std::mutex mutex_;
  std::shared_ptr<const Buffer> packed_;
};

}  // namespace ds::kernels
