#include "data/manifests/content_hash.h"

#include <xxhash.h>

#include <algorithm>
#include <array>

#include "common/file.h"
#include "data/audio/byte_source.h"
#include "data/kaldi/archive.h"
#include "data/kaldi/table.h"
#include "data/manifests/pipes.h"

namespace ds::data {
namespace {

uint64_t hash_of_range(const ByteSource& file, int64_t first, int64_t length) {
  constexpr int64_t kBlockBytes = 4096, kMostBlocks = 16;
  const int64_t blocks = std::min((length + kBlockBytes - 1) / kBlockBytes, kMostBlocks);
  const int64_t bytes = std::min(length, kBlockBytes);
  std::array<char, kBlockBytes> block{};
  uint64_t hash = length;
  for (int64_t i = 0; i < blocks; ++i) {
    file.read(first + (length - bytes) * i / std::max<int64_t>(blocks - 1, 1), block.data(), bytes);
    hash = XXH3_64bits_withSeed(block.data(), bytes, hash);
  }
  return hash;
}

// Every encoding has at least a byte for each value, so that many bytes belong to this matrix alone.
uint64_t hash_of_matrix(std::string_view features) {
  MatrixPlace place = MatrixPlace::parse(features);
  place.rows = place.columns = std::nullopt;
  const MatrixSize size = probe_matrix(place);
  const ByteSource archive(place.path);
  return hash_of_range(archive, static_cast<int64_t>(place.offset.value_or(0)), int64_t{size.rows} * size.columns);
}

// What a command writes may differ from run to run, as it does when sox dithers. Its words and files do not.
uint64_t hash_of_command(const Pipes::Command& command) {
  RandomKey hash(0);
  for (const std::string_view word : fields_of(command.text)) {
    std::error_code is_no_file;
    const std::filesystem::path file = command.folder / word;
    hash = std::filesystem::is_regular_file(file, is_no_file) ? hash / content_hash(file) : hash / word;
  }
  return hash.bits();
}

}  // namespace

uint64_t content_hash(const std::filesystem::path& path) {
  if (is_device_or_pipe(path)) return 0;  // what is read from it would be lost
  const ByteSource file(path);
  return hash_of_range(file, 0, file.size());
}

uint64_t content_hash(const Utterance& utterance, const Pipes* pipes) {
  if (utterance.is_ready()) return hash_of_matrix(utterance.features);
  const std::optional<Pipes::Command> command = pipes != nullptr ? pipes->command_of(utterance.audio) : std::nullopt;
  return command ? hash_of_command(*command) : content_hash(utterance.audio);
}

}  // namespace ds::data
