// The rows of the shards and manifests under one folder, as they were read. A small directory says where each one's
// parts lie. Each build adds a volume with the parts that it has made, so no file is ever changed.
#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "common/stopwatch.h"
#include "data/index/index_folder.h"
#include "data/index/stamp.h"

namespace ds::data {

// Some thousands of rows, and after them the names of the files that they were probed from.
struct IndexPart {
  uint64_t inputs = 0;  // a hash of the rows as their manifest has them
  Stamp files;
  std::string facts;  // what must be known without a look at the rows
  std::string volume;
  uint64_t offset = 0, rows_bytes = 0, names_bytes = 0, checksum = 0;
  Blob unsaved;  // the rows, if they are in no volume

  static auto fields(auto& p) {
    return std::tie(p.inputs, p.files, p.facts, p.volume, p.offset, p.rows_bytes, p.names_bytes, p.checksum);
  }
};

// Of one shard or manifest.
struct IndexEntry {
  std::string path;  // absolute
  Stamp stamp;
  bool has_neighbours = false, uses_working_folder = false;  // which the stamp then covers
  std::vector<std::string> warnings;
  std::vector<IndexPart> parts;

  static auto fields(auto& e) {
    return std::tie(e.path, e.stamp, e.has_neighbours, e.uses_working_folder, e.warnings, e.parts);
  }
};

// Threads may share it. If it cannot be written, it warns once and keeps the new parts in memory.
class SavedIndex {
 public:
  enum class State { sound, stale, damaged };

  SavedIndex(const std::filesystem::path& data_folder, Warn warn);

  const std::filesystem::path& path() const { return folder_.path(); }
  // False once a write has failed.
  bool is_saving() const { return can_write_; }
  std::optional<IndexEntry> find(RandomKey key) const;
  // Reads all of the part, and looks at each of its files.
  State check(const IndexPart& part);
  Blob rows_of(const IndexPart& part);

  // Waits for any other process that is writing, and returns whether one has written since this was opened.
  bool begin_writing();
  // Stores the rows, and fills in where. `names` end each with a zero byte.
  void add_part(IndexPart& part, std::string rows, std::string_view names);
  // The directory is saved now and then, so that a build that is killed is not lost.
  void add_entry(RandomKey key, const IndexEntry& entry);
  // Only after the rows_of() all that is needed. It does nothing if writing was not begun.
  void end_writing();

 private:
  void load_directory();
  void save_directory();
  std::shared_ptr<const MappedFile> volume_named(const std::string& name);
  std::optional<std::string> bytes_of(const IndexPart& part);
  void append(IndexPart& part, std::string_view bytes);
  void drop_waste();
  template <class Write>
  bool try_to(const Write& write);

  IndexFolder folder_;
  Warn warn_;
  mutable std::recursive_mutex mutex_;
  std::map<uint64_t, IndexEntry> entries_;
  uint64_t directory_checksum_ = 0;
  bool is_directory_damaged_ = false, can_write_ = true;
  std::map<std::string, std::shared_ptr<const MappedFile>> volumes_;
  std::optional<File> lock_, new_volume_;
  uint64_t new_bytes_ = 0;
  Stopwatch since_saved_;
};

}  // namespace ds::data
