#include "models/import/hub/blob.h"

#include <sha1.h>
#include <sha2.h>

#include <algorithm>
#include <array>
#include <chrono>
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
