#include "data/text/piece_model.h"

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "common/error.h"

namespace ds::data {
namespace {

// A field's number times 8, plus its encoding.
constexpr uint64_t kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5;
constexpr uint64_t kPieceTag = 1 << 3 | kBytes, kTrainerTag = 2 << 3 | kBytes, kNormalizerTag = 3 << 3 | kBytes;
constexpr uint64_t kTextTag = 1 << 3 | kBytes, kScoreTag = 2 << 3 | kFixed32, kRoleTag = 3 << 3 | kVarint;
constexpr uint64_t kMethodTag = 3 << 3 | kVarint;
constexpr uint64_t kCharacterMapTag = 2 << 3 | kBytes, kFirstWordTag = 3 << 3 | kVarint;

struct ProtoField {
  uint64_t tag = 0, number = 0;
  std::string_view bytes;
};

std::string_view take_bytes(std::string_view& rest, uint64_t count) {
  if (count > rest.size()) fail("the SentencePiece model is cut short");
  const std::string_view taken = rest.substr(0, count);
  rest.remove_prefix(count);
  return taken;
}

uint64_t take_varint(std::string_view& rest) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const uint64_t byte = static_cast<uint8_t>(take_bytes(rest, 1)[0]);
    value |= (byte & 0x7F) << shift;
    if (byte < 0x80) return value;
  }
  fail("the SentencePiece model has a number of more than 64 bits");
}

std::vector<ProtoField> proto_fields(std::string_view message) {
  std::vector<ProtoField> fields;
  while (!message.empty()) {
    ProtoField& field = fields.emplace_back(ProtoField{.tag = take_varint(message)});
    switch (field.tag & 7) {
      case kVarint: field.number = take_varint(message); break;
      case kFixed64: field.bytes = take_bytes(message, 8); break;
      case kBytes: field.bytes = take_bytes(message, take_varint(message)); break;
      case kFixed32: field.bytes = take_bytes(message, 4); break;
      default: fail("the SentencePiece model has a field of an unknown encoding");
    }
  }
  return fields;
}

std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

std::string number_field(uint64_t tag, uint64_t value) { return varint(tag) + varint(value); }
std::string bytes_field(uint64_t tag, const std::string& bytes) { return number_field(tag, bytes.size()) + bytes; }

PieceModel::Piece parse_piece(std::string_view message) {
  PieceModel::Piece piece;
  for (const ProtoField& field : proto_fields(message)) {
    if (field.tag == kTextTag) piece.text = field.bytes;
    if (field.tag == kScoreTag) std::memcpy(&piece.score, field.bytes.data(), sizeof(float));
    if (field.tag == kRoleTag) piece.role = static_cast<PieceModel::Role>(field.number);
  }
  return piece;
}

std::string piece_field(const PieceModel::Piece& piece) {
  std::string score(sizeof(float), '\0');
  std::memcpy(score.data(), &piece.score, sizeof(float));
  return bytes_field(kPieceTag, bytes_field(kTextTag, piece.text) + varint(kScoreTag) + score +
                                    number_field(kRoleTag, static_cast<uint64_t>(piece.role)));
}

}  // namespace

PieceModel PieceModel::parse(std::string_view bytes) {
  PieceModel model;
  for (const ProtoField& part : proto_fields(bytes)) {
    if (part.tag == kPieceTag) model.pieces.push_back(parse_piece(part.bytes));
    if (part.tag != kTrainerTag && part.tag != kNormalizerTag) continue;
    for (const ProtoField& field : proto_fields(part.bytes)) {
      if (part.tag == kTrainerTag && field.tag == kMethodTag) model.method = static_cast<Method>(field.number);
      if (part.tag == kNormalizerTag && field.tag == kCharacterMapTag) model.character_map = field.bytes;
      if (part.tag == kNormalizerTag && field.tag == kFirstWordTag) model.marks_first_word = field.number != 0;
    }
  }
  return model;
}

std::string PieceModel::serialized() const {
  std::string bytes;
  for (const Piece& piece : pieces) bytes += piece_field(piece);
  bytes += bytes_field(kTrainerTag, number_field(kMethodTag, static_cast<uint64_t>(method)));
  return bytes + bytes_field(kNormalizerTag, bytes_field(kCharacterMapTag, character_map) +
                                                 number_field(kFirstWordTag, marks_first_word ? 1 : 0));
}

// A protocol buffer's repeated field may go on after the other fields.
std::string with_more_pieces(std::string bytes, const std::vector<std::string>& texts) {
  float least = 0;
  for (const PieceModel::Piece& piece : PieceModel::parse(bytes).pieces) least = std::min(least, piece.score);
  for (const std::string& text : texts) bytes += piece_field({text, --least});
  return bytes;
}

}  // namespace ds::data
