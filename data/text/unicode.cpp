#include "data/text/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "common/error.h"

namespace ds::data {
namespace {

const utf8proc_uint8_t* bytes_of(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

// Calls visit(code point, its bytes) as far as the text is valid, and returns the number of valid bytes.
template <class Visit>
size_t scan(std::string_view text, const Visit& visit) {
  size_t offset = 0;
  while (offset < text.size()) {
    utf8proc_int32_t value = static_cast<unsigned char>(text[offset]);
    const auto rest = static_cast<utf8proc_ssize_t>(text.size() - offset);
    const utf8proc_ssize_t length = value < 0x80 ? 1 : utf8proc_iterate(bytes_of(text) + offset, rest, &value);
    if (length < 0) break;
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

utf8proc_category_t category(char32_t code_point) {
  return utf8proc_category(static_cast<utf8proc_int32_t>(code_point));
}

// Unicode's White_Space property.
bool is_space(char32_t c) {
  if (c <= 0x85) return c == ' ' || (c >= '\t' && c <= '\r') || c == 0x85;
  const utf8proc_category_t kind = category(c);
  return kind == UTF8PROC_CATEGORY_ZS || kind == UTF8PROC_CATEGORY_ZL || kind == UTF8PROC_CATEGORY_ZP;
}

std::string in_form(std::string_view text, UnicodeForm form) {
  const bool composed = form == UnicodeForm::nfc || form == UnicodeForm::nfkc;
  const bool compatible = form == UnicodeForm::nfkc || form == UnicodeForm::nfkd;
  const auto options = static_cast<utf8proc_option_t>(
      UTF8PROC_STABLE | (composed ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE) | (compatible ? UTF8PROC_COMPAT : 0));
  utf8proc_uint8_t* mapped = nullptr;
  const utf8proc_ssize_t length = utf8proc_map(bytes_of(text), std::ssize(text), &mapped, options);
  const std::unique_ptr<void, decltype(&std::free)> owner(mapped, &std::free);
  if (length < 0) fail("the text cannot be normalised: {}", utf8proc_errmsg(length));
  return {reinterpret_cast<const char*>(mapped), static_cast<size_t>(length)};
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

std::u32string code_points(std::string_view text) {
  std::u32string all;
  scan_whole(text, [&](char32_t code_point, std::string_view) { all += code_point; });
  return all;
}

std::string to_utf8(char32_t code_point) {
  utf8proc_uint8_t bytes[4];
  const utf8proc_ssize_t length = utf8proc_encode_char(static_cast<utf8proc_int32_t>(code_point), bytes);
  return {bytes, bytes + length};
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
  const utf8proc_category_t kind = category(code_point);
  if (kind >= UTF8PROC_CATEGORY_LU && kind <= UTF8PROC_CATEGORY_LO) return CharacterKind::letter;
  if (kind >= UTF8PROC_CATEGORY_MN && kind <= UTF8PROC_CATEGORY_ME) return CharacterKind::mark;
  if (kind >= UTF8PROC_CATEGORY_PC && kind <= UTF8PROC_CATEGORY_PO) return CharacterKind::punctuation;
  return kind == UTF8PROC_CATEGORY_ND ? CharacterKind::digit : CharacterKind::other;
}

int display_width(std::string_view text) {
  int width = 0;
  scan(text, [&](char32_t c, std::string_view) { width += utf8proc_charwidth(static_cast<utf8proc_int32_t>(c)); });
  return width;
}

std::string describe_character(char32_t code_point) {
  const utf8proc_category_t kind = category(code_point);
  std::string number = fmt::format("U+{:04X}", static_cast<uint32_t>(code_point));
  if (kind == UTF8PROC_CATEGORY_CC || kind == UTF8PROC_CATEGORY_CF || kind == UTF8PROC_CATEGORY_CN) return number;
  return fmt::format("'{}' ({})", to_utf8(code_point), number);
}

}  // namespace ds::data
