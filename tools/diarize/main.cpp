#include <map>

#include "common/outputs.h"
#include "common/strings.h"
#include "common/text_file.h"
#include "data/corpus/content_hash.h"
#include "data/manifests/kaldi_directory.h"
#include "data/manifests/pipes.h"
#include "engine/infer/diarize.h"
#include "engine/model/model_file.h"
#include "engine/runner/agreement.h"
#include "engine/runner/rounds.h"
#include "models/open/open_model.h"
#include "tools/cli/compute.h"
#include "tools/cli/console.h"
#include "tools/cli/download.h"
#include "tools/cli/peers/invocation.h"
#include "tools/cli/program.h"
#include "tools/cli/recipe.h"
#include "tools/cli/results.h"
#include "tools/cli/shared_work.h"

namespace ds::cli {
namespace {

struct Options {
  std::string config, model_path, model_conf, output;
  DiarizeOptions decoding;  // only to take and show them; see `given`
  data::Pipes pipes;
  ComputeOptions compute;
  Settings given, shared;

  void describe(OptionList& list) {
    describe_recipes(list, config);
    list.add("output", output, "Write the RTTM to this file, and not to standard output");
    list.group("Model");
    list.add("model-path", model_path, "The model file (required)");
    list.add("model-conf", model_conf, "The YAML file of an EEND_PyTorch checkpoint, if it is not beside it");
    pipes.describe(list);
    list.group("Decoding; what is not given here is as the model file has it");
    decoding.describe(list);
    compute.describe(list);
  }
};

struct Recording {
  std::string path, id;
  std::string problem;  // why it cannot be used
};

// An audio file, a wav.scp, or a Kaldi directory that has one.
std::vector<Recording> recordings_in(const std::filesystem::path& path, const data::Pipes& pipes) {
  // Most often an unset shell variable.
  if (path.empty()) fail<UsageError>("an audio file was given an empty name");
  std::error_code unreachable;
  const bool is_directory = std::filesystem::is_regular_file(plain_or_gz(path / "wav.scp"), unreachable);
  if (!is_directory && ascii_lower(without_gz(path).extension().string()) != ".scp")
    return {{.path = path.string(), .id = data::as_field(path.stem().string())}};

  const std::filesystem::path index = is_directory ? plain_or_gz(path / "wav.scp") : path;
  const auto directory =
      data::KaldiDirectory::read(index.parent_path(), data::KaldiDirectory::Source::audio, index, &pipes);
  const auto place = [&](int64_t line) { return fmt::format("{} line {}", index.string(), line); };
  std::vector<Recording> recordings;
  recordings.reserve(directory.recordings.size());
  for (const data::KaldiRecording& r : directory.recordings)
    recordings.push_back({r.problem.empty() ? r.audio : place(r.line), data::as_field(r.id), r.problem});
  for (const data::KaldiStrayLine& stray : directory.stray_lines) {
    if (stray.file == directory.recordings_file) recordings.push_back({place(stray.line), "", stray.problem});
  }
  if (recordings.empty()) fail("{} lists no recordings", index.string());
  return recordings;
}

std::vector<Recording> recordings_of(const std::vector<std::string>& operands, const data::Pipes& pipes) {
  std::vector<Recording> recordings;
  std::map<std::string, std::string> path_of;
  for (const std::string& operand : operands) {
    for (Recording& recording : recordings_in(operand, pipes)) {
      const auto [first, is_new] = path_of.try_emplace(recording.id, recording.path);
      if (!is_new && !recording.id.empty()) {
        recording.problem =
            fmt::format("its id \"{}\" is also that of {}; rename one, or run them apart", recording.id, first->second);
      }
      recordings.push_back(std::move(recording));
    }
  }
  return recordings;
}

// Their names and audio, in order. One that cannot be read fails when its turn comes.
std::string describe_recordings(const std::vector<Recording>& recordings, const data::Pipes& pipes) {
  RandomKey hash(0);
  for (const Recording& recording : recordings) {
    hash = hash / recording.id;
    try {
      hash = hash / data::content_hash({.audio = recording.path}, &pipes);
    } catch (const Error&) {
      hash = hash / "unreadable";
    }
  }
  return fmt::format("{} with hash {:016x}", recordings.size(), hash.bits());
}

// The ranks take a recording each, and the first prints what all found before they take more. Returns how many failed.
int64_t diarize_on_rank(Communicator& ranks, const std::vector<Recording>& recordings, const Options& options,
                        Precision precision) {
  const bool prints = ranks.rank() == 0;
  const std::unique_ptr<Model> model = open_model(
      options.model_path, ranks.stream(), {side_files(options.model_conf), prints ? Warn(warn) : nullptr, precision});
  DiarizeOptions decoding = diarize_options(*model, options.given, prints ? Warn(warn) : nullptr);
  Settings work = settings_of(decoding);
  work.insert(options.shared.begin(), options.shared.end());
  work["model"] = model_checksum(options.model_path, *model, ranks.stream());
  require_agreement(ranks, work);
  settle_and_log_kernels(ranks, *model, Mode::inference);

  if (prints) outputs::check_all();
  enrol_voices(ranks.stream(), *model, decoding);
  const bool to_file = !options.output.empty();
  std::string all_turns;
  int64_t failed = 0;
  const auto rttm_of = [&](int64_t index) {
    const Recording& recording = recordings[index];
    if (!recording.problem.empty()) throw Error(recording.problem);
    return data::as_rttm(recording.id, diarize(ranks.stream(), *model, recording.path, decoding, recording.id));
  };
  const auto print = [&](int64_t index, const std::string& rttm) {
    if (!prints) return;
    if (rttm.empty()) warn("found no speech in " + recordings[index].path);
    if (!to_file) return print_result(rttm);
    all_turns += rttm;
  };
  const auto skip = [&](int64_t index, const std::string& cause) {
    ++failed;
    const std::string& path = recordings[index].path;
    if (prints) warn("skipped a file: " + (cause.find(path) == std::string::npos ? path + ": " + cause : cause));
  };
  in_rounds(ranks, std::ssize(recordings), rttm_of, print, skip);
  if (prints && to_file) write_result(options.output, all_turns, failed > 0);
  return failed;
}

void run(const CommandLine& command_line) {
  Options options;
  OptionList list;
  options.describe(list);
  Operands audio{.usage = "AUDIO..."};
  Invocation invocation(command_line, kDiarize, read_recipes(command_line));
  if (!invocation.read(list, "Prints who spoke when, as RTTM. AUDIO is a recording, a wav.scp or a Kaldi directory.",
                       &audio))
    return;
  invocation.print_notices();
  if (options.model_path.empty() || audio.words.empty())
    fail<UsageError>("give --model-path and at least one audio file");
  options.decoding.chunks.validate();
  options.decoding.clusters.validate();
  options.given = list.given_settings();
  list.warn_about_unused(warn);

  if (!options.output.empty()) outputs::add({.name = "--output", .path = options.output});
  const std::vector<Recording> recordings = recordings_of(audio.words, options.pipes);
  options.shared = shared_options(list, {"model-path", "model-conf", "output"});
  options.shared["recordings"] = describe_recordings(recordings, options.pipes);
  options.model_path = fetch_model(options.model_path);
  const Compute compute(options.compute, Mode::inference);
  compute.run([&](Communicator& ranks) {
    if (const int64_t failed = diarize_on_rank(ranks, recordings, options, compute.precision()); failed > 0)
      fail("{} of {} could not be diarized", failed, counted(std::ssize(recordings), "recording"));
  });
}

}  // namespace
}  // namespace ds::cli

int main(int argc, char** argv) { return ds::cli::run_program("dsengine-diarize", argc, argv, ds::cli::run); }
