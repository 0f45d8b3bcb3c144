#include "common/text_file.h"

#include <unicode/ucnv.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

#include "common/error.h"
#include "common/outputs.h"
#include "common/strings.h"

namespace ds {

constexpr size_t kTextBlockBytes = 1 << 14;

// From a file to blocks of UTF-8.
class TextStream::Decoder {
 public:
  explicit Decoder(const std::string& name) : name_(name), file_(gzopen(name.c_str(), "rbe"), &gzclose) {
    if (!file_ && errno == ENOENT) fail("{} does not exist", name);
    if (!file_) fail_to_read();
    outputs::note_input(name);
  }

  Decoder(const std::string& name, std::string_view bytes) : name_(name), file_(nullptr, &gzclose), memory_(bytes) {}

  // Returns false if nothing is left.
  bool append_to(std::string& text) {
    const bool is_first = unpacked_bytes_ == 0;
    const std::string_view bytes = next_bytes();
    if (is_first) choose_encoding(bytes);
    if (from_.isValid() != 0) {
      convert(bytes, text);
    } else {
      text += bytes;
    }
    return !bytes.empty();
  }

 private:
  [[noreturn]] void fail_to_read() const {
    const int cause = errno;
    fail<SystemError>("cannot read {}: {}", name_, std::generic_category().message(cause));
  }

  std::string_view next_bytes() {
    if (!file_) {
      const std::string_view bytes = memory_.substr(unpacked_bytes_, kTextBlockBytes);
      unpacked_bytes_ += std::ssize(bytes);
      return bytes;
    }
    const int count = gzread(file_.get(), block_.data(), block_.size());
    int status = Z_OK;
    gzerror(file_.get(), &status);
    if (status == Z_ERRNO) fail_to_read();
    if (status != Z_OK) fail("{} is a gzip file that is {}", name_, status == Z_BUF_ERROR ? "cut short" : "damaged");
    // Manifests shrink by 3 to 40 times, and a run of one byte by 1000. A pipe has no offset, and so no limit.
    constexpr int64_t kAlwaysAllowed = 4 << 20, kMostRatio = 250;
    unpacked_bytes_ += count;
    const int64_t stored = unpacked_bytes_ > kAlwaysAllowed ? gzoffset(file_.get()) : -1;
    if (stored >= 0 && unpacked_bytes_ > kMostRatio * stored)
      fail("{} unpacks to over {} times its size, which is the limit; if it is sound, gunzip it", name_, kMostRatio);
    return {block_.data(), static_cast<size_t>(count)};
  }

  void choose_encoding(std::string_view start) {
    encoding_ = ucnv_detectUnicodeSignature(start.data(), static_cast<int32_t>(start.size()), nullptr, &status_);
    if (encoding_ == nullptr || std::string_view(encoding_) == "UTF-8") return;
    from_.adoptInstead(ucnv_open(encoding_, &status_));
    to_.adoptInstead(ucnv_open("UTF-8", &status_));
    ucnv_setToUCallBack(from_.getAlias(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &status_);
    require_decoded();
  }

  // A character may span two blocks. No bytes mean the end.
  void convert(std::string_view bytes, std::string& text) {
    constexpr size_t kMostGrowth = 4;
    const size_t before = text.size();
    text.resize(before + kMostGrowth * (bytes.size() + pivot_.size()));
    const char* source = bytes.data();
    char* target = &text[before];
    ucnv_convertEx(to_.getAlias(), from_.getAlias(), &target, text.data() + text.size(), &source, source + bytes.size(),
                   pivot_.data(), &pivot_first_, &pivot_end_, pivot_.data() + pivot_.size(), /*reset=*/0,
                   /*flush=*/static_cast<UBool>(bytes.empty()), &status_);
    require_decoded();
    text.resize(target - text.data());
  }

  void require_decoded() const {
    if (U_FAILURE(status_) != 0)
      fail("{} is not text in {}, which its byte order mark names; save it again as UTF-8", name_, encoding_);
  }

  const std::string& name_;
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
  std::string_view memory_;  // in place of a file
  std::array<char, kTextBlockBytes> block_{};
  int64_t unpacked_bytes_ = 0;
  const char* encoding_ = nullptr;
  icu::LocalUConverterPointer from_, to_;  // none for UTF-8
  std::array<UChar, 512> pivot_{};
  UChar *pivot_first_ = pivot_.data(), *pivot_end_ = pivot_.data();
  UErrorCode status_ = U_ZERO_ERROR;
};

TextStream::TextStream(const std::filesystem::path& path)
    : name_(path.string()), decoder_(std::make_unique<Decoder>(name_)) {}

TextStream::TextStream(std::string name, std::string_view bytes)
    : name_(std::move(name)), decoder_(std::make_unique<Decoder>(name_, bytes)) {}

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
  ended_ = !decoder_->append_to(untidy_);
  if (const size_t zero = untidy_.find('\0'); zero != std::string::npos) {
    fail(
        "{} is not text: line {} has a zero byte. Save a spreadsheet as CSV, save UTF-16 with a byte order mark or as "
        "UTF-8, and unpack anything but gzip",
        name_, lines_tidied_ + std::count(untidy_.data(), &untidy_[zero], '\n') + 1);
  }
  tidy(ended_);
  return true;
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

}  // namespace ds
