#include "data/audio/truncation.h"

#include <algorithm>
#include <charconv>

namespace ds::data {
namespace {

[[noreturn]] void fail_as_cut_short(const ByteSource& bytes) {
  fail("{} is cut short: it holds less audio than it declares", bytes.name());
}

}  // namespace

std::optional<WavData> find_wav_data(const ByteSource& bytes) {
  // Writers that cannot seek back put 0, or a size near 2^31 or 2^32, in the header.
  constexpr uint64_t kSmallestPlaceholder = 0x7FFF0000;
  constexpr int kMaxChunks = 1000;
  const std::string head = bytes.read(0, 12);
  if (!head.ends_with("WAVE")) return std::nullopt;
  const bool big_endian = head.starts_with("RIFX");
  WavData data{.offset = 12, .file_size = static_cast<int64_t>(integer_at(head, 4, 4, big_endian)) + 8};
  for (int chunks = 0; chunks < kMaxChunks; ++chunks) {
    const std::string chunk = bytes.read(data.offset, 8);
    if (chunk.size() < 8) break;
    const uint64_t size = integer_at(chunk, 4, 4, big_endian);
    data.offset += 8;
    if (chunk.starts_with("data")) {
      if (!data.size && size < kSmallestPlaceholder) data.size = size;
      if (size >= kSmallestPlaceholder && data.file_size == bytes.size()) data.size = data.size.value_or(size);
      return data;
    }
    if (chunk.starts_with("ds64")) data.size = integer_at(bytes.read(data.offset + 8, 7), 0, 7);
    data.offset += static_cast<int64_t>(size + size % 2);
  }
  return std::nullopt;
}

bool wav_runs_on(const ByteSource& bytes, const WavData& data) {
  constexpr size_t kMostPadding = 512;
  if (!data.size) return true;
  const int64_t end = data.offset + *data.size;
  std::string rest = bytes.read(end, kMostPadding);
  if (rest.size() < kMostPadding && *data.size > 0) return false;
  if (*data.size % 2 == 1 && rest.starts_with('\0')) rest.erase(0, 1);
  if (rest.starts_with("RIFF"))
    fail("{} is several WAV files, joined byte by byte. Join them with sox or ffmpeg instead", bytes.name());
  const auto is_of_a_name = [](char c) { return c == ' ' || c == '_' || (c > 0 && std::isalnum(c) != 0); };
  const bool is_chunk = rest.size() >= 8 && std::all_of(rest.begin(), rest.begin() + 4, is_of_a_name) &&
                        end + static_cast<int64_t>(std::min(integer_at(rest, 4, 4), integer_at(rest, 4, 4, true))) <
                            std::max(data.file_size, bytes.is_pipe() ? 0 : bytes.size());
  return !rest.empty() && !is_chunk && !rest.starts_with("ID3") && !rest.starts_with("APETAGEX");
}

// A size that counts the header too is a common slip, and one that the file's own size belies is another.
void require_whole_wav(const ByteSource& bytes, const WavData& data) {
  if (!data.size || data.offset + *data.size <= bytes.size() || data.file_size == bytes.size()) return;
  if (*data.size != bytes.size() && *data.size != bytes.size() - 8) fail_as_cut_short(bytes);
}

void require_whole_sphere(const ByteSource& bytes, int64_t frames) {
  constexpr std::string_view kField = "sample_count -i ";
  const std::string header = bytes.read(0, 1024);
  int64_t declared = 0;
  if (const size_t at = header.find(kField); at != std::string::npos)
    std::from_chars(&header[at + kField.size()], header.data() + header.size(), declared);
  if (declared > frames) fail_as_cut_short(bytes);
}

// Its last page must be complete. The end-of-stream flag is not asked for: recorders omit it.
void require_whole_ogg(const ByteSource& bytes) {
  constexpr int64_t kLongestPage = 65307;
  constexpr size_t kPageHeader = 27;
  const std::string tail = bytes.read(std::max<int64_t>(bytes.size() - kLongestPage, 0), kLongestPage);
  const size_t page = tail.rfind(std::string_view("OggS\0", 5));
  if (page == std::string::npos) return;
  const size_t segments = integer_at(tail, page + kPageHeader - 1, 1);
  size_t end = page + kPageHeader + segments;
  for (size_t i = 0; i < segments; ++i) end += integer_at(tail, page + kPageHeader + i, 1);
  if (end > tail.size()) fail_as_cut_short(bytes);
}

}  // namespace ds::data
