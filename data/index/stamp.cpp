#include "data/index/stamp.h"

#include <sys/stat.h>
#include <xxhash.h>

#include <array>

#include "common/outputs.h"

namespace ds::data {

void Stamp::add(const std::string& path, Time read_from) {
  using namespace std::chrono_literals;
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return add_text("absent");
  outputs::note_input(path);  // a saved index spares it from being opened
  const std::array<int64_t, 5> facts = {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
                                        status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
  hash_ = XXH3_64bits_withSeed(facts.data(), sizeof facts, hash_);
  // A second write within one tick of the file system's clock would leave the same times.
  const auto changed = std::chrono::seconds(status.st_ctim.tv_sec) + std::chrono::nanoseconds(status.st_ctim.tv_nsec);
  const auto tick = status.st_ctim.tv_nsec == 0 ? 2000ms : 20ms;
  if (changed + tick > read_from.time_since_epoch()) distrust();
}

void Stamp::add_text(std::string_view text) { hash_ = XXH3_64bits_withSeed(text.data(), text.size(), hash_); }

}  // namespace ds::data
