// The field numbers are those of TensorBoard's event.proto, summary.proto and tensor.proto.
#include "engine/train/report/tensorboard_events.h"

#include <fmt/format.h>

#include <array>
#include <bit>
#include <cstring>

namespace ds::report {
namespace {

static_assert(std::endian::native == std::endian::little);

enum WireType { kVarint = 0, kEightBytes = 1, kDelimited = 2, kFourBytes = 5 };

template <class Number>
std::string raw_bytes(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

template <class Number>
Number number_at(std::string_view bytes, size_t offset) {
  Number number;
  std::memcpy(&number, bytes.data() + offset, sizeof number);
  return number;
}

std::string varint(uint64_t number) {
  std::string bytes;
  for (; number >= 0x80; number >>= 7) bytes += static_cast<char>(number | 0x80);
  return bytes + static_cast<char>(number);
}

std::string field_key(int field, WireType type) { return varint(field << 3 | type); }

std::string integer_field(int field, uint64_t number) { return field_key(field, kVarint) + varint(number); }

std::string bytes_field(int field, std::string_view bytes) {
  return (field_key(field, kDelimited) + varint(bytes.size())).append(bytes);
}

// CRC-32C, which zlib lacks, rotated and offset as TFRecord has it.
uint32_t masked_crc(std::string_view bytes) {
  static constexpr std::array<uint32_t, 256> kTable = [] {
    std::array<uint32_t, 256> table{};
    for (uint32_t byte = 0; byte < table.size(); ++byte) {
      table[byte] = byte;
      for (int bit = 0; bit < 8; ++bit) table[byte] = (table[byte] >> 1) ^ ((table[byte] & 1) * 0x82F63B78);
    }
    return table;
  }();
  uint32_t crc = ~0U;
  for (const char byte : bytes) crc = kTable[(crc ^ static_cast<uint8_t>(byte)) & 0xFF] ^ (crc >> 8);
  return std::rotr(~crc, 15) + 0xA282EAD8;
}

// An event starts with its time and its step, which is all that is ever read back.
constexpr size_t kTimeAt = 1, kStepAt = kTimeAt + sizeof(double) + 1;
constexpr size_t kRecordHeader = sizeof(uint64_t) + sizeof(uint32_t);
constexpr int kFileVersion = 3, kSummary = 5, kSessionLog = 7, kSourceMetadata = 10;

std::string event_record(int64_t step, double time, const std::string& content) {
  const std::string event = field_key(1, kEightBytes) + raw_bytes(time) + integer_field(2, step) + content;
  const std::string length = raw_bytes<uint64_t>(event.size());
  return length + raw_bytes(masked_crc(length)) + event + raw_bytes(masked_crc(event));
}

}  // namespace

void EventValues::add_scalar(std::string_view tag, double value) {
  summary_ += bytes_field(1, bytes_field(1, tag) + field_key(2, kFourBytes) + raw_bytes(static_cast<float>(value)));
}

void EventValues::add_markdown(std::string_view tag, std::string_view markdown) {
  constexpr int kStringType = 7;
  const std::string tensor =
      integer_field(1, kStringType) + bytes_field(2, /*no dimensions*/ "") + bytes_field(8, markdown);
  const std::string metadata = bytes_field(1, bytes_field(1, /*the plugin*/ "text"));
  summary_ += bytes_field(1, bytes_field(1, tag) + bytes_field(8, tensor) + bytes_field(9, metadata));
}

std::string EventValues::as_record(int64_t step, double time) const {
  return event_record(step, time, bytes_field(kSummary, summary_));
}

std::string opening_records(double time) {
  constexpr int kSessionStart = 1;
  return event_record(
             0, time,
             bytes_field(kFileVersion, "brain.Event:2") + bytes_field(kSourceMetadata, bytes_field(1, kEventWriter))) +
         event_record(0, time, bytes_field(kSessionLog, integer_field(1, kSessionStart)));
}

void visit_event_times(const File& file, const std::function<void(int64_t, double)>& visit) {
  constexpr uint64_t kLongestEvent = 16 << 20;
  const uint64_t size = file.size();
  std::string header(kRecordHeader, '\0'), event;
  for (uint64_t offset = 0; size - offset >= kRecordHeader; offset += kRecordHeader + event.size()) {
    file.read_at(offset, header.data(), header.size());
    const auto length = number_at<uint64_t>(header, 0);
    if (length <= kStepAt || length > kLongestEvent || length + sizeof(uint32_t) > size - offset - kRecordHeader)
      return;
    event.resize(length + sizeof(uint32_t));
    file.read_at(offset + kRecordHeader, event.data(), event.size());
    if (masked_crc(std::string_view(event).substr(0, length)) != number_at<uint32_t>(event, length)) return;
    uint64_t step = 0;
    size_t next = kStepAt;
    for (int shift = 0; shift < 64 && next < length; shift += 7) {
      step |= static_cast<uint64_t>(event[next] & 0x7F) << shift;
      if ((event[next++] & 0x80) == 0) break;
    }
    if (event[next] == field_key(kSummary, kDelimited)[0])
      visit(static_cast<int64_t>(step), number_at<double>(event, kTimeAt));
  }
}

std::string as_markdown(std::string_view text) {
  std::string markdown;
  for (const char c : text) {
    if (static_cast<unsigned char>(c) < ' ') {
      markdown += ' ';
    } else if (std::string_view("\\`*_{}[]()<>&#!|~").find(c) != std::string_view::npos) {
      markdown += fmt::format("&#{};", static_cast<int>(c));
    } else {
      markdown += c;
    }
  }
  return markdown;
}

}  // namespace ds::report
