#include <map>

#include "common/strings.h"
#include "engine/infer/diarize.h"
#include "engine/infer/model_file.h"
#include "engine/runner/agreement.h"
#include "engine/runner/message.h"
#include "models/registry.h"
#include "tools/cli/compute.h"
#include "tools/cli/console.h"
#include "tools/cli/program.h"

namespace ds::cli {
namespace {

struct Options {
  std::string model_path;
  DiarizeOptions decoding;  // only to take and show them; see `given`
  ComputeOptions compute;
  Settings given;

  void describe(OptionList& list) {
    list.group("Model");
    list.add("model-path", model_path, "The model file (required)");
    list.group("Decoding; what is not given here is as the model file has it");
    decoding.describe(list);
    compute.describe(list);
  }
};

struct Recording {
  std::string path, id;
  std::string namesake;  // an earlier path with the same id, if there is one
};

std::vector<Recording> recordings_of(const std::vector<std::string>& paths) {
  std::vector<Recording> recordings;
  std::map<std::string, std::string> path_of;
  for (const std::string& path : paths) {
    // Most often an unset shell variable.
    if (path.empty()) fail<UsageError>("an audio file was given an empty name");
    const std::string id = data::as_field(std::filesystem::path(path).stem().string());
    const auto [first, is_new] = path_of.try_emplace(id, path);
    recordings.push_back({path, id, is_new || id.empty() ? "" : first->second});
  }
  return recordings;
}

struct Outcome {
  std::string rttm, failure;
};

Outcome outcome_of(Stream& stream, const Model& model, const Recording& recording, const DiarizeOptions& options) {
  try {
    if (!recording.namesake.empty())
      fail("its id \"{}\" is also that of {}; rename one, or run them apart", recording.id, recording.namesake);
    return {.rttm = data::as_rttm(recording.id, diarize(stream, model, recording.path, options))};
  } catch (const Error& error) {
    const std::string cause = error.what();
    return {.failure = cause.find(recording.path) == std::string::npos ? recording.path + ": " + cause : cause};
  }
}

// The ranks take a recording each, and the first prints what all found before they take more. Returns how many failed.
int64_t diarize_on_rank(Communicator& ranks, const std::vector<Recording>& recordings, const Options& options) {
  const bool prints = ranks.rank() == 0;
  const std::unique_ptr<Model> model = load_model(options.model_path, ranks.stream(), make_architecture);
  const DiarizeOptions decoding = diarize_options(*model, options.given, prints ? Warn(warn) : nullptr);
  require_agreement(ranks,
                    {{"model", model_checksum(options.model_path)}, {"recordings", std::to_string(recordings.size())}});

  int64_t failed = 0;
  for (size_t first = 0; first < recordings.size(); first += ranks.size()) {
    const size_t mine = first + ranks.rank();
    const Outcome outcome =
        mine < recordings.size() ? outcome_of(ranks.stream(), *model, recordings[mine], decoding) : Outcome();
    std::vector<Message> messages = Message().put(outcome.rttm).put(outcome.failure).exchange(ranks);
    for (size_t rank = 0; rank < messages.size() && first + rank < recordings.size(); ++rank) {
      const Outcome found{messages[rank].take<std::string>(), messages[rank].take<std::string>()};
      failed += found.failure.empty() ? 0 : 1;
      if (!prints) continue;
      if (!found.failure.empty()) {
        warn("skipped " + found.failure);
      } else if (found.rttm.empty()) {
        warn("found no speech in " + recordings[first + rank].path);
      }
      print_result(found.rttm);
    }
  }
  return failed;
}

void run(const CommandLine& command_line) {
  Options options;
  OptionList list;
  options.describe(list);
  Operands audio{.usage = "AUDIO..."};
  if (!command_line.parse(list, "Prints who spoke when in each recording, as RTTM.", &audio)) return;
  if (options.model_path.empty() || audio.words.empty())
    fail<UsageError>("give --model-path and at least one audio file");
  options.decoding.validate();
  options.given = list.given_settings();
  list.warn_about_unused(warn);

  const std::vector<Recording> recordings = recordings_of(audio.words);
  Compute(options.compute).run([&](Communicator& ranks) {
    if (const int64_t failed = diarize_on_rank(ranks, recordings, options); failed > 0)
      fail("{} of {} could not be diarized", failed, counted(std::ssize(recordings), "recording"));
  });
}

}  // namespace
}  // namespace ds::cli

int main(int argc, char** argv) { return ds::cli::run_program("dsengine-diarize", argc, argv, ds::cli::run); }
