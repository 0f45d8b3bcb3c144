// The texts and the remark end to end; for each row twice the end of its text, plus one if it has a text; their number.
#include "data/corpus/text_column.h"

#include <cstring>

#include "common/packing.h"

namespace ds::data {

void TextColumn::Writer::add(int64_t position, std::string_view text) {
  constexpr size_t kBytesPerWrite = 1 << 20;
  ends_.resize(position, 2 * bytes_);
  bytes_ += text.size();
  ends_.push_back(2 * bytes_ + 1);
  unwritten_ += text;
  if (unwritten_.size() < kBytesPerWrite) return;
  write_(unwritten_);
  unwritten_.clear();
}

void TextColumn::Writer::finish(std::string_view remark) {
  write_(unwritten_ += remark);
  write_({reinterpret_cast<const char*>(ends_.data()), ends_.size() * sizeof(uint64_t)});
  write_(packed(std::ssize(ends_)));
}

TextColumn::TextColumn(Blob written) : blob_(std::move(written)) {
  const std::string_view bytes = blob_.bytes();
  std::string_view count = bytes.substr(bytes.size() - sizeof rows_);
  rows_ = unpack<int64_t>(count);
  ends_ = bytes.data() + bytes.size() - (rows_ + 1) * sizeof(uint64_t);
  remark_ = {bytes.data() + end_of(rows_ - 1) / 2, ends_};
}

uint64_t TextColumn::end_of(int64_t position) const {
  uint64_t end = 0;
  if (position >= 0) std::memcpy(&end, ends_ + position * sizeof end, sizeof end);
  return end;
}

void TextColumn::replace(int64_t position, std::string_view& text) const {
  if (position >= rows_ || end_of(position) % 2 == 0) return;
  text = {blob_.bytes().data() + end_of(position - 1) / 2, blob_.bytes().data() + end_of(position) / 2};
}

}  // namespace ds::data
