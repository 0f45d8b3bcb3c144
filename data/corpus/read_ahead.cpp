#include "data/corpus/read_ahead.h"

#include <algorithm>

#include "common/file.h"
#include "data/shards/blocks.h"

namespace ds::data {
namespace {

// Reading a gap this short costs less than a seek over it.
constexpr int64_t kLongestGap = 64 << 10;
// A segment needs little of a long recording.
constexpr int64_t kLongestWithSegments = 4 << 20;

bool extend(ReadAhead::Stretch& stretch, std::string_view shard, const Member& next) {
  Member& bytes = stretch.bytes;
  if (stretch.shard != shard || bytes.block != next.block) return false;
  if (bytes.is_in_block()) return true;
  if (next.offset < bytes.offset || next.offset > bytes.offset + bytes.bytes + kLongestGap) return false;
  bytes.bytes = std::max(bytes.bytes, next.offset + next.bytes - bytes.offset);
  return true;
}

void read_through(const ReadAhead::Stretch& stretch, std::string& buffer, const std::stop_token& stop) try {
  constexpr int64_t kBytesPerRead = 4 << 20;
  buffer.resize(kBytesPerRead);
  const File file = File::open(stretch.shard);
  for (int64_t done = 0; done < stretch.bytes.bytes && !stop.stop_requested(); done += kBytesPerRead)
    file.read_at(stretch.bytes.offset + done, buffer.data(), std::min(kBytesPerRead, stretch.bytes.bytes - done));
} catch (const std::exception&) {
  return;
}

}  // namespace

std::vector<ReadAhead::Stretch> ReadAhead::stretches_of(const Corpus& corpus, std::vector<int64_t> indices) {
  std::ranges::sort(indices);
  std::vector<Stretch> stretches;
  for (const int64_t index : indices) {
    const Utterance row = corpus[index];
    if (!row.member || (row.segment && !row.member->is_in_block() && row.member->bytes > kLongestWithSegments))
      continue;
    if (stretches.empty() || !extend(stretches.back(), row.audio, *row.member))
      stretches.push_back({row.audio, *row.member});
  }
  return stretches;
}

ReadAhead::ReadAhead(const Corpus& corpus, std::vector<int64_t> indices) {
  std::vector<Stretch> stretches = stretches_of(corpus, std::move(indices));
  if (stretches.empty()) return;
  for (const Stretch& stretch : stretches)
    blocks_.push_back(stretch.bytes.is_in_block() ? Block::of(stretch.shard, stretch.bytes) : nullptr);
  reader_ = std::jthread([blocks = blocks_, all = std::move(stretches)](const std::stop_token& stop) {
    std::string buffer;
    for (size_t i = 0; i < all.size() && !stop.stop_requested(); ++i)
      blocks[i] ? blocks[i]->unpack() : read_through(all[i], buffer, stop);
  });
}

}  // namespace ds::data
