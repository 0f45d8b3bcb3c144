#include <algorithm>
#include <iterator>
#include <map>

#include "common/file.h"
#include "common/outputs.h"
#include "common/strings.h"
#include "data/diarization/turns.h"
#include "data/text/written_transcript.h"
#include "data/timed/timed_text.h"
#include "tools/cli/console.h"
#include "tools/cli/peers/invocation.h"
#include "tools/cli/program.h"
#include "tools/client/formats.h"
#include "tools/client/scoring_formats.h"
#include "tools/transcribe/listen.h"
#include "tools/transcribe/workers.h"

namespace ds::cli {
namespace {

namespace fs = std::filesystem;
using dsengine::Transcript;

struct TranscribeOptions {
  EngineOptions engine;
  Format format = Format::text;
  std::string output_dir, align;
  bool stream = false;
  int raw_rate = 0;
  LiveOptions streaming;  // only to take and show these

  void describe(OptionList& list) {
    list.group("Output");
    list.add_choice("format", format, format_names(), "All but text give times; seglst is meeteval's JSON");
    list.add("output-dir", output_dir, "Write a file for each recording here, and nothing to standard output");
    list.add("align", align, "Time the words of this text or subtitles; for several recordings, a folder of NAME.txt");
    list.group("Live audio");
    list.add("stream", stream, "Transcribe one recording as it arrives, with a model that can stream");
    list.add("raw-rate", raw_rate, "The audio is bare 16-bit little-endian samples of one channel, at this rate in Hz")
        .within(0, 768000);
    streaming.describe(list);
    engine.describe(list);
  }

  bool aligns_by_name() const {
    std::error_code unreachable;
    return fs::is_directory(align, unreachable);
  }
  fs::path transcript_of(const Input& input) const {
    return aligns_by_name() ? data::transcript_named(align / input.stem) : fs::path(align);
  }
  fs::path output_of(const Input& input) const { return output_dir / input.stem += extension_of(format); }
};

std::string id_of(const Input& input) { return data::as_field(input.stem.string()); }

// Only JSON on standard output tells recordings of one name apart.
void refuse_namesakes(std::vector<Input>& inputs) {
  std::map<std::string, const Input*> first_of;
  for (Input& input : inputs) {
    if (!input.audio) continue;
    const auto [first, is_new] = first_of.try_emplace(id_of(input), &input);
    if (is_new) continue;
    input.audio.reset();
    input.problem = fmt::format("{} has the name \"{}\", as {} has; rename one, or give the folder that holds both",
                                input.file, first->first, first->second->file);
  }
}

Transcript failed_with(const std::string& problem) { return {.error = dsengine::Error(DS_FAILED, problem)}; }

std::string words_in(const fs::path& transcript) {
  const std::string extension = ascii_lower(without_gz(transcript).extension().string());
  if (extension != ".textgrid" && extension != ".eaf") return data::read_transcript(transcript);
  std::string words;
  for (const data::Cue& cue : data::read_timed_text(transcript).cues) words += cue.text + '\n';
  return words;
}

Transcript align_one(dsengine::Session& session, const Input& input, const TranscribeOptions& options) try {
  if (!input.audio) return failed_with(input.problem);
  const fs::path path = options.transcript_of(input);
  return session.align(*input.audio, words_in(path));
} catch (const std::runtime_error& error) {
  return failed_with(error.what());
}

std::vector<Transcript> transcripts_of(dsengine::Session& session, Group group, const TranscribeOptions& options) {
  std::vector<Transcript> transcripts;
  if (!options.align.empty()) {
    for (const Input& input : group) transcripts.push_back(align_one(session, input, options));
    return transcripts;
  }
  std::vector<dsengine::Audio> readable;
  for (const Input& input : group) {
    if (input.audio) readable.push_back(*input.audio);
  }
  std::vector<Transcript> found = session.transcribe(readable);
  auto next = found.begin();
  for (const Input& input : group) transcripts.push_back(input.audio ? std::move(*next++) : failed_with(input.problem));
  return transcripts;
}

// The library opens the audio, so it is noted here.
void claim_outputs(const std::vector<Input>& inputs, const TranscribeOptions& options) {
  for (const Input& input : inputs) {
    outputs::note_input(input.file == "-" ? "/dev/stdin" : input.file);
    if (!options.align.empty()) outputs::note_input(options.transcript_of(input));
    if (input.audio && !options.output_dir.empty())
      outputs::add({.name = "--output-dir", .path = options.output_of(input)});
  }
  outputs::check_all();
}

// `among_others` is whether standard output may hold other recordings too. SegLST is one list there, so it waits in
// `segments`.
void write_out(const Input& input, const Transcript& transcript, const TranscribeOptions& options, bool among_others,
               std::vector<std::string>& segments) {
  if (transcript.capped)
    warn(input.name() + ": a search reached its length limit, so the text may be cut off or repeat itself");
  if (transcript.words.empty()) warn(input.name() + ": found no words");
  const Recorded recording{input.file, id_of(input), input.audio->seconds()};
  if (options.format == Format::seglst && options.output_dir.empty()) {
    std::ranges::move(seglst_segments(transcript, recording), std::back_inserter(segments));
    return;
  }
  const std::string text = formatted(options.format, transcript, recording);
  if (!options.output_dir.empty()) {
    outputs::check(options.output_of(input));
    AtomicFile file(options.output_of(input));
    file.write(text);
    file.commit_unsynced();
  } else if (options.format == Format::text && among_others) {
    for (const std::string_view line : split(std::string_view(text).substr(0, text.size() - 1), '\n'))
      print_result(fmt::format("{}\t{}\n", printable(id_of(input)), line));
    if (text == "\n") print_result(printable(id_of(input)) + "\t\n");
  } else {
    print_result(text);
  }
}

void require_able(const dsengine::Model& model, const TranscribeOptions& options) {
  const std::string& path = options.engine.model_path;
  if (!model.can(DS_CAN_TRANSCRIBE))
    fail("{} tells speakers apart, and cannot transcribe; give it as --diarizer-path, or use dsengine-diarize", path);
  if (model.can(DS_HAS_LOG_PROBS)) return;
  if (!options.align.empty()) fail("--align needs a model that was trained with a CTC loss, and {} was not", path);
  if (model.info().times_words != 0) return;
  if (options.format != Format::text || !options.engine.diarizer_path.empty())
    warn(fmt::format("{} has no CTC output, so the times of its words are estimates", path));
}

void transcribe_live(const TranscribeOptions& options, OptionList& list, const std::vector<std::string>& audio) {
  if (audio.size() > 1) fail<UsageError>("--stream takes one source of audio, not {}", audio.size());
  for (const char* name : {"output-dir", "align", "diarizer-path", "piece-seconds", "pause-seconds", "fallback"}) {
    if (list.at(name).given()) fail<UsageError>("--stream takes no --{}", name);
  }
  const ChannelChoice channels = options.engine.channel_choice();
  if (channels.kind == ChannelChoice::Kind::each) fail<UsageError>("--stream takes no --channels each");
  listen_to(audio[0], options.raw_rate, channels, options.engine.load(list, /*most=*/1)[0], options.format);
}

void transcribe(const CommandLine& command_line) {
  TranscribeOptions options;
  OptionList list;
  options.describe(list);
  Operands audio{.usage = "AUDIO..."};
  Invocation invocation(command_line, kTranscribe);
  if (!invocation.read(
          list, "Turns speech of any length into text. AUDIO is a file, a folder, or - for standard input.", &audio))
    return;
  invocation.print_notices();
  if (audio.words.empty() && list.at("boost").given())
    fail<UsageError>(
        "--boost has taken all words up to the next option, and left no audio file; put the audio before it");
  if (options.engine.model_path.empty() || audio.words.empty())
    fail<UsageError>("give --model-path and at least one audio file, or - for standard input");
  if (options.stream) return transcribe_live(options, list, audio.words);
  if (options.raw_rate > 0) fail<UsageError>("--raw-rate needs --stream");
  if (list.at("stream-delay").given()) fail<UsageError>("--stream-delay needs --stream");

  std::vector<Input> inputs = open_inputs(audio.words);
  const bool to_files = !options.output_dir.empty();
  if (inputs.size() > 1 && !to_files && (options.format == Format::srt || options.format == Format::vtt))
    fail<UsageError>("subtitles for {} need --output-dir", counted(std::ssize(inputs), "recording"));
  if (inputs.size() > 1 && !to_files && (options.format == Format::textgrid || options.format == Format::eaf))
    fail<UsageError>("annotations for {} need --output-dir", counted(std::ssize(inputs), "recording"));
  if (inputs.size() > 1 && !options.align.empty() && !options.aligns_by_name())
    fail<UsageError>("for several recordings, --align must be a folder that holds NAME.txt for each");
  if (!options.align.empty()) {
    if (options.engine.channel_choice().kind == ChannelChoice::Kind::each)
      fail<UsageError>("--align takes no --channels each; give the number of the channel that the text is of");
    for (const auto& setting : settings_of(DecodeOptions())) {
      if (list.at(setting.first).given()) warn(fmt::format("--{} has no effect with --align", setting.first));
    }
  }
  if (to_files || options.format != Format::json || options.aligns_by_name()) refuse_namesakes(inputs);
  claim_outputs(inputs, options);

  const std::vector<Group> groups = groups_of(inputs);
  const std::vector<Replica> replicas = options.engine.load(list, groups.size());
  require_able(replicas[0].model, options);
  const bool among_others = inputs.size() > 1 || inputs[0].file != audio.words[0];
  int64_t failed = 0;
  std::vector<std::string> segments;
  work_through(
      groups, replicas,
      [&](dsengine::Session& session, Group group) { return transcripts_of(session, group, options); },
      [&](const Input& input, const Transcript& transcript) {
        if (!transcript.error) return write_out(input, transcript, options, among_others, segments);
        ++failed;
        warn("skipped " + input.named(transcript.error->what()));
      });
  if (options.format == Format::seglst && !to_files) print_result(as_seglst(segments));
  if (failed > 0) fail("{} of {} could not be transcribed", failed, counted(std::ssize(inputs), "recording"));
}

}  // namespace
}  // namespace ds::cli

int main(int argc, char** argv) {
  return ds::cli::run_program("dsengine-transcribe", argc, argv, ds::cli::transcribe, ds::cli::library_profiler());
}
