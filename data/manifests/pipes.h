// The shell commands that a wav.scp or a lhotse recording may give in place of an audio file.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace ds {
class Option;
class OptionList;
}  // namespace ds

namespace ds::data {

// Holds the user's leave to run commands, and what they wrote. Copies share the files, which last as long as any does.
class Pipes {
 public:
  struct Command {
    std::string text;
    std::filesystem::path folder;  // that it runs in; empty for the working directory
  };

  Pipes() : Pipes(false) {}
  explicit Pipes(bool allowed);

  // Adds --allow-pipes. It counts only on the command line, so neither a recipe nor a model file can turn it on. The
  // list must last as long as commands are run.
  void describe(OptionList& list);

  bool is_allowed() const;
  // The path of a file with the audio that `command`, which has no closing |, writes when it runs in the folder
  // `base`. A command runs once, however often and from however many threads it is asked for. Throws if that is not
  // allowed, or if it fails or writes no audio, with the end of its standard error.
  std::string audio_of(std::string_view command, const std::filesystem::path& base) const;
  // The command that wrote this file, if one did.
  std::optional<Command> command_of(std::string_view audio) const;

 private:
  class Spool;

  bool allowed_;
  const Option* option_ = nullptr;
  std::shared_ptr<Spool> spool_;
};

// Pipes::audio_of(), where null allows nothing.
std::string audio_of_command(const Pipes* pipes, std::string_view command, const std::filesystem::path& base);

}  // namespace ds::data
