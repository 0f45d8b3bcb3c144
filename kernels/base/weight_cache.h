#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <utility>

#include "kernels/base/stream.h"

namespace ds::kernels {

// A layer's weights rearranged for a back end, kept between calls. Its owner clears it when they change.
class WeightCache {
 public:
  enum class Readers { any_stream, one_stream };

  explicit WeightCache(Readers readers = Readers::any_stream) : readers_(readers) {}

  // The cached buffer, made by `pack` if there is none of that precision. With no cache it packs for this call alone.
  template <class Pack>
  static std::shared_ptr<const Buffer> packed(Stream& stream, WeightCache* cache, Precision precision,
                                              const Pack& pack) {
    if (cache == nullptr) return std::make_shared<const Buffer>(pack());
    const std::lock_guard lock(cache->mutex_);
    if (cache->packed_ && cache->precision_ == precision) return cache->packed_;
    auto fresh = std::make_shared<const Buffer>(pack());
    if (cache->readers_ == Readers::any_stream) stream.wait();  // another's work would not queue behind the packing
    cache->packed_ = std::move(fresh);
    cache->precision_ = precision;
    if (cache->after_packing_) cache->after_packing_();
    return cache->packed_;
  }

  // Empties it, and says what to do whenever it has been filled.
  void reset(std::function<void()> after_packing) {
    const std::lock_guard lock(mutex_);
    packed_.reset();
    after_packing_ = std::move(after_packing);
  }
  // All weights that go into it are frozen, so it outlasts an update.
  void mark_frozen() {
    const std::lock_guard lock(mutex_);
    frozen_ = true;
  }
  void clear_unless_frozen() {
    const std::lock_guard lock(mutex_);
    if (!frozen_) packed_.reset();
  }

 private:
  Readers readers_;
  std::mutex mutex_;
  std::shared_ptr<const Buffer> packed_;
  Precision precision_ = Precision::fp32;
  bool frozen_ = false;
  std::function<void()> after_packing_;
};

}  // namespace ds::kernels
