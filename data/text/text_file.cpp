#include "data/text/text_file.h"

#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <new>
#include <system_error>

#include "common/error.h"
#include "common/outputs.h"
#include "common/strings.h"
#include "data/text/unicode.h"

namespace ds::data {
namespace {

constexpr size_t kTextBlockBytes = 1 << 14;

void refuse_other_packing(const std::string& name, std::string_view start) {
  if (start.starts_with("PK\x03\x04")) fail("{} is a zip archive or a spreadsheet; save it as text", name);
  if (start.starts_with("\xFD\x37zXZ") || start.starts_with("\x28\xB5\x2F\xFD") ||
      (start.starts_with("BZh") && start.find("1AY&SY") == 4))
    fail("{} is compressed with xz, zstd or bzip2, and only gzip is read; unpack it first", name);
}

}  // namespace

// The bytes of a file, unpacked if they are gzip.
class TextStream::Bytes {
 public:
  explicit Bytes(const std::string& name) : name_(name), file_(std::fopen(name.c_str(), "rbe"), &std::fclose) {
    if (!file_ && errno == ENOENT) fail("{} does not exist", name);
    if (!file_) fail_to_read();
    outputs::note_input(name);
    read_stored();
    is_gzip_ = stored_.starts_with("\x1F\x8B");
    constexpr int kGzipWrapper = 16;
    if (is_gzip_ && inflateInit2(&zlib_, MAX_WBITS + kGzipWrapper) != Z_OK) throw std::bad_alloc();
  }
  Bytes(const Bytes&) = delete;
  Bytes& operator=(const Bytes&) = delete;
  ~Bytes() {
    if (is_gzip_) inflateEnd(&zlib_);
  }

  // A whole block, or less only at the end. Returns false if nothing is left.
  bool append_to(std::string& bytes) {
    const size_t before = bytes.size();
    if (is_gzip_) {
      bytes.resize(before + kTextBlockBytes);
      bytes.resize(before + unpack(&bytes[before]));
    } else {
      bytes += stored_;
      read_stored();
    }
    return bytes.size() > before;
  }

 private:
  [[noreturn]] void fail_to_read() const {
    const int cause = errno;
    fail("cannot read {}: {}", name_, std::generic_category().message(cause));
  }

  void read_stored() {
    stored_ = {block_, std::fread(block_, 1, sizeof block_, file_.get())};
    if (std::ferror(file_.get()) != 0) fail_to_read();
    stored_bytes_ += stored_.size();
  }

  size_t unpack(char* block) {
    zlib_.next_out = reinterpret_cast<Bytef*>(block);
    zlib_.avail_out = kTextBlockBytes;
    while (zlib_.avail_out > 0) {
      if (stored_.empty()) read_stored();
      if (stored_.empty() && !in_member_) break;
      zlib_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(stored_.data()));
      zlib_.avail_in = stored_.size();
      const int status = inflate(&zlib_, Z_NO_FLUSH);
      stored_.remove_prefix(stored_.size() - zlib_.avail_in);
      if (status != Z_OK && status != Z_STREAM_END)
        fail("{} is a gzip file that is {}", name_, status == Z_BUF_ERROR ? "cut short" : "damaged");
      in_member_ = status == Z_OK;
      if (!in_member_) inflateReset(&zlib_);  // joined files are one
    }
    const size_t count = kTextBlockBytes - zlib_.avail_out;
    limit_expansion(count);
    return count;
  }

  // Manifests shrink by 3 to 40 times, and a run of one byte by 1000.
  void limit_expansion(size_t more) {
    constexpr uint64_t kAlwaysAllowed = 4 << 20, kMostRatio = 250;
    unpacked_bytes_ += more;
    if (unpacked_bytes_ > kAlwaysAllowed && unpacked_bytes_ > kMostRatio * stored_bytes_)
      fail("{} unpacks to over {} times its size, which is the limit; if it is sound, gunzip it", name_, kMostRatio);
  }

  const std::string& name_;
  std::unique_ptr<FILE, int (*)(FILE*)> file_;
  char block_[kTextBlockBytes];
  std::string_view stored_;  // what is left of block_
  uint64_t stored_bytes_ = 0, unpacked_bytes_ = 0;
  z_stream zlib_{};
  bool is_gzip_ = false, in_member_ = false;
};

TextStream::TextStream(const std::filesystem::path& path)
    : name_(path.string()), bytes_(std::make_unique<Bytes>(name_)) {}

TextStream::~TextStream() = default;

std::string_view TextStream::peek(size_t bytes) {
  while (text_.size() - given_ < bytes && fill()) {
  }
  return std::string_view(text_).substr(given_, bytes);
}

std::string_view TextStream::next_block() {
  const std::string_view block = peek(kTextBlockBytes);
  given_ += block.size();
  return block;
}

bool TextStream::next_line(std::string_view& line) {
  size_t end = text_.find('\n', given_);
  while (end == std::string::npos) {
    const size_t searched = text_.size() - given_;
    if (!fill()) break;
    end = text_.find('\n', searched);
  }
  if (given_ == text_.size()) return false;
  line = std::string_view(text_).substr(given_, end - given_);
  given_ = std::min(given_ + line.size() + 1, text_.size());
  ++lines_given_;
  return true;
}

// Drops the text that was given, and takes a block through every stage. Returns false if there was none left.
bool TextStream::fill() {
  if (ended_) return false;
  text_.erase(0, given_);
  given_ = 0;
  ended_ = !bytes_->append_to(raw_);
  decode(ended_);
  tidy(ended_);
  return true;
}

void TextStream::decode(bool at_end) {
  if (encoding_ == Encoding::unknown) {
    refuse_other_packing(name_, raw_);
    // With no byte order mark, UTF-16 shows in the zero half of an ASCII first character.
    const bool one_zero = raw_.size() >= 2 && (raw_[0] == 0) != (raw_[1] == 0);
    encoding_ = Encoding::utf8;
    if (raw_.starts_with("\xFF\xFE") || (one_zero && raw_[1] == 0)) encoding_ = Encoding::utf16_little;
    if (raw_.starts_with("\xFE\xFF") || (one_zero && raw_[0] == 0)) encoding_ = Encoding::utf16_big;
  }
  if (encoding_ != Encoding::utf8) return decode_utf16(at_end);
  const size_t zero = raw_.find('\0');
  untidy_.append(raw_, 0, zero);
  raw_.clear();
  if (zero != std::string::npos) refuse_binary();
}

void TextStream::decode_utf16(bool at_end) {
  constexpr char32_t kHighSurrogate = 0xD800, kLowSurrogate = 0xDC00, kSurrogateMask = 0xFC00;
  size_t offset = 0;
  const auto next_unit = [&]() -> char32_t {
    if (offset + 2 > raw_.size()) refuse_binary();
    const auto first = static_cast<unsigned char>(raw_[offset++]), second = static_cast<unsigned char>(raw_[offset++]);
    return encoding_ == Encoding::utf16_big ? first << 8 | second : second << 8 | first;
  };
  const size_t lookahead = at_end ? 0 : 3;
  while (offset + lookahead < raw_.size()) {
    char32_t value = next_unit();
    if (value == 0 || (value & kSurrogateMask) == kLowSurrogate) refuse_binary();
    if ((value & kSurrogateMask) == kHighSurrogate) {
      const char32_t low = next_unit();
      if ((low & kSurrogateMask) != kLowSurrogate) refuse_binary();
      value = 0x10000 + ((value - kHighSurrogate) << 10) + (low - kLowSurrogate);
    }
    untidy_ += to_utf8(value);
  }
  raw_.erase(0, offset);
}

// A byte order mark may start any line, where files were joined. "\r\r\n" comes of converting line ends twice.
void TextStream::tidy(bool at_end) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  std::string_view rest = untidy_;
  const size_t lookahead = at_end ? 0 : 2;
  while (rest.size() > lookahead) {
    size_t taken = 1;
    if (line_bytes_ == 0 && rest.starts_with(kByteOrderMark)) {
      taken = kByteOrderMark.size();
    } else if (rest[0] != '\n' && rest[0] != '\r') {
      taken = std::find_if(rest.begin(), rest.end(), [](char c) { return c == '\n' || c == '\r'; }) - rest.begin();
      text_.append(rest, 0, taken);
      line_bytes_ += taken;
      if (limits_lines_ && line_bytes_ > kMostLineBytes)
        fail("{} line {} is longer than the limit of {} MiB", name_, lines_tidied_ + 1, kMostLineBytes >> 20);
    } else if (!rest.starts_with("\r\n") && !rest.starts_with("\r\r\n")) {
      text_ += '\n';
      line_bytes_ = 0;
      ++lines_tidied_;
    }
    rest.remove_prefix(taken);
  }
  untidy_.erase(0, untidy_.size() - rest.size());
}

void TextStream::refuse_binary() const {
  if (encoding_ != Encoding::utf8) fail("{} is not text in UTF-8 or UTF-16", name_);
  fail("{} is not text: line {} has a zero byte", name_,
       lines_tidied_ + std::count(untidy_.begin(), untidy_.end(), '\n') + 1);
}

std::string read_text_file(const std::filesystem::path& path) {
  TextStream stream(path);
  std::string text;
  for (std::string_view block = stream.next_block(); !block.empty(); block = stream.next_block()) text += block;
  return text;
}

std::filesystem::path without_gz(const std::filesystem::path& path) {
  return ascii_lower(path.extension().string()) == ".gz" ? std::filesystem::path(path).replace_extension() : path;
}

std::filesystem::path plain_or_gz(const std::filesystem::path& path) {
  std::error_code unreachable;
  const std::filesystem::path packed = path.string() + ".gz";
  return !std::filesystem::exists(path, unreachable) && std::filesystem::exists(packed, unreachable) ? packed : path;
}

}  // namespace ds::data
