#include <algorithm>
#include <optional>
#include <utility>

#include "common/file.h"
#include "common/outputs.h"
#include "common/strings.h"
#include "data/manifests/row_channel.h"
#include "engine/infer/decode_options.h"
#include "engine/model/model_file.h"
#include "engine/model/recognition_network.h"
#include "engine/runner/agreement.h"
#include "engine/runner/rounds.h"
#include "models/open/open_model.h"
#include "tools/cli/compute.h"
#include "tools/cli/console.h"
#include "tools/cli/download.h"
#include "tools/cli/progress.h"
#include "tools/cli/results.h"
#include "tools/cli/shared_work.h"
#include "tools/data/align_report.h"
#include "tools/data/commands.h"

namespace ds::cli {
namespace {

struct AlignArguments {
  std::string model_path, out, left_out, language;
  bool json = false;
  SiftOptions sifting;
  ComputeOptions compute;

  void describe(OptionList& list) {
    list.add("model-path", model_path, "Any recogniser that knows the language (required)");
    list.add("language", language, "For a model that can be told: the language that is spoken");
    list.add("out", out, "The manifest to write: CSV, or JSON lines if it ends in .jsonl (required)");
    list.add("left-out", left_out, "Also write what is left out, with the reason, the text and what was heard");
    list.add("json", json, "Print the summary as one line of JSON");
    list.group("Pieces");
    sifting.describe(list);
    compute.describe(list);
  }
};

// Opens each, and returns the length of all. One that cannot be opened fails when its turn comes.
double probe_recordings(std::vector<LongRecording>& recordings) {
  double seconds = 0;
  for (LongRecording& recording : recordings) {
    if (!recording.problem.empty()) continue;
    try {
      const data::AudioInfo info = data::probe_audio(recording.audio);
      recording.channel_number = static_cast<int>(
          data::channel_named(recording.channel, info.channels, recording.audio).value_or(data::kAudibleMix));
      seconds += info.seconds();
    } catch (const Error& error) {
      recording.problem = error.what();
    }
  }
  return seconds;
}

struct AlignJob {
  const AlignArguments& options;
  const std::vector<LongRecording>& recordings;
  double seconds = 0;
  Settings shared;

  // The ranks take a recording each. Only the first adds to the `report`.
  void run(Communicator& ranks, const Compute& compute, AlignReport& report) const {
    const bool leads = ranks.rank() == 0;
    const Warn tell = leads ? Warn(warn) : nullptr;
    const std::unique_ptr<Model> model =
        open_model(options.model_path, ranks.stream(), {{}, tell, compute.precision()});
    if (model->job() != Job::recognition) fail("{} tells speakers apart, and cannot transcribe", options.model_path);
    if (leads && !as_recognizer(model->network()).times_words())
      warn(options.model_path +
           " has no CTC output, so the times of its words are estimates, and every piece is heard again");
    const SiftOptions sifting = options.sifting.settled_for(*model);
    const DecodeOptions decoding =
        decode_options(*model, options.language.empty() ? Settings() : Settings{{"language", options.language}}, tell);
    Settings work = shared;
    work["model"] = model_checksum(options.model_path, *model, ranks.stream());
    require_agreement(ranks, work);
    settle_and_log_kernels(ranks, *model, Mode::inference);
    if (leads) outputs::check_all();

    std::optional<Progress> progress;
    if (leads) progress.emplace(seconds / ranks.size());
    const auto sift_one = [&](int64_t index) {
      const LongRecording& recording = recordings[index];
      if (!recording.problem.empty()) throw Error(recording.problem);
      const RoughText text = recording.text();
      double reached = 0;
      const auto advance = [&](size_t, double now) {
        if (progress && now > reached) progress->advance(now - std::exchange(reached, now), "");
      };
      const Transcriber with{ranks.stream(), *model, decoding, cut_rules(*model, {}), compute.threads(), advance};
      return stretches_as_json(
          sift(with, data::AudioSource(recording.audio).only(recording.channel_number), text, sifting), text);
    };
    const auto keep = [&](int64_t index, const std::string& stretches) {
      if (leads) report.add(recordings[index], stretches);
    };
    in_rounds(ranks, std::ssize(recordings), sift_one, keep, [&](int64_t index, const std::string& cause) {
      if (!leads) return;
      report.add_failure();
      const std::string& name = recordings[index].audio;
      warn("skipped " + (cause.find(name) == std::string::npos ? name + ": " + cause : cause));
    });
  }
};

}  // namespace

void align_command(const CommandLine& command_line) {
  AlignArguments options;
  OptionList list;
  options.describe(list);
  Operands inputs{.usage = "AUDIO TEXT | FOLDER... | MANIFEST..."};
  if (!command_line.parse(
          list, "Cuts long recordings into a training manifest, where their rough text is what was said.", &inputs))
    return;
  if (options.model_path.empty() || options.out.empty() || inputs.words.empty())
    fail<UsageError>("give --model-path, --out, and a recording and its text, a folder of such pairs or a manifest");
  if (!options.language.empty() && options.language != "auto" && !list.at("text-language").given())
    options.sifting.matching.language = options.language;
  if (options.json && (options.out == "/dev/stdout" || options.left_out == "/dev/stdout"))
    fail<UsageError>("--json prints on standard output, so a table cannot go there too");
  outputs::add({.name = "--out", .path = options.out});
  if (!options.left_out.empty()) outputs::add({.name = "--left-out", .path = options.left_out});

  std::vector<LongRecording> recordings = long_recordings_in(inputs.words);
  const bool has_channels = std::ranges::any_of(recordings, [](const LongRecording& r) { return !r.channel.empty(); });
  AlignReport report(options.out, options.left_out, has_channels);
  AlignJob job{options, recordings, probe_recordings(recordings),
               shared_options(list, {"model-path", "out", "left-out"})};
  job.shared["recordings"] = fmt::format("{} of {:.3f} s", recordings.size(), job.seconds);
  options.model_path = fetch_model(options.model_path);
  const Compute compute(options.compute, Mode::inference);
  compute.run([&](Communicator& ranks) { job.run(ranks, compute, report); });
  if (!compute.leads()) return;

  const bool fails = report.failed() > 0 || report.pieces() == 0;
  if (report.pieces() > 0) write_result(options.out, report.kept().text(), fails);
  if (!options.left_out.empty()) write_result(options.left_out, report.left_out().text(), fails);
  if (options.json) {
    print_result(report.summary_as_json() + '\n');
  } else {
    print_summary(options.left_out == "/dev/stdout" ? options.left_out : options.out, report.summary());
  }
  if (report.failed() > 0)
    fail("{} of {} could not be aligned", report.failed(), counted(std::ssize(recordings), "recording"));
  if (report.pieces() == 0) fail("no piece is kept, so {} is not written", options.out);
}

}  // namespace ds::cli
