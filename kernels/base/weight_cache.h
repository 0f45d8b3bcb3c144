#pragma once

#include <array>
#include <memory>
#include <mutex>

#include "kernels/base/stream.h"

namespace ds::kernels {

// A layer's weights rearranged for a back end, kept between inference calls. Its owner clears it when they change.
class WeightCache {
 public:
  enum class Readers { any_stream, one_stream };

  explicit WeightCache(Readers readers = Readers::any_stream) : readers_(readers) {}

  // The cached buffer of the stream's precision, made by `pack` if there is none. With no cache, as in training, it
  // packs for this call alone.
  template <class Pack>
  static std::shared_ptr<const Buffer> packed(Stream& stream, WeightCache* cache, const Pack& pack) {
    if (cache == nullptr) return std::make_shared<const Buffer>(pack());
    const std::lock_guard lock(cache->mutex_);
    std::shared_ptr<const Buffer>& kept = cache->packed_[static_cast<size_t>(stream.precision())];
    if (kept) return kept;
    kept = std::make_shared<const Buffer>(pack());
    if (cache->readers_ == Readers::any_stream) stream.wait();  // another's work would not queue behind the packing
    return kept;
  }

  void clear() {
    const std::lock_guard lock(mutex_);
    packed_ = {};
  }

 private:
  Readers readers_;
  std::mutex mutex_;
  std::array<std::shared_ptr<const Buffer>, kPrecisionNames.size()> packed_;
};

}  // namespace ds::kernels
