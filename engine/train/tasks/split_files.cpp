#include "engine/train/tasks/split_files.h"

#include "common/file.h"

namespace ds {
namespace {

void write_field_lines(const std::filesystem::path& path, const data::Corpus& corpus,
                       std::string_view data::Utterance::*field) {
  constexpr size_t kBytesPerWrite = 1 << 20;
  AtomicFile file(path);
  std::string block;
  for (const data::Utterance& utterance : corpus) {
    (block += utterance.*field) += '\n';
    if (block.size() < kBytesPerWrite) continue;
    file.write(block);
    block.clear();
  }
  file.write(block);
  file.commit();
}

}  // namespace

void write_split_files(const std::filesystem::path& folder, const data::Corpus& trained, const data::Corpus& held_out) {
  write_field_lines(folder / "train-text.txt", trained, &data::Utterance::text);
  write_field_lines(folder / "held-out-ids.txt", held_out, &data::Utterance::id);
}

}  // namespace ds
