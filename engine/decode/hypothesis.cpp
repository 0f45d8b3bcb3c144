#include "engine/decode/hypothesis.h"

#include <algorithm>

namespace ds {

std::vector<int32_t> ids_of(std::span<const Token> tokens) {
  std::vector<int32_t> ids(tokens.size());
  std::ranges::transform(tokens, ids.begin(), &Token::id);
  return ids;
}

std::vector<Token> tokens_of(std::span<const int32_t> ids) {
  std::vector<Token> tokens(ids.size());
  std::ranges::transform(ids, tokens.begin(), [](int32_t id) { return Token{.id = id}; });
  return tokens;
}

void delay(std::span<Token> tokens, int64_t frames) {
  for (Token& token : tokens) {
    if (!token.has_frames()) continue;
    token.first_frame += frames;
    token.end_frame += frames;
  }
}

}  // namespace ds
