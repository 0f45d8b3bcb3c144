#include "data/index/index_folder.h"

#include <sys/stat.h>
#include <xxhash.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "common/packing.h"

namespace ds::data {
namespace {

namespace fs = std::filesystem;

// Raise it whenever the layout changes, or rows come to be read, probed, spelt or screened otherwise.
constexpr int kIndexVersion = 1;

fs::path index_root() {
  for (const auto& [variable, rest] : {std::pair{"DSENGINE_INDEX_FOLDER", ""},
                                       {"XDG_CACHE_HOME", "dsengine/index"},
                                       {"HOME", ".cache/dsengine/index"}}) {
    if (const char* value = std::getenv(variable); value != nullptr && *value != '\0') return fs::path(value) / rest;
  }
  return {};
}

class Checksum {
 public:
  Checksum() { XXH3_64bits_reset(state_.get()); }

  void add(std::string_view bytes) { XXH3_64bits_update(state_.get(), bytes.data(), bytes.size()); }
  uint64_t value() const { return XXH3_64bits_digest(state_.get()); }

 private:
  std::unique_ptr<XXH3_state_t, XXH_errorcode (*)(XXH3_state_t*)> state_{XXH3_createState(), XXH3_freeState};
};

// It reads the file and not its mapping, whose pages would count as this process's.
bool ends_with_its_checksum(const File& file) {
  constexpr uint64_t kBlockBytes = 1 << 18;
  uint64_t stored = 0;
  if (file.size() < sizeof stored) return false;
  const uint64_t size = file.size() - sizeof stored;
  file.read_at(size, &stored, sizeof stored);
  Checksum checksum;
  std::string block;
  for (uint64_t offset = 0; offset < size; offset += block.size()) {
    block.resize(std::min(kBlockBytes, size - offset));
    file.read_at(offset, block.data(), block.size());
    checksum.add(block);
  }
  return checksum.value() == stored;
}

}  // namespace

IndexFolder::IndexFolder(RandomKey name) {
  if (const fs::path root = index_root(); !root.empty())
    path_ = root / fmt::format("{:016x}", (name / DS_VERSION / kIndexVersion).bits());
}

File IndexFolder::lock(std::string_view name) const {
  if (path_.empty()) fail<SystemError>("there is no home folder");
  std::error_code error;
  fs::create_directories(path_.parent_path(), error);
  // Only its owner may read it, since it holds transcripts.
  if (!error && ::mkdir(path_.c_str(), S_IRWXU) != 0 && errno != EEXIST) error.assign(errno, std::generic_category());
  if (error) fail<SystemError>("cannot make the folder {}: {}", path_.string(), error.message());
  File file = File::append(path_ / fmt::format("{}.lock", name));
  file.wait_for_lock();
  return file;
}

std::shared_ptr<const MappedFile> IndexFolder::map(const std::string& name) const try {
  if (path_.empty()) return nullptr;
  File file = File::open(path_ / name);
  file.share_lock();
  return std::make_shared<const MappedFile>(std::move(file));
} catch (const Error&) {
  return nullptr;
}

void IndexFolder::save(const std::string& name, const std::function<void(const WriteBytes&)>& write) const {
  AtomicFile file(path_ / name);
  Checksum checksum;
  write([&](std::string_view bytes) {
    checksum.add(bytes);
    file.write(bytes);
  });
  file.write(packed(checksum.value()));
  file.commit_unsynced();
}

IndexFolder::Loaded IndexFolder::load(const std::string& name) const {
  const std::shared_ptr<const MappedFile> file = map(name);
  if (!file) return {};
  if (!ends_with_its_checksum(file->file())) return {.is_damaged = true};
  return {Blob(file, 0, file->bytes().size() - sizeof(uint64_t))};
}

// On a network disk, removing a file would crash a run on another machine that has it mapped.
void IndexFolder::remove_if(const std::function<bool(const std::string& name)>& is_unwanted) const {
  std::error_code only_costs_room;
  for (const fs::directory_entry& entry : fs::directory_iterator(path_, only_costs_room)) {
    if (entry.path().extension() == ".lock" || !is_unwanted(entry.path().filename())) continue;
    if (File::append(entry.path()).try_lock() == File::Lock::taken) fs::remove(entry.path(), only_costs_room);
  }
}

std::string IndexFolder::not_saved(const SystemError& error) {
  return fmt::format("the index is kept in memory and not saved: {}. DSENGINE_INDEX_FOLDER names another place for it",
                     error.what());
}

uint64_t checksum_of(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

}  // namespace ds::data
