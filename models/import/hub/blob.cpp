#include "models/import/hub/blob.h"

#include <sha1.h>
#include <sha2.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <thread>
#include <utility>
#include <vector>

#include "common/file.h"

namespace ds::hub {
namespace {

namespace fs = std::filesystem;

constexpr int kMostFruitlessTries = 3;

void for_each_block(const File& file, const std::function<void(const uint8_t*, size_t)>& take) {
  std::vector<uint8_t> block(size_t{1} << 20);
  for (uint64_t offset = 0, size = file.size(); offset < size; offset += block.size()) {
    const size_t count = std::min<uint64_t>(block.size(), size - offset);
    file.read_at(offset, block.data(), count);
    take(block.data(), count);
  }
}

bool has_hash(const File& file, const std::string& hash) {
  std::array<char, SHA256_DIGEST_STRING_LENGTH> hex{};
  if (hash.size() == SHA256_DIGEST_STRING_LENGTH - 1) {
    SHA2_CTX state;
    SHA256Init(&state);
    for_each_block(file, [&](const uint8_t* bytes, size_t count) { SHA256Update(&state, bytes, count); });
    return hash == SHA256End(&state, hex.data());
  }
  SHA1_CTX state;
  SHA1Init(&state);
  const std::string git_header = fmt::format("blob {}", file.size());
  SHA1Update(&state, reinterpret_cast<const uint8_t*>(git_header.c_str()), git_header.size() + 1);
  for_each_block(file, [&](const uint8_t* bytes, size_t count) { SHA1Update(&state, bytes, count); });
  return hash == SHA1End(&state, hex.data());
}

// One request for what `part` lacks.
void extend(const Blob& blob, File& part, const std::function<void(uint64_t)>& progress) {
  uint64_t done = part.size();
  bool is_first = true;
  const HttpReply reply = http_get(blob.request, done, [&](int status, std::string_view bytes) {
    if (std::exchange(is_first, false) && status == 200) part.truncate(done = 0);
    if (done + bytes.size() > blob.size) fail("{} is longer than the {} bytes announced", blob.request.url, blob.size);
    part.write(bytes);
    progress(done += bytes.size());
  });
  if (reply.status >= 500 || reply.status == 429) fail<NetworkError>("{}: status {}", blob.request.url, reply.status);
  if (reply.status != 200 && reply.status != 206) fail("{}: status {}", blob.request.url, reply.status);
  if (done < blob.size) fail<NetworkError>("{}: the answer ended early", blob.request.url);
}

void complete(const Blob& blob, File& part, const std::function<void(uint64_t)>& progress) {
  uint64_t furthest = part.size();
  for (int fruitless = 0; part.size() < blob.size;) {
    try {
      extend(blob, part, progress);
    } catch (const NetworkError& error) {
      fruitless = part.size() > furthest ? 0 : fruitless + 1;
      furthest = std::max(furthest, part.size());
      if (fruitless == kMostFruitlessTries) {
        fail<NetworkError>("the download was cut at {} of {} bytes ({}). The same command goes on from there.",
                           part.size(), blob.size, error.what());
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(250) * fruitless);
    }
  }
}

}  // namespace

void download_blob(const Blob& blob, const fs::path& path, const std::function<void(uint64_t)>& progress) {
  // Where huggingface_hub keeps its locks, so that the two take turns as well.
  const fs::path repository = path.parent_path().parent_path();
  const fs::path locks = repository.parent_path() / ".locks" / repository.filename();
  fs::create_directories(locks);
  fs::create_directories(path.parent_path());
  File turn = File::append(locks / (blob.hash + ".lock"));
  while (turn.try_lock() == File::Lock::held_by_another) std::this_thread::sleep_for(std::chrono::milliseconds(100));
  if (fs::exists(path)) return;

  File part = File::append(path.string() + ".incomplete");
  if (part.size() > blob.size) part.truncate(0);
  const bool was_resumed = part.size() > 0;
  complete(blob, part, progress);
  bool is_sound = has_hash(part, blob.hash);
  if (!is_sound && was_resumed) {
    part.truncate(0);
    complete(blob, part, progress);
    is_sound = has_hash(part, blob.hash);
  }
  if (!is_sound) {
    fs::remove(part.path());
    fail("{} arrived damaged: it does not have the checksum {}. Nothing of it was kept.", blob.request.url, blob.hash);
  }
  part.sync();
  fs::rename(part.path(), path);
}

}  // namespace ds::hub
