#include "tools/transcribe/inputs.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>

#include "common/error.h"
#include "common/strings.h"
#include "data/audio/folder.h"

namespace ds::cli {
namespace {

namespace fs = std::filesystem;

std::string last_cause() { return std::generic_category().message(errno); }

std::string spool_folder() {
  const char* chosen = std::getenv("TMPDIR");
  return chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
}

FILE* nameless_file() {
  std::string path = spool_folder() + "/dsengine-XXXXXX";
  const int descriptor = ::mkstemp(path.data());
  if (descriptor < 0)
    fail("cannot keep piped audio in {}: {}. Set TMPDIR to another folder", spool_folder(), last_cause());
  ::unlink(path.c_str());
  return ::fdopen(descriptor, "w");
}

Input open_input(const std::string& file, fs::path stem) {
  Input input{.file = file, .stem = std::move(stem)};
  try {
    std::error_code reported_on_opening;
    if (file == "-" || fs::is_fifo(file, reported_on_opening)) input.spool = std::make_shared<Spool>(file);
    input.audio = dsengine::Audio::from_file(input.spool ? input.spool->path() : file);
  } catch (const std::runtime_error& error) {
    input.problem = error.what();
  }
  return input;
}

void add_folder(const std::string& folder, std::vector<Input>& inputs) try {
  std::vector<fs::path> files = data::files_under(folder, "folder");
  std::erase_if(files, [](const fs::path& file) {
    return !data::names_audio(file) || file.filename().string().starts_with('.');
  });
  if (files.empty()) fail("{} holds no audio files", folder);
  for (const fs::path& file : files)
    inputs.push_back(open_input(file, file.lexically_relative(folder).replace_extension()));
} catch (const Error& error) {
  inputs.push_back({.file = folder, .problem = error.what()});
}

}  // namespace

Spool::Spool(const std::string& pipe) : file_(nameless_file(), std::fclose) {
  const std::unique_ptr<FILE, int (*)(FILE*)> opened(pipe == "-" ? nullptr : std::fopen(pipe.c_str(), "r"),
                                                     std::fclose);
  FILE* from = pipe == "-" ? stdin : opened.get();
  if (from == nullptr || !file_) fail("cannot read it: {}", last_cause());
  std::vector<char> block(size_t{1} << 16);
  while (const size_t count = std::fread(block.data(), 1, block.size(), from)) {
    if (std::fwrite(block.data(), 1, count, file_.get()) != count || std::fflush(file_.get()) != 0)
      fail("cannot keep piped audio in {}: {}. Set TMPDIR to another folder", spool_folder(), last_cause());
  }
  if (std::ferror(from) != 0) fail("cannot read it: {}", last_cause());
}

std::string Spool::path() const { return fmt::format("/proc/self/fd/{}", ::fileno(file_.get())); }

std::string Input::named(std::string message) const {
  const std::string shown = name();
  if (spool) {
    const std::string hidden = spool->path();
    for (size_t at = message.find(hidden); at != std::string::npos; at = message.find(hidden, at + shown.size()))
      message.replace(at, hidden.size(), shown);
  }
  return message.find(shown) == std::string::npos ? shown + ": " + message : message;
}

std::vector<Input> open_inputs(const std::vector<std::string>& operands) {
  // Most often an unset shell variable.
  if (std::count(operands.begin(), operands.end(), "") > 0) fail<UsageError>("an audio file was given an empty name");
  const auto from_stdin = std::count(operands.begin(), operands.end(), "-");
  if (from_stdin > 1) fail<UsageError>("standard input can be read only once");
  if (from_stdin > 0 && ::isatty(STDIN_FILENO) != 0)
    fail<UsageError>("standard input is a terminal; pipe audio into it");
  std::vector<Input> inputs;
  for (const std::string& operand : operands) {
    if (std::error_code unreachable; operand != "-" && fs::is_directory(operand, unreachable)) {
      add_folder(operand, inputs);
    } else {
      inputs.push_back(open_input(operand, operand == "-" ? "stdin" : fs::path(operand).stem()));
    }
  }
  return inputs;
}

}  // namespace ds::cli
