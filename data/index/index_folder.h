// Where what was learnt of some data is kept for later runs. That is never beside the data, which may be read-only.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "common/error.h"
#include "common/random.h"
#include "data/index/blob.h"

namespace ds::data {

using WriteBytes = std::function<void(std::string_view)>;

// A folder under $DSENGINE_INDEX_FOLDER, or else in the user's cache. What writes throws SystemError if it cannot.
class IndexFolder {
 public:
  explicit IndexFolder(RandomKey name);

  const std::filesystem::path& path() const { return path_; }

  // Makes the folder, and waits until no other process or thread holds a lock of that name.
  [[nodiscard]] File lock(std::string_view name) const;

  // Null if it is not there. It cannot be removed while it is mapped.
  std::shared_ptr<const MappedFile> map(const std::string& name) const;

  // Writes a file with a checksum, whole or not at all.
  void save(const std::string& name, const std::function<void(const WriteBytes&)>& write) const;
  struct Loaded {
    std::optional<Blob> blob;
    bool is_damaged = false;
  };
  Loaded load(const std::string& name) const;

  // Removes those of its files that are not wanted, unless they are in use.
  void remove_if(const std::function<bool(const std::string& name)>& is_unwanted) const;

  // For a warning, once something could not be written.
  static std::string not_saved(const SystemError& error);

 private:
  std::filesystem::path path_;
};

uint64_t checksum_of(std::string_view bytes);

}  // namespace ds::data
