#include "common/outputs.h"
#include "common/strings.h"
#include "data/corpus/skip_limit.h"
#include "data/diarization/conversation_manifest.h"
#include "data/manifests/manifest.h"
#include "data/manifests/pipes.h"
#include "tools/cli/console.h"
#include "tools/cli/host.h"
#include "tools/cli/progress.h"
#include "tools/data/check_report.h"
#include "tools/data/commands.h"

namespace ds::cli {
namespace {

struct CheckArguments {
  bool quick = false, transcripts = true, json = false;
  data::SkipLimit skips;
  int sample_rate = 16000, threads = 0;
  data::Pipes pipes;

  void describe(OptionList& list) {
    list.add("quick", quick, "Read only the headers of the audio, as training does before its first step");
    list.add("transcripts", transcripts, "Ask for a transcript in each row, unless the manifest comes with RTTM");
    list.add("sample-rate", sample_rate, "Of the model, in Hz; audio at another rate earns a warning")
        .within(1000, 768000);
    pipes.describe(list);
    list.add("threads", threads, "Files that are read at once; 0 is one for each core").within(0, 1024);
    list.add("json", json, "Print JSON instead of text");
    list.add("strict", skips.strict, "End with status 1 if a row is bad or audio is shared");
    skips.describe_share(list);
    skips.describe_empty_text(list);
  }
};

CheckedManifest check_manifest(const std::string& name, const CheckArguments& options) {
  const int threads = options.threads > 0 ? options.threads : available_cores();
  const bool has_turns = data::comes_with_rttm(name), has_text = options.transcripts && !has_turns;
  show_status(printable("reading " + name));
  data::Corpus corpus =
      has_turns
          ? data::Conversations::read({name}, options.sample_rate, threads, warn, nullptr, &options.pipes).recordings()
          : data::Corpus::read({name},
                               {.sample_rate = options.sample_rate,
                                .threads = threads,
                                .needs_text = has_text,
                                .pipes = &options.pipes,
                                .progress = show_work},
                               warn);
  show_status(fmt::format("decoding {} of audio", spoken_duration(corpus.seconds())));
  return {name, data::Survey(std::move(corpus), !options.quick, threads), has_text};
}

void require_sound(const CheckReport& report, const data::SkipLimit& limit) {
  int64_t bad = 0, shared = 0;
  for (const CheckedManifest& manifest : report.manifests) {
    const data::Corpus& corpus = manifest.survey.corpus;
    if (corpus.empty()) fail("no row of {} can be used", manifest.name);
    limit.require_within(manifest.name, std::ssize(corpus.skipped()), corpus.rows());
    if (manifest.has_text) limit.check_empty_texts(manifest.name, corpus, warn);
    bad += std::ssize(corpus.skipped());
  }
  for (const CheckReport::Overlap& overlap : report.overlaps) shared += std::ssize(overlap.rows);
  if (limit.strict && bad + shared > 0)
    fail("found {}, and {} with shared audio", counted(bad, "bad row"), counted(shared, "row"));
}

}  // namespace

void check_command(const CommandLine& command_line) {
  CheckArguments options;
  OptionList list;
  options.describe(list);
  Operands manifests{.usage = "MANIFEST..."};
  if (!command_line.parse(
          list,
          "Lists the bad rows of manifests, what the rest hold, and the audio that they share. Name the "
          "training set first.",
          &manifests))
    return;
  if (manifests.words.empty()) fail<UsageError>("give at least one manifest");

  list.warn_about_unused(warn);

  for (const std::string& name : manifests.words) outputs::note_input(name);
  outputs::check_all();

  CheckReport report;
  for (const std::string& name : manifests.words) {
    if (!data::is_read_with_another(name, manifests.words)) report.manifests.push_back(check_manifest(name, options));
  }
  for (size_t later = 1; later < report.manifests.size(); ++later) {
    for (size_t earlier = 0; earlier < later; ++earlier) {
      std::vector<data::SharedAudio> rows =
          report.manifests[later].survey.shared_with(report.manifests[earlier].survey);
      if (!rows.empty()) report.overlaps.push_back({later, earlier, std::move(rows)});
    }
  }
  print_result(options.json ? report.json() : report.text());
  require_sound(report, options.skips);
}

}  // namespace ds::cli
