#include "hub/blob.h"

#include <sha1.h>
#include <sha2.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <fstream>
#include <map>
#include <random>
#include <thread>
#include <utility>

#include "common/file_blocks.h"

namespace ds::hub {
namespace {

namespace fs = std::filesystem;

constexpr int kMostFruitlessTries = 3;

const uint8_t* bytes_of(std::string_view text) { return reinterpret_cast<const uint8_t*>(text.data()); }

bool has_hash(const File& file, const std::string& hash) {
  std::array<char, SHA256_DIGEST_STRING_LENGTH> hex{};
  if (hash.size() == SHA256_DIGEST_STRING_LENGTH - 1) {
    SHA2_CTX state;
    SHA256Init(&state);
    for_each_block(file, [&](std::string_view block) { SHA256Update(&state, bytes_of(block), block.size()); });
    return hash == SHA256End(&state, hex.data());
  }
  SHA1_CTX state;
  SHA1Init(&state);
  const std::string git_header = fmt::format("blob {}", file.size());
  SHA1Update(&state, bytes_of(git_header), git_header.size() + 1);
  for_each_block(file, [&](std::string_view block) { SHA1Update(&state, bytes_of(block), block.size()); });
  return hash == SHA1End(&state, hex.data());
}

using Progress = std::function<void(uint64_t)>;

// One request for what `part` lacks.
void extend(const Blob& blob, File& part, const Progress& progress) {
  uint64_t done = part.size();
  bool is_first = true;
  const HttpReply reply = http_get(blob.request, done, [&](int status, std::string_view bytes) {
    if (std::exchange(is_first, false) && status == 200) part.truncate(done = 0);
    if (blob.size > 0 && done + bytes.size() > blob.size)
      fail("{} is longer than the {} bytes announced", blob.request.url, blob.size);
    part.write(bytes);
    progress(done += bytes.size());
  });
  if (reply.status == 416 && done > 0) return;  // it lacks nothing, or the checksum will tell
  if (reply.status != 200 && reply.status != 206) fail<Unavailable>("{}: status {}", blob.request.url, reply.status);
  if (done < blob.size) fail<NetworkError>("{}: the answer ended early", blob.request.url);
}

void complete(const Blob& blob, File& part, const Progress& progress) {
  uint64_t furthest = part.size();
  for (int fruitless = 0; blob.size == 0 || part.size() < blob.size;) {
    try {
      return extend(blob, part, progress);
    } catch (const NetworkError& error) {
      fruitless = part.size() > furthest ? 0 : fruitless + 1;
      furthest = std::max(furthest, part.size());
      if (fruitless == kMostFruitlessTries) {
        fail<NetworkError>("the download was cut at {}{} bytes ({}). The same command goes on from there.", part.size(),
                           blob.size > 0 ? fmt::format(" of {}", blob.size) : "", error.what());
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(250) * fruitless);
    }
  }
}

void complete_and_check(const Blob& blob, File& part, const Progress& progress) {
  if (blob.size > 0 && part.size() > blob.size) part.truncate(0);
  for (bool was_resumed = true; was_resumed; part.truncate(0)) {
    was_resumed = part.size() > 0;
    complete(blob, part, progress);
    if (has_hash(part, blob.hash)) return part.sync();
  }
  fail("{} arrived damaged: it does not have the checksum {}. Nothing of it was kept.", blob.request.url, blob.hash);
}

// Other processes' partial files of a blob. Nothing tells whether their writers live, so they are only ever copied.
class Leftovers {
 public:
  explicit Leftovers(const fs::path& path) {
    for (const fs::directory_entry& entry : fs::directory_iterator(path.parent_path())) {
      if (!entry.path().filename().string().starts_with(path.filename().string() + '.')) continue;
      std::error_code gone;
      if (const uint64_t size = entry.file_size(gone); !gone && entry.path().extension() == ".incomplete")
        by_size_.emplace(size, entry.path());
    }
  }

  void copy_longest_to(const fs::path& own) const {
    if (by_size_.empty()) return;
    std::ofstream(own, std::ios::binary) << std::ifstream(by_size_.rbegin()->second, std::ios::binary).rdbuf();
  }

  // Those that have not grown since, and are no longer than what replaces them.
  void remove_idle(uint64_t longest) const {
    for (const auto& [size, path] : by_size_) {
      if (std::error_code gone; size <= longest && fs::file_size(path, gone) == size) fs::remove(path, gone);
    }
  }

 private:
  std::multimap<uint64_t, fs::path> by_size_;
};

}  // namespace

fs::path own_partial_path(const fs::path& path) {
  std::random_device random;
  return fmt::format("{}.{:08x}{:08x}.incomplete", path.string(), random(), random());
}

void download_blob(const Blob& blob, const fs::path& path, const std::function<void(uint64_t)>& progress) {
  // Where huggingface_hub keeps its locks, so that the two take turns as well. They only save traffic: a cluster's
  // disk may have none, or grant one on every machine.
  const fs::path repository = path.parent_path().parent_path();
  const fs::path locks = repository.parent_path() / ".locks" / repository.filename();
  fs::create_directories(locks);
  fs::create_directories(path.parent_path());
  File turn = File::append(locks / (blob.hash + ".lock"));
  while (turn.try_lock() == File::Lock::held_by_another) std::this_thread::sleep_for(std::chrono::milliseconds(100));
  if (fs::exists(path)) return;

  const Leftovers leftovers(path);
  const fs::path own = own_partial_path(path);
  leftovers.copy_longest_to(own);
  try {
    File part = File::append(own);
    complete_and_check(blob, part, progress);
    fs::rename(own, path);
  } catch (const std::exception&) {
    std::error_code gone;
    const bool another_finished = fs::exists(path, gone);
    const uint64_t kept = fs::file_size(own, gone);
    if (!gone) leftovers.remove_idle(kept);
    if (another_finished || kept == 0) fs::remove(own, gone);
    if (!another_finished) throw;
  }
  leftovers.remove_idle(UINT64_MAX);
}

}  // namespace ds::hub
