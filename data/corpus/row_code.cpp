// The rows end to end, and then where each starts. A number takes seven bits a byte. A text is twice its length and
// then its bytes, or else one more than twice the place of an earlier one.
#include "data/corpus/row_code.h"

#include <cstring>
#include <utility>

#include "common/packing.h"

namespace ds::data {
namespace {

enum Has : uint8_t { kPathAsId = 1, kSegment = 2, kMember = 4, kFeatures = 8, kTokenIds = 16 };

class RowCursor {
 public:
  RowCursor(const char* bytes, uint64_t offset) : bytes_(bytes), next_(bytes + offset) {}

  template <class Number = int64_t>
  Number number() {
    uint64_t value = 0;
    for (int shift = 0;; shift += 7) {
      const auto byte = static_cast<uint8_t>(*next_++);
      value |= uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return static_cast<Number>(value);
    }
  }

  uint64_t word() {
    uint64_t value = 0;
    std::memcpy(&value, next_, sizeof value);
    next_ += sizeof value;
    return value;
  }

  std::string_view text() {
    const auto code = number<uint64_t>();
    return code % 2 == 0 ? bytes(code / 2) : RowCursor(bytes_, code / 2).first_text();
  }

 private:
  std::string_view first_text() { return bytes(number<uint64_t>() / 2); }
  std::string_view bytes(uint64_t count) { return {std::exchange(next_, next_ + count), count}; }

  const char* bytes_;
  const char* next_;
};

}  // namespace

void RowEncoder::put(uint64_t number) {
  for (; number >= 0x80; number >>= 7) bytes_ += static_cast<char>(number | 0x80);
  bytes_ += static_cast<char>(number);
}

void RowEncoder::put(std::string_view text, bool may_repeat) {
  if (may_repeat && !text.empty()) {
    const auto [first, is_new] = earlier_.try_emplace(std::string(text), bytes_.size());
    if (!is_new) return put(2 * first->second + 1);
  }
  put(2 * text.size());
  bytes_ += text;
}

void RowEncoder::add(const StoredRow& row) {
  const Utterance& u = row.utterance;
  offsets_.push_back(bytes_.size());
  put((row.id_is_path ? kPathAsId : 0) | (u.segment ? kSegment : 0) | (u.member ? kMember : 0) |
      (u.is_ready() ? kFeatures : 0) | (u.token_ids ? kTokenIds : 0));
  for (const std::string_view text : {u.id, u.text}) put(text, /*may_repeat=*/false);
  for (const std::string_view text : {u.audio, u.speaker, u.language, u.manifest}) put(text, /*may_repeat=*/true);
  const auto put_all = [this](std::initializer_list<int64_t> numbers) {
    for (const int64_t number : numbers) put(number);
  };
  put_all({u.line, u.samples, u.file_rate, u.file_channels, u.channel - kAudibleMix});
  pack(u.content, bytes_);
  if (u.segment) put_all({u.segment->first, u.segment->count});
  if (u.member) put_all({static_cast<int64_t>(u.member->kind), u.member->block, u.member->offset, u.member->bytes});
  if (u.is_ready()) {
    put(u.features, /*may_repeat=*/false);
    put_all({u.frames, u.width});
  }
  if (u.token_ids) {
    for (const std::string_view text : {*u.token_ids, u.tokens}) put(text, /*may_repeat=*/false);
    put(u.token_classes);
  }
}

std::string RowEncoder::finish() {
  for (const uint64_t offset : offsets_) pack(offset, bytes_);
  bytes_.shrink_to_fit();
  return std::move(bytes_);
}

StoredRow decode_row(std::string_view bytes, int64_t rows, int64_t index) {
  RowCursor in(bytes.data(), RowCursor(bytes.data(), bytes.size() - (rows - index) * sizeof(uint64_t)).word());
  const int has = in.number<int>();
  StoredRow row{.id_is_path = (has & kPathAsId) != 0};
  Utterance& u = row.utterance;
  for (std::string_view* text : {&u.id, &u.text, &u.audio, &u.speaker, &u.language, &u.manifest}) *text = in.text();
  u.line = in.number();
  u.samples = in.number();
  u.file_rate = in.number<int32_t>();
  u.file_channels = in.number<int16_t>();
  u.channel = static_cast<int16_t>(in.number() + kAudibleMix);
  u.content = in.word();
  if ((has & kSegment) != 0) u.segment = Segment{in.number(), in.number()};
  if ((has & kMember) != 0) u.member = Member{in.number<Member::Kind>(), in.number(), in.number(), in.number()};
  if ((has & kFeatures) != 0) {
    u.features = in.text();
    u.frames = in.number<int32_t>();
    u.width = in.number<int32_t>();
  }
  if ((has & kTokenIds) != 0) {
    u.token_ids = in.text();
    u.tokens = in.text();
    u.token_classes = in.number<int32_t>();
  }
  return row;
}

}  // namespace ds::data
