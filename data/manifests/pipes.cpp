#include "data/manifests/pipes.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <optional>
#include <utility>

#include "common/file.h"
#include "common/options.h"
#include "common/strings.h"
#include "data/audio/audio_file.h"
#include "data/kaldi/table.h"
#include "data/manifests/paths.h"
#include "data/manifests/shell.h"

namespace ds::data {
namespace {

namespace fs = std::filesystem;

// The file of `flac -c -d -s FILE`, with which LibriSpeech's recipes list a thousand hours. We decode the same samples.
std::optional<std::string> file_decoded_by_flac(std::string_view command) {
  if (command.find_first_of("|&;<>()$`\\\"'*?[{~#=") != std::string_view::npos) return std::nullopt;
  const std::vector<std::string_view> words = fields_of(command);
  if (words.size() < 3 || words[0] != "flac" || !words.back().ends_with(".flac")) return std::nullopt;
  std::string flags;
  for (size_t i = 1; i + 1 < words.size(); ++i) {
    if (!words[i].starts_with('-')) return std::nullopt;
    flags += words[i].substr(1);
  }
  std::sort(flags.begin(), flags.end());
  if (flags != "cd" && flags != "cds") return std::nullopt;
  return std::string(words.back());
}

void run_into_file(const std::string& command, const fs::path& folder, const std::string& path) {
  constexpr uint64_t kMostBytes = uint64_t{4} << 30;  // what a WAV header can declare
  File file = File::create(path);
  uint64_t bytes = 0;
  run_shell(command, folder, [&](std::string_view block) {
    if ((bytes += block.size()) > kMostBytes) fail("it wrote more than the limit of 4 GiB");
    file.write(block);
  });
  probe_audio(AudioSource(path).called("its output"));
}

}  // namespace

class Pipes::Spool {
 public:
  std::string output_of(const std::string& command, const fs::path& folder) {
    Output& output = find(command, folder);
    const std::lock_guard lock(output.mutex);
    try {
      if (!std::exchange(output.has_run, true)) run_into_file(command, folder, output.path);
    } catch (const Error& error) {
      output.problem = fmt::format("the command \"{:.200}\" failed: {}", command, error.what());
      std::error_code goes_with_the_folder;
      fs::remove(output.path, goes_with_the_folder);
    }
    if (!output.problem.empty()) throw Error(output.problem);
    return output.path;
  }

  std::optional<Command> command_of(std::string_view audio) {
    const std::lock_guard lock(mutex_);
    const auto found = commands_.find(audio);
    return found != commands_.end() ? std::optional(found->second) : std::nullopt;
  }

 private:
  struct Output {
    std::mutex mutex;
    bool has_run = false;
    std::string path, problem;
  };

  Output& find(const std::string& command, const fs::path& folder) {
    const std::lock_guard lock(mutex_);
    if (!scratch_) scratch_.emplace();
    const auto [place, is_new] = outputs_.try_emplace({command, folder.string()});
    if (is_new) {
      place->second.path = scratch_->path() / fmt::format("{}.wav", outputs_.size());
      commands_[place->second.path] = {command, folder};
    }
    return place->second;
  }

  std::mutex mutex_;
  std::optional<ScratchFolder> scratch_;
  std::map<std::pair<std::string, std::string>, Output> outputs_;
  std::map<std::string_view, Command> commands_;  // by their outputs' paths
};

Pipes::Pipes(bool allowed) : allowed_(allowed), spool_(std::make_shared<Spool>()) {}

void Pipes::describe(OptionList& list) {
  option_ = &list.add("allow-pipes", allowed_, "Run the shell commands in a wav.scp; only for files that you trust")
                 .command_line_only();
}

bool Pipes::is_allowed() const { return allowed_ && (option_ == nullptr || option_->given()); }

std::string Pipes::audio_of(std::string_view command, const fs::path& base) const {
  command = trim(command);
  if (!is_allowed())
    fail("\"{:.80} |\" is a command, which is never run without --allow-pipes on the command line", command);
  if (const std::optional<std::string> file = file_decoded_by_flac(command)) return resolve_path(*file, base);
  return spool_->output_of(std::string(command), base);
}

std::optional<Pipes::Command> Pipes::command_of(std::string_view audio) const { return spool_->command_of(audio); }

std::string audio_of_command(const Pipes* pipes, std::string_view command, const fs::path& base) {
  return (pipes != nullptr ? *pipes : Pipes()).audio_of(command, base);
}

}  // namespace ds::data
