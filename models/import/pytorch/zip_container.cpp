// A zip archive of one folder, which holds data.pkl and, for each storage, data/<key>.
#include <zip.h>

#include <algorithm>

#include "common/error.h"
#include "models/import/pytorch/container.h"

namespace ds {
namespace {

// PyTorch compresses nothing, but reads an archive that was packed again. Weights hardly shrink.
constexpr uint64_t kLargestUnpackingRatio = 4, kFreelyUnpacked = uint64_t{16} << 20;

class ZipContainer final : public TorchContainer {
 public:
  explicit ZipContainer(ZipBytes bytes) : unpacked_(std::move(bytes.unpacked)) {
    zip_source_t* source = bytes.path.empty() ? zip_source_buffer_create(unpacked_.data(), unpacked_.size(), 0, nullptr)
                                              : zip_source_file_create(bytes.path.c_str(), bytes.offset,
                                                                       static_cast<zip_int64_t>(bytes.size), nullptr);
    if (source != nullptr) archive_.reset(zip_open_from_source(source, ZIP_RDONLY, nullptr));
    if (!archive_) {
      zip_source_free(source);
      fail("it starts as a zip archive does, but is cut short or damaged");
    }
    survey(bytes.size + unpacked_.size());
    if (find("byteorder") && read_entry("byteorder", kLargestPickle) != "little")
      fail("it was written on a big-endian machine");
    if (find("constants.pkl")) fail("it is a TorchScript program; save the module's state_dict() instead");
    pickle_ = std::make_unique<Pickle>(read_entry("data.pkl", kLargestPickle));
  }

  const Pickle& pickle() const override { return *pickle_; }

  void require(const StorageId& storage) const override {
    const std::optional<zip_stat_t> entry = find("data/" + storage.key);
    if (!entry || entry->size != storage.bytes()) fail("storage {} is missing or has the wrong size", storage.key);
  }

  std::string read(const StorageId& storage) const override {
    require(storage);
    return read_entry("data/" + storage.key, storage.bytes());
  }

 private:
  // Finds the folder, and bounds what all entries together can unpack to.
  void survey(uint64_t file_size) {
    uint64_t allowance = kLargestUnpackingRatio * file_size + kFreelyUnpacked;
    bool has_arrays = false;
    for (zip_int64_t i = 0; i < zip_get_num_entries(archive_.get(), 0); ++i) {
      zip_stat_t entry;
      if (zip_stat_index(archive_.get(), i, 0, &entry) != 0 || entry.name == nullptr)
        fail("it is damaged: {}", zip_strerror(archive_.get()));
      if (entry.size > allowance)
        fail("it unpacks to over {} times its size, which is the limit", kLargestUnpackingRatio);
      allowance -= entry.size;
      const std::string_view name = entry.name;
      const size_t folder_end = name.find('/') + 1;
      if (folder_end > 0 && name.substr(folder_end) == "data.pkl") folder_ = name.substr(0, folder_end);
      has_arrays = has_arrays || name.ends_with(".npy");
    }
    if (!folder_.empty()) return;
    if (has_arrays) fail("it is a NumPy archive, as Chainer writes; only PyTorch's checkpoints can be read");
    fail("it is a zip archive, but not one that torch.save() wrote; unpack it first, with `unzip`");
  }

  std::optional<zip_stat_t> find(const std::string& name) const {
    zip_stat_t entry;
    return zip_stat(archive_.get(), (folder_ + name).c_str(), 0, &entry) == 0 ? std::optional(entry) : std::nullopt;
  }

  std::string read_entry(const std::string& name, uint64_t limit) const {
    const std::optional<zip_stat_t> entry = find(name);
    if (!entry) fail("its {} is missing", name);
    if (entry->size > limit) fail("its {} is over the limit of {} MiB", name, limit >> 20);
    const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(archive_.get(), entry->index, 0),
                                                                  zip_fclose);
    if (!file) fail("its {} cannot be unpacked: {}", name, zip_strerror(archive_.get()));
    // The checksum is tested by the read that meets the end.
    std::string bytes(entry->size + 1, '\0');
    uint64_t done = 0;
    for (zip_int64_t got = 1; got != 0 && done < bytes.size(); done += got) {
      got = zip_fread(file.get(), bytes.data() + done, std::min<uint64_t>(bytes.size() - done, uint64_t{1} << 30));
      if (got < 0) fail("its {} is damaged: {}", name, zip_file_strerror(file.get()));
    }
    if (done != entry->size) fail("its {} is damaged: it does not have the size that it claims", name);
    bytes.pop_back();
    return bytes;
  }

  std::string unpacked_;
  std::unique_ptr<zip_t, decltype(&zip_discard)> archive_{nullptr, zip_discard};
  std::string folder_;
  std::unique_ptr<Pickle> pickle_;
};

}  // namespace

std::unique_ptr<TorchContainer> open_zip_container(ZipBytes bytes) {
  return std::make_unique<ZipContainer>(std::move(bytes));
}

}  // namespace ds
