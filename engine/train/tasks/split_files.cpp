#include "engine/train/tasks/split_files.h"

#include "common/file.h"

namespace ds {
namespace {

void write_field_lines(const std::filesystem::path& path, const data::Corpus& corpus,
                       std::string_view data::Utterance::*field) {
  constexpr size_t kBytesPerWrite = 1 << 20;
  AtomicFile file(path);
  std::string block;
  corpus.for_each("writing " + path.filename().string(), [&](int64_t /*index*/, const data::Utterance& utterance) {
    (block += utterance.*field) += '\n';
    if (block.size() < kBytesPerWrite) return;
    file.write(block);
    block.clear();
  });
  file.write(block);
  file.commit();
}

}  // namespace

void write_training_text(const std::filesystem::path& folder, const data::Corpus& trained) {
  write_field_lines(folder / "train-text.txt", trained, &data::Utterance::text);
}

void write_held_out_ids(const std::filesystem::path& folder, const data::Corpus& held_out) {
  write_field_lines(folder / "held-out-ids.txt", held_out, &data::Utterance::id);
}

}  // namespace ds
