#include "kernels/base/graph_memory.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

namespace ds::kernels {

class GraphMemory::Notes final : public MemorySource {
 public:
  explicit Notes(std::shared_ptr<MemoryPool> owner) : owner_(std::move(owner)) {}

  void* acquire(size_t bytes) override {
    Buffer buffer = owner_->allocate(bytes);
    void* data = buffer.data();
    loans_[data] = {std::move(buffer), ++clock_};
    return data;
  }

  // Loans of one size share a place if one came back before the other began.
  void release(void* data, size_t bytes) noexcept override {
    const int64_t began = loans_[data].began;
    loans_.erase(data);
    const auto free_by_then = [&](const Place& place) { return place.bytes == bytes && place.free_since < began; };
    const auto latest = std::find_if(places_.rbegin(), places_.rend(), free_by_then);
    if (latest != places_.rend()) places_.erase(std::next(latest).base());
    places_.push_back({bytes, ++clock_});
  }

  std::vector<Buffer> allocate_places() const {
    std::vector<Buffer> buffers;
    buffers.reserve(places_.size());
    for (const Place& place : places_) buffers.push_back(owner_->allocate(place.bytes));
    return buffers;
  }

 private:
  struct Loan {
    Buffer buffer;
    int64_t began = 0;
  };
  struct Place {
    size_t bytes;
    int64_t free_since;
  };

  std::shared_ptr<MemoryPool> owner_;
  std::map<void*, Loan> loans_;
  std::vector<Place> places_;
  int64_t clock_ = 0;
};

class GraphMemory::Reserve final : public MemorySource {
 public:
  explicit Reserve(std::vector<Buffer> buffers) : buffers_(std::move(buffers)) {
    for (const Buffer& buffer : buffers_) free_.emplace(buffer.bytes(), buffer.data());
  }

  void* acquire(size_t bytes) override {
    const auto found = free_.extract(bytes);
    return found ? found.mapped() : nullptr;
  }
  void release(void* data, size_t bytes) noexcept override { free_.emplace(bytes, data); }

 private:
  std::vector<Buffer> buffers_;
  std::multimap<size_t, void*> free_;
};

GraphMemory::GraphMemory(const std::shared_ptr<MemoryPool>& owner) {
  auto notes = std::make_unique<Notes>(owner);
  notes_ = notes.get();
  for_rehearsal_ = std::make_shared<MemoryPool>("a rehearsal", std::move(notes), /*reuse=*/false);
}

std::shared_ptr<MemoryPool> GraphMemory::set_aside() const {
  return std::make_shared<MemoryPool>("a graph", std::make_unique<Reserve>(notes_->allocate_places()), /*reuse=*/false);
}

}  // namespace ds::kernels
