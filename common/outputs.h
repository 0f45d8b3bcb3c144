// The one rule for what a command may write, as in docs/reference/files.md. A program adds its outputs, and checks
// them before its work and again before it writes. The state belongs to the process, because an input is recognised
// where it is opened, however indirectly the command names it.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace ds::outputs {

enum class Kind {
  file,
  folder,   // stands for all that is in it, but for hidden names
  updated,  // a file that it is the command's job to read and replace; it only may not be another output too
};

struct Output {
  std::string name;  // in messages: "--report"
  std::filesystem::path path;
  Kind kind = Kind::file;
  // Whether the file that is there now was written by this program, and needs no --overwrite.
  std::function<bool(const std::filesystem::path&)> is_own;
  std::string advice;  // a last sentence for the refusal of another file
};

// A program's command, from start to end. Outside one, as in the library, inputs are not noted.
class Command {
 public:
  explicit Command(bool overwrites);
  Command(const Command&) = delete;
  Command& operator=(const Command&) = delete;
  ~Command();
};

// Throws UsageError if an output of another name is at the same place, or one would have to be a folder for the other.
void add(Output output);

// File::open(), read_small_file() and TextStream call this. A program need do so only for what it has yet to open, or
// leaves to the library. A path that leads to no regular file is passed over.
void note_input(const std::filesystem::path& path);
// The files directly in a folder are inputs whether they are opened or not, unless they are the program's own.
void note_input_folder(const std::filesystem::path& folder);

// Throws UsageError if an output would replace an input, or another file with no leave to. Then makes the folders of
// the files, and throws Error if one cannot be written to.
void check_all();
// The same for one that was added.
void check(const std::filesystem::path& path);
// Whether check() would refuse it only for the lack of --overwrite.
bool needs_overwrite(const std::filesystem::path& path);

// Checks an output, and replaces it whole or not at all.
void write(const std::filesystem::path& path, std::string_view bytes);

// For Output::is_own: whether `mark` is in the file's first kilobyte, or the file is empty.
bool is_marked(const std::filesystem::path& path, std::string_view mark);

// The name that `path` stands for once its links are followed, whether or not a file is there. It stops at a device
// or a pipe.
std::filesystem::path link_target(std::filesystem::path path);

}  // namespace ds::outputs
