#include "data/text/unicode.h"

#include <unicode/bytestream.h>
#include <unicode/normalizer2.h>
#include <unicode/uchar.h>
#include <unicode/utf8.h>

#include <algorithm>

#include <unicode/unistr.h>
#include "common/error.h"

namespace ds::data {
namespace {

// Calls visit(code point, its bytes) as far as the text is valid, and returns the number of valid bytes.
template <class Visit>
size_t scan(std::string_view text, const Visit& visit) {
  size_t offset = 0;
  while (offset < text.size()) {
    const char* start = &text[offset];
    const auto available = static_cast<int32_t>(std::min<size_t>(text.size() - offset, U8_MAX_LENGTH));
    int32_t length = 0;
    UChar32 value = 0;
    U8_NEXT(start, length, available, value);  // NOLINT(bugprone-inc-dec-in-conditions)
    if (value < 0) break;
    visit(static_cast<char32_t>(value), text.substr(offset, length));
    offset += length;
  }
  return offset;
}

template <class Visit>
void scan_whole(std::string_view text, const Visit& visit) {
  const size_t valid = scan(text, visit);
  if (valid == text.size()) return;
  fail("the text is not UTF-8 (byte {} is 0x{:02X}); save the file as UTF-8", valid + 1,
       static_cast<unsigned char>(text[valid]));
}

// `categories` are some of ICU's U_GC_*_MASK.
bool has_category(uint32_t categories, char32_t code_point) {
  return (U_GET_GC_MASK(static_cast<UChar32>(code_point)) & categories) != 0;
}

// ASCII, which is most text, spares the call.
bool is_space(char32_t c) { return (c <= ' ' || c > 0x7F) && u_isUWhiteSpace(static_cast<UChar32>(c)) != 0; }

std::string in_form(std::string_view text, UnicodeForm form) {
  const bool composed = form == UnicodeForm::nfc || form == UnicodeForm::nfkc;
  const bool compatible = form == UnicodeForm::nfkc || form == UnicodeForm::nfkd;
  UErrorCode status = U_ZERO_ERROR;
  const icu::Normalizer2* normalizer = icu::Normalizer2::getInstance(
      nullptr, compatible ? "nfkc" : "nfc", composed ? UNORM2_COMPOSE : UNORM2_DECOMPOSE, status);
  std::string result;
  icu::StringByteSink<std::string> sink(&result);
  if (normalizer != nullptr) normalizer->normalizeUTF8(0, text, sink, nullptr, status);
  if (U_FAILURE(status) != 0) fail("the text cannot be normalised: {}", u_errorName(status));
  return result;
}

// Also finds the highest code point.
std::string with_single_spaces(std::string_view text, char32_t& highest) {
  std::string result;
  result.reserve(text.size());
  bool gap = false;
  scan_whole(text, [&](char32_t code_point, std::string_view bytes) {
    if (is_space(code_point)) {
      gap = !result.empty();
      return;
    }
    if (gap) result += ' ';
    gap = false;
    result += bytes;
    highest = std::max(highest, code_point);
  });
  return result;
}

}  // namespace

bool is_utf8(std::string_view bytes) {
  return scan(bytes, [](char32_t, std::string_view) {}) == bytes.size();
}

std::string as_valid_utf8(std::string_view bytes) {
  std::string text;
  return icu::UnicodeString::fromUTF8(bytes).toUTF8String(text);
}

std::u32string code_points(std::string_view text) {
  std::u32string all;
  scan_whole(text, [&](char32_t code_point, std::string_view) { all += code_point; });
  return all;
}

std::string to_utf8(char32_t code_point) {
  char bytes[U8_MAX_LENGTH] = {};
  size_t length = 0;
  U8_APPEND_UNSAFE(bytes, length, code_point);
  return {bytes, length};
}

std::string normalize_text(std::string_view text, UnicodeForm form) {
  const char32_t first_to_change = form == UnicodeForm::nfc ? 0x300 : 0xA0;
  char32_t highest = 0;
  std::string result = with_single_spaces(text, highest);
  if (highest < first_to_change) return result;
  result = in_form(result, form);
  // The compatibility forms turn a lone accent into a space and a mark.
  return form == UnicodeForm::nfc ? result : with_single_spaces(result, highest);
}

CharacterKind kind_of(char32_t code_point) {
  if (has_category(U_GC_L_MASK, code_point)) return CharacterKind::letter;
  if (has_category(U_GC_M_MASK, code_point)) return CharacterKind::mark;
  if (has_category(U_GC_P_MASK, code_point)) return CharacterKind::punctuation;
  return has_category(U_GC_ND_MASK, code_point) ? CharacterKind::digit : CharacterKind::other;
}

int display_width(std::string_view text) {
  int columns = 0;
  scan(text, [&](char32_t c, std::string_view) {
    if (has_category(U_GC_M_MASK | U_GC_CC_MASK | U_GC_CF_MASK, c)) return;
    const int32_t width = u_getIntPropertyValue(static_cast<UChar32>(c), UCHAR_EAST_ASIAN_WIDTH);
    columns += width == U_EA_WIDE || width == U_EA_FULLWIDTH ? 2 : 1;
  });
  return columns;
}

std::string describe_character(char32_t code_point) {
  std::string number = fmt::format("U+{:04X}", static_cast<uint32_t>(code_point));
  if (has_category(U_GC_CC_MASK | U_GC_CF_MASK | U_GC_CN_MASK, code_point)) return number;
  return fmt::format("'{}' ({})", to_utf8(code_point), number);
}

}  // namespace ds::data
