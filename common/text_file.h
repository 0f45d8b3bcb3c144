// The one place where files become text, however they were saved: unpacked from gzip, turned into UTF-8 from the
// encoding that a byte order mark names, without that mark, and with "\n" for every kind of line end. Other bytes are
// passed on unchecked, so that a reader can name the line of a bad one. Everything here throws, naming the file, if it
// cannot be read or is not text.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

namespace ds {

constexpr size_t kMostLineBytes = size_t{8} << 20;

// Reads once from start to end, so that a pipe will do, and holds little at a time. A view lasts until the next call.
class TextStream {
 public:
  explicit TextStream(const std::filesystem::path& path);
  // Of bytes that outlive it, and are not gzipped.
  TextStream(std::string name, std::string_view bytes);
  ~TextStream();

  const std::string& name() const { return name_; }
  // For a reader that does not go by lines, and has a limit of its own.
  void allow_long_lines() { limits_lines_ = false; }

  // The next `bytes`, or all that is left. They stay unread.
  std::string_view peek(size_t bytes);
  // Some more text; none at the end.
  std::string_view next_block();
  // Without its "\n". Returns false at the end.
  bool next_line(std::string_view& line);
  // Of the line that next_line() gave last, from 1.
  int64_t line_number() const { return lines_given_; }

 private:
  class Decoder;

  bool fill();
  void tidy(bool at_end);

  std::string name_;
  std::unique_ptr<Decoder> decoder_;
  std::string untidy_, text_;  // the stages; each holds what the next has not taken
  size_t given_ = 0;           // of text_
  int64_t lines_given_ = 0, lines_tidied_ = 0;
  size_t line_bytes_ = 0;  // of the line that is being tidied
  bool limits_lines_ = true, ended_ = false;
};

std::string read_text_file(const std::filesystem::path& path);

// "wav.scp" for "wav.scp.gz", for what a name says of a file's kind.
std::filesystem::path without_gz(const std::filesystem::path& path);
// `path`, unless only `path`.gz is there.
std::filesystem::path plain_or_gz(const std::filesystem::path& path);

}  // namespace ds
