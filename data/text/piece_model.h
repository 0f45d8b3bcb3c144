// What a SentencePiece model says about spelling. The library installs no header for its file, a protocol buffer, so
// the few fields that matter are read and written here.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ds::data {

// The enumerators have the values of sentencepiece_model.proto.
struct PieceModel {
  enum class Method { unigram = 1, bpe, word, characters };
  enum class Role { normal = 1, unknown, control, user_defined, unused, byte };

  struct Piece {
    std::string text;
    float score = 0;
    Role role = Role::normal;
  };

  std::vector<Piece> pieces;
  Method method = Method::unigram;
  std::string character_map;     // its compiled normalisation; may be empty
  bool marks_first_word = true;  // as if a space came before the text

  // Throws if the bytes are no protocol buffer.
  static PieceModel parse(std::string_view bytes);
  std::string serialized() const;
};

// A SentencePiece model that also has these pieces, as its least likely ones. All else in it stays as it is.
std::string with_more_pieces(std::string bytes, const std::vector<std::string>& texts);

}  // namespace ds::data
