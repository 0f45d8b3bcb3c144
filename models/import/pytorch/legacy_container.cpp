// Five pickles: a magic number, a version, facts about the machine, the object, and the keys of its storages. Then each
// storage, as a 64-bit count of elements and the elements.
#include <algorithm>
#include <map>

#include "common/error.h"
#include "common/file.h"
#include "models/import/pytorch/container.h"

namespace ds {
namespace {

class BufferedReader {
 public:
  explicit BufferedReader(const File& file) : file_(file), size_(file.size()) {}

  uint64_t position() const { return start_ + used_; }

  std::string_view take(size_t count) {
    constexpr size_t kBlock = 65536;
    if (count > buffer_.size() - used_) {
      start_ = position();
      used_ = 0;
      buffer_.resize(std::min<uint64_t>(std::max(count, kBlock), size_ - start_));
      file_.read_at(start_, buffer_.data(), buffer_.size());
    }
    const std::string_view bytes = std::string_view(buffer_).substr(used_, count);
    used_ += bytes.size();
    return bytes;
  }

 private:
  const File& file_;
  uint64_t size_, start_ = 0;
  std::string buffer_;
  size_t used_ = 0;
};

class LegacyContainer final : public TorchContainer {
 public:
  explicit LegacyContainer(const std::filesystem::path& path) : file_(File::open(path)) {
    BufferedReader reader(file_);
    const Pickle::Source source = [&](size_t count) { return reader.take(count); };
    for (int skipped = 0; skipped < 3; ++skipped) const Pickle preamble(source);
    pickle_ = std::make_unique<Pickle>(source);
    const Pickle keys(source);
    locate_storages(keys.root(), reader.position());
  }

  const Pickle& pickle() const override { return *pickle_; }

  void require(const StorageId& storage) const override {
    const auto found = places_.find(storage.key);
    if (found == places_.end() || found->second.bytes != storage.bytes()) fail("storage {} is missing", storage.key);
  }

  std::string read(const StorageId& storage) const override {
    require(storage);
    std::string bytes(storage.bytes(), '\0');
    file_.read_at(places_.at(storage.key).offset, bytes.data(), bytes.size());
    return bytes;
  }

 private:
  struct Place {
    uint64_t offset = 0, bytes = 0;
  };

  // Only the object's references say how wide a storage's elements are.
  void locate_storages(const Pickled& keys, uint64_t offset) {
    std::map<std::string, uint64_t, std::less<>> sizes;
    for (const Pickled& id : pickle_->persistent_ids()) {
      if (id.item(0).text() != "storage") continue;
      const StorageId storage = StorageId::of(id);
      sizes.emplace(storage.key, storage.bytes());
    }
    const uint64_t file_size = file_.size();
    for (size_t i = 0; i < keys.size(); ++i) {
      const auto found = sizes.find(keys.item(i).text());
      if (found == sizes.end()) fail("storage {:.64} belongs to no tensor", keys.item(i).text());
      const Place place{.offset = offset + sizeof(int64_t), .bytes = found->second};
      offset = place.offset + place.bytes;
      if (offset > file_size) fail("it is cut short: it has {} bytes but needs at least {}", file_size, offset);
      places_[found->first] = place;
    }
  }

  File file_;
  std::unique_ptr<Pickle> pickle_;
  std::map<std::string, Place> places_;
};

}  // namespace

std::unique_ptr<TorchContainer> open_legacy_container(const std::filesystem::path& path) {
  return std::make_unique<LegacyContainer>(path);
}

}  // namespace ds
