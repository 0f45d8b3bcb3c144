#include "data/text/text_file.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "common/error.h"
#include "data/text/unicode.h"

namespace ds::data {
namespace {

using namespace std::string_view_literals;

enum class Encoding { utf8, utf16_little, utf16_big };

// With no byte order mark, UTF-16 shows in the zero half of an ASCII first character.
Encoding encoding_of(std::string_view bytes) {
  if (bytes.size() < 2) return Encoding::utf8;
  if (bytes.starts_with("\xFF\xFE") || (bytes[0] != 0 && bytes[1] == 0)) return Encoding::utf16_little;
  if (bytes.starts_with("\xFE\xFF") || (bytes[0] == 0 && bytes[1] != 0)) return Encoding::utf16_big;
  return Encoding::utf8;
}

[[noreturn]] void refuse_binary(const std::filesystem::path& path, std::string_view bytes) {
  if (bytes.starts_with("\x1F\x8B")) fail("{} is compressed with gzip; unpack it first", path.string());
  if (bytes.starts_with("PK\x03\x04")) fail("{} is a zip archive or a spreadsheet; save it as text", path.string());
  if (encoding_of(bytes) != Encoding::utf8) fail("{} is not text in UTF-8 or UTF-16", path.string());
  const std::string_view before = bytes.substr(0, bytes.find('\0'));
  fail("{} is not text: line {} has a zero byte", path.string(), std::count(before.begin(), before.end(), '\n') + 1);
}

// Reads to the end rather than by size, so that a pipe will do.
std::string read_bytes(const std::filesystem::path& path) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rbe"), &std::fclose);
  if (!file && errno == ENOENT) fail("{} does not exist", path.string());
  std::string bytes;
  char block[16384];
  while (const size_t count = file ? std::fread(block, 1, sizeof block, file.get()) : 0) {
    bytes.append(block, count);
    const bool has_zero = std::string_view(block, count).find('\0') != std::string_view::npos;
    if (has_zero && encoding_of(bytes) == Encoding::utf8) refuse_binary(path, bytes);
  }
  if (!file || std::ferror(file.get()) != 0) {
    const int cause = errno;
    fail("cannot read {}: {}", path.string(), std::generic_category().message(cause));
  }
  return bytes;
}

std::string from_utf16(const std::filesystem::path& path, std::string_view bytes, bool big_endian) {
  const auto unit_at = [&](size_t offset) -> char32_t {
    if (offset + 2 > bytes.size()) refuse_binary(path, bytes);
    const auto first = static_cast<unsigned char>(bytes[offset]),
               second = static_cast<unsigned char>(bytes[offset + 1]);
    return big_endian ? first << 8 | second : second << 8 | first;
  };
  constexpr char32_t kHighSurrogate = 0xD800, kLowSurrogate = 0xDC00, kSurrogateMask = 0xFC00;
  std::string text;
  for (size_t offset = 0; offset < bytes.size(); offset += 2) {
    char32_t value = unit_at(offset);
    if (value == 0 || (value & kSurrogateMask) == kLowSurrogate) refuse_binary(path, bytes);
    if ((value & kSurrogateMask) == kHighSurrogate) {
      const char32_t low = unit_at(offset += 2);
      if ((low & kSurrogateMask) != kLowSurrogate) refuse_binary(path, bytes);
      value = 0x10000 + ((value - kHighSurrogate) << 10) + (low - kLowSurrogate);
    }
    text += to_utf8(value);
  }
  return text;
}

// A byte order mark may start any line, where files were joined. "\r\r\n" comes of converting line ends twice.
void tidy_lines(std::string& text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  const std::string_view source = text;
  size_t kept = 0;
  for (size_t i = 0; i < source.size(); ++i) {
    if ((kept == 0 || text[kept - 1] == '\n') && source.substr(i).starts_with(kByteOrderMark)) {
      i += kByteOrderMark.size() - 1;
    } else if (source[i] != '\r') {
      text[kept++] = source[i];
    } else if (!source.substr(i + 1).starts_with("\n"sv) && !source.substr(i + 1).starts_with("\r\n"sv)) {
      text[kept++] = '\n';
    }
  }
  text.resize(kept);
}

}  // namespace

std::string read_text_file(const std::filesystem::path& path) {
  std::string text = read_bytes(path);
  const Encoding encoding = encoding_of(text);
  if (encoding != Encoding::utf8) text = from_utf16(path, text, encoding == Encoding::utf16_big);
  tidy_lines(text);
  return text;
}

}  // namespace ds::data
