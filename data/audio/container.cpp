#include "data/audio/container.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <string_view>

namespace ds::data {
namespace {

using namespace std::string_view_literals;

bool has_at(std::string_view bytes, size_t offset, std::string_view mark) {
  return offset <= bytes.size() && bytes.substr(offset).starts_with(mark);
}

// Bytes past the end count as zero.
uint64_t integer_at(std::string_view bytes, size_t offset, size_t width, bool big_endian = false) {
  uint64_t value = 0;
  for (size_t i = 0; i < width; ++i) {
    const size_t at = offset + (big_endian ? i : width - 1 - i);
    value = value << 8 | (at < bytes.size() ? static_cast<unsigned char>(bytes[at]) : 0);
  }
  return value;
}

std::string unsupported_wav_encoding(uint64_t tag) {
  switch (tag) {
    case 0x0001:  // PCM
    case 0x0002:  // Microsoft ADPCM
    case 0x0003:  // float
    case 0x0006:  // A-law
    case 0x0007:  // mu-law
    case 0x0011:  // IMA ADPCM
    case 0x0031:  // GSM 6.10
    case 0x0038:  // NMS ADPCM
    case 0x0040:  // G.721
    case 0x0055:  // MP3
      return "";
    case 0x0022: return "TrueSpeech in WAV";
    case 0x0045:
    case 0x0064: return "G.726 in WAV";
    case 0x0050: return "MPEG layer 2 in WAV";
    case 0x00FF: return "AAC in WAV";
    case 0x0160:
    case 0x0161: return "Windows Media Audio in WAV";
    case 0x0065:
    case 0x028F: return "G.722 in WAV";
    case 0x2000: return "AC-3 in WAV";
    default: return fmt::format("WAV format tag 0x{:04X}", tag);
  }
}

Container inspect_wav(const ByteSource& file, std::string_view head) {
  // Writers that cannot seek back put a size near 2^31 or 2^32 in the header.
  constexpr uint64_t kSmallestPlaceholder = 0x7FFF0000;
  constexpr uint64_t kExtensible = 0xFFFE;
  constexpr int kMaxChunks = 1000;
  const bool big_endian = head.starts_with("RIFX");
  const auto file_size = static_cast<uint64_t>(file.size());

  Container container;
  std::optional<uint64_t> rf64_size;
  int64_t offset = 12;
  for (int chunks = 0; chunks < kMaxChunks && offset + 8 <= file.size(); ++chunks) {
    const std::string chunk = file.read(offset, 40);
    const uint64_t size = integer_at(chunk, 4, 4, big_endian);
    if (chunk.starts_with("ds64")) rf64_size = integer_at(chunk, 16, 8);
    if (chunk.starts_with("fmt ") && offset + 8 + size <= file_size) {
      const uint64_t tag = integer_at(chunk, 8, 2, big_endian);
      container.unsupported = unsupported_wav_encoding(tag == kExtensible ? integer_at(chunk, 32, 2, big_endian) : tag);
    }
    if (chunk.starts_with("data")) {
      const uint64_t present = file_size - (offset + 8);
      container.cut_short = rf64_size.value_or(size < kSmallestPlaceholder ? size : 0) > present;
      const bool finished = integer_at(head, 4, 4, big_endian) + 8 == file_size;
      // libsndfile takes this pair of sizes for "to the end of the file", also past 4 GiB.
      if ((size == 0 || size >= kSmallestPlaceholder) && size < present && !finished && !rf64_size)
        container.mended = {{4, std::string(big_endian ? "\0\0\0\b"sv : "\b\0\0\0"sv)},
                            {offset + 4, std::string(4, '\0')}};
      return container;
    }
    offset += static_cast<int64_t>(8 + size + size % 2);
  }
  return container;
}

Container inspect_sphere(const ByteSource& file) {
  const std::string header = file.read(0, 1024);
  // The number after `name` and its type, or 0.
  const auto field = [&](std::string_view name) {
    int64_t value = 0;
    const size_t at = header.find(name);
    const size_t digits = at == std::string::npos ? at : header.find_first_not_of(' ', at + name.size());
    if (digits != std::string::npos) std::from_chars(&header[digits], header.data() + header.size(), value);
    return static_cast<double>(value);
  };
  if (header.find("embedded-shorten") != std::string::npos) return {.unsupported = "shorten-compressed SPHERE"};
  const double promised = field("sample_count -i") * field("channel_count -i") * field("sample_n_bytes -i");
  return {.cut_short = field("NIST_1A\n") + promised > static_cast<double>(file.size())};
}

// A whole Ogg file has a last page that is complete. Its end-of-stream flag is not asked for: recorders omit it.
Container inspect_ogg(const ByteSource& file, std::string_view head) {
  if (has_at(head, 28, "Speex")) return {.unsupported = "Speex in Ogg"};
  if (has_at(head, 29, "FLAC")) return {.unsupported = "FLAC in Ogg"};
  constexpr int64_t kLongestPage = 65307;
  constexpr size_t kPageHeader = 27;
  const std::string tail = file.read(std::max<int64_t>(file.size() - kLongestPage, 0), kLongestPage);
  const size_t page = tail.rfind("OggS\0"sv);
  if (page == std::string::npos) return {};
  const size_t segments = integer_at(tail, page + kPageHeader - 1, 1);
  size_t end = page + kPageHeader + segments;
  for (size_t i = 0; i < segments; ++i) end += integer_at(tail, page + kPageHeader + i, 1);
  return {.cut_short = end > tail.size()};
}

// An MP3's first frame may be a Xing header, which gives the length of the stream.
Container inspect_mpeg(const ByteSource& file, std::string_view head) {
  int64_t start = 0;
  if (head.starts_with("ID3")) {
    for (size_t i = 6; i < 10; ++i) start = start << 7 | static_cast<int64_t>(integer_at(head, i, 1) & 0x7F);
    start += 10;
  }
  const std::string frame = file.read(start, 64);
  const uint64_t sync = integer_at(frame, 0, 2, /*big_endian=*/true);
  if ((sync & 0xFFF6) == 0xFFF0) return {.unsupported = "AAC"};
  constexpr uint64_t kUtf16Mark = 0xFFFE;
  if ((sync & 0xFFE0) != 0xFFE0 || sync == kUtf16Mark) return {};
  const size_t xing = std::min(frame.find("Xing"), frame.find("Info"));
  if (xing == std::string::npos) return {.is_mp3 = true, .length_is_estimate = true};
  constexpr uint64_t kHasFramesAndBytes = 3;
  const bool has_size = (integer_at(frame, xing + 4, 4, true) & kHasFramesAndBytes) == kHasFramesAndBytes;
  const auto promised = static_cast<int64_t>(integer_at(frame, xing + 12, 4, true));
  return {.cut_short = has_size && promised > file.size(), .is_mp3 = true};
}

}  // namespace

Container inspect_container(const ByteSource& file) {
  struct Signature {
    size_t offset;
    std::string_view mark;
    const char* name;
  };
  static constexpr Signature kUnsupported[] = {
      {4, "ftyp", "MP4 (AAC or ALAC)"},
      {0, "\x1A\x45\xDF\xA3", "WebM or Matroska"},
      {0, "\x30\x26\xB2\x75", "Windows Media Audio"},
      {0, "#!AMR", "AMR"},
      {0, "ajkg", "Shorten"},
      {0, "wvpk", "WavPack"},
      {0, "MAC ", "Monkey's Audio"},
      {8, "AVI ", "AVI"},
  };

  const std::string head = file.read(0, 64);
  if (has_at(head, 8, "WAVE")) return inspect_wav(file, head);
  if (head.starts_with("NIST_1A")) return inspect_sphere(file);
  if (head.starts_with("OggS")) return inspect_ogg(file, head);
  if (head.starts_with("ID3") || head.starts_with("\xFF")) return inspect_mpeg(file, head);
  for (const Signature& signature : kUnsupported) {
    if (has_at(head, signature.offset, signature.mark)) return {.unsupported = signature.name};
  }
  return {};
}

}  // namespace ds::data
