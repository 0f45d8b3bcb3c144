#include "data/corpus/content_hash.h"

#include "common/file.h"
#include "common/random.h"
#include "data/audio/sampled_hash.h"
#include "data/kaldi/archive.h"
#include "data/kaldi/table.h"
#include "data/manifests/pipes.h"

namespace ds::data {
namespace {

// Every encoding has at least a byte for each value, so that many bytes belong to this matrix alone.
uint64_t hash_of_matrix(std::string_view features) {
  MatrixPlace place = MatrixPlace::parse(features);
  place.rows = place.columns = std::nullopt;
  const MatrixSize size = probe_matrix(place);
  const ByteSource archive(place.path);
  return sampled_hash(archive, static_cast<int64_t>(place.offset.value_or(0)), int64_t{size.rows} * size.columns);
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
  return sampled_hash(path);
}

uint64_t content_hash(const Utterance& utterance, const Pipes* pipes) {
  if (utterance.member) return utterance.content;
  if (utterance.is_ready()) return hash_of_matrix(utterance.features);
  const std::optional<Pipes::Command> command = pipes != nullptr ? pipes->command_of(utterance.audio) : std::nullopt;
  return command ? hash_of_command(*command) : content_hash(utterance.audio);
}

}  // namespace ds::data
