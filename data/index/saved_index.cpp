#include "data/index/saved_index.h"

#include <algorithm>
#include <random>
#include <set>
#include <utility>

#include "common/packing.h"
#include "common/strings.h"

namespace ds::data {
namespace {

namespace fs = std::filesystem;

constexpr const char* kDirectory = "directory";

}  // namespace

SavedIndex::SavedIndex(const fs::path& data_folder, Warn warn)
    : folder_(RandomKey(0) / data_folder.native()), warn_(std::move(warn)) {
  load_directory();
}

void SavedIndex::load_directory() {
  const IndexFolder::Loaded directory = folder_.load(kDirectory);
  std::string_view bytes = directory.blob ? directory.blob->bytes() : "";
  is_directory_damaged_ = directory.is_damaged;
  directory_checksum_ = checksum_of(bytes);
  entries_ = directory.blob ? unpack<decltype(entries_)>(bytes) : decltype(entries_)();
}

void SavedIndex::save_directory() {
  folder_.save(kDirectory, [this](const WriteBytes& write) { write(packed(entries_)); });
  since_saved_ = {};
}

std::optional<IndexEntry> SavedIndex::find(RandomKey key) const {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(key.bits());
  return found == entries_.end() ? std::nullopt : std::optional(found->second);
}

std::shared_ptr<const MappedFile> SavedIndex::volume_named(const std::string& name) {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<const MappedFile>& volume = volumes_[name];
  if (!volume) volume = folder_.map(name);
  return volume;
}

std::optional<std::string> SavedIndex::bytes_of(const IndexPart& part) {
  const std::shared_ptr<const MappedFile> volume = volume_named(part.volume);
  const uint64_t size = part.rows_bytes + part.names_bytes;
  if (!volume || part.offset + size > volume->bytes().size()) return std::nullopt;
  std::string bytes(size, '\0');
  volume->file().read_at(part.offset, bytes.data(), size);
  return checksum_of(bytes) == part.checksum ? std::optional(std::move(bytes)) : std::nullopt;
}

SavedIndex::State SavedIndex::check(const IndexPart& part) {
  const std::optional<std::string> bytes = bytes_of(part);
  if (!bytes) return State::damaged;
  Stamp now;
  for (const std::string_view name : split(std::string_view(*bytes).substr(part.rows_bytes), '\0')) {
    if (!name.empty()) now.add(std::string(name));
  }
  return part.files.holds_for(now) ? State::sound : State::stale;
}

Blob SavedIndex::rows_of(const IndexPart& part) {
  if (part.volume.empty()) return part.unsaved;
  const std::shared_ptr<const MappedFile> volume = volume_named(part.volume);
  if (!volume || part.offset + part.rows_bytes > volume->bytes().size())
    fail("the saved index {} was removed while it was being made; start again", path().string());
  return {volume, part.offset, part.rows_bytes};
}

template <class Write>
bool SavedIndex::try_to(const Write& write) {
  const std::lock_guard lock(mutex_);
  try {
    if (can_write_) write();
  } catch (const SystemError& error) {
    can_write_ = false;
    warn_(IndexFolder::not_saved(error));
  }
  return can_write_;
}

bool SavedIndex::begin_writing() {
  try_to([this] { lock_.emplace(folder_.lock(kDirectory)); });
  const uint64_t before = directory_checksum_;
  load_directory();
  volumes_.clear();  // one may have grown
  if (is_directory_damaged_)
    warn_(fmt::format("the saved index {} is damaged, so it is made again", (path() / kDirectory).string()));
  return directory_checksum_ != before;
}

void SavedIndex::append(IndexPart& part, std::string_view bytes) {
  if (!new_volume_) {
    std::random_device random;
    new_volume_.emplace(File::create(path() / fmt::format("{:08x}{:08x}.rows", random(), random())));
  }
  new_volume_->write(bytes);
  part.volume = new_volume_->path().filename();
  part.offset = std::exchange(new_bytes_, new_bytes_ + bytes.size());
}

void SavedIndex::add_part(IndexPart& part, std::string rows, std::string_view names) {
  part.rows_bytes = rows.size();
  part.names_bytes = names.size();
  rows += names;
  part.checksum = checksum_of(rows);
  if (try_to([&] { append(part, rows); })) return;
  rows.resize(part.rows_bytes);
  part.unsaved = Blob(std::move(rows));
}

void SavedIndex::add_entry(RandomKey key, const IndexEntry& entry) {
  constexpr double kSecondsBetweenSaves = 20;
  try_to([&] {
    entries_[key.bits()] = entry;
    if (since_saved_.seconds() > kSecondsBetweenSaves) save_directory();
  });
}

// Forgets the files that are gone, and moves the parts out of any volume that is mostly unused.
void SavedIndex::drop_waste() {
  std::erase_if(entries_, [](const auto& entry) {
    std::error_code unreachable;
    return !fs::exists(entry.second.path, unreachable) && !unreachable;
  });
  std::map<std::string, uint64_t> used;
  for (const auto& [key, entry] : entries_) {
    for (const IndexPart& part : entry.parts) used[part.volume] += part.rows_bytes + part.names_bytes;
  }
  for (auto& [key, entry] : entries_) {
    for (IndexPart& part : entry.parts) {
      if (new_volume_ && part.volume == new_volume_->path().filename()) continue;
      const std::shared_ptr<const MappedFile> volume = volume_named(part.volume);
      if (!volume || 2 * used[part.volume] >= volume->bytes().size()) continue;
      if (const std::optional<std::string> bytes = bytes_of(part)) append(part, *bytes);
    }
  }
}

void SavedIndex::end_writing() {
  if (!lock_) return;
  try_to([this] {
    drop_waste();
    save_directory();
    volumes_.clear();
    std::set<std::string> wanted = {kDirectory};
    if (new_volume_) wanted.insert(new_volume_->path().filename());
    for (const auto& [key, entry] : entries_) {
      for (const IndexPart& part : entry.parts) wanted.insert(part.volume);
    }
    folder_.remove_if([&](const std::string& name) { return !wanted.contains(name); });
  });
}

}  // namespace ds::data
