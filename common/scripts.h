#pragma once

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

namespace ds {

// Whether a UTF-8 character is of a script that puts no spaces between words, such as Chinese, Japanese or Thai.
inline bool is_of_unspaced_script(std::string_view character) {
  // UTF-8 sorts as code points do.
  static constexpr std::array<std::pair<std::string_view, std::string_view>, 8> kBlocks = {{
      {"\u0E00", "\u109F"},          // Thai, Lao, Tibetan, Myanmar
      {"\u1780", "\u17FF"},          // Khmer
      {"\u3005", "\u3007"},          // 々〆〇
      {"\u3040", "\u312F"},          // kana, Bopomofo
      {"\u3400", "\u9FFF"},          // Han
      {"\uF900", "\uFAFF"},          // more Han
      {"\uFF66", "\uFF9F"},          // half-width kana
      {"\U00020000", "\U0003FFFF"},  // rare Han
  }};
  return std::any_of(kBlocks.begin(), kBlocks.end(),
                     [&](const auto& block) { return block.first <= character && character <= block.second; });
}

}  // namespace ds
