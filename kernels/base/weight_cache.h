#pragma once

#include <array>
#include <memory>
#include <mutex>

#include "kernels/base/stream.h"

namespace ds::kernels {

// A layer's weights rearranged for a back end, kept between inference calls. Its owner clears it when they change.
class WeightCache {
 public:
  // The cached buffer of the stream's precision, made by `pack` if there is none. With no cache, as in training, it
  // packs for this call alone.
  template <class Pack>
  static std::shared_ptr<const Buffer> packed(const Stream& stream, WeightCache* cache, const Pack& pack) {
    if (cache == nullptr) return std::make_shared<const Buffer>(pack());
    const std::lock_guard lock(cache->mutex_);
    std::shared_ptr<const Buffer>& kept = cache->packed_[static_cast<size_t>(stream.precision())];
    if (!kept) kept = std::make_shared<const Buffer>(pack());
    return kept;
  }

  void clear() {
    const std::lock_guard lock(mutex_);
    packed_ = {};
  }

 private:
  std::mutex mutex_;
  std::array<std::shared_ptr<const Buffer>, kPrecisionNames.size()> packed_;
};

}  // namespace ds::kernels
