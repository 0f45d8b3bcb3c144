#include "models/whisper/timestamp_rules.h"

#include <algorithm>
#include <cmath>

namespace ds::whisper {

std::vector<Token> allowed_with_timestamps(const SpecialTokens& tokens, std::span<const Token> so_far,
                                           std::vector<Token> text, std::span<const float> rest) {
  constexpr int32_t kLatestStart = 50;  // one second
  const auto is_timestamp = [&](const Token& token) { return tokens.is_timestamp(token.id); };
  const bool after_one = !so_far.empty() && is_timestamp(so_far.back());
  const bool has_opened = after_one && (so_far.size() == 1 || is_timestamp(so_far[so_far.size() - 2]));
  const bool has_closed = after_one && !has_opened;
  const auto latest = std::find_if(so_far.rbegin(), so_far.rend(), is_timestamp);
  const int32_t first = latest == so_far.rend() ? tokens.first_timestamp : latest->id + (has_closed ? 0 : 1);
  const int32_t end = has_opened       ? first
                      : so_far.empty() ? std::min(first + kLatestStart + 1, tokens.classes)
                                       : tokens.classes;

  std::vector<Token> allowed;
  double mass = 0;
  for (int32_t id = first; id < end; ++id)
    mass += std::exp(allowed.emplace_back(id, 0, 0, rest[id - tokens.end]).log_prob);
  double text_mass = 0, rest_mass = 0;
  for (const Token& token : text) text_mass += std::exp(token.log_prob);
  for (const float log_prob : rest) rest_mass += std::exp(log_prob);
  text_mass = std::max(text_mass, 1 - rest_mass);
  if (has_closed) {
    text.clear();
    text_mass = 0;
  }
  text.push_back({.id = tokens.end, .log_prob = rest[0]});
  if (!so_far.empty() && mass <= std::exp(std::ranges::max(text, {}, &Token::log_prob).log_prob)) {
    allowed.insert(allowed.end(), text.begin(), text.end());
    mass += text_mass + std::exp(rest[0]);
  }
  for (Token& token : allowed) token.log_prob -= static_cast<float>(std::log(std::max(mass, 1e-300)));
  return allowed;
}

}  // namespace ds::whisper
