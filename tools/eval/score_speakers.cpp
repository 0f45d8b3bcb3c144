#include "tools/eval/score_speakers.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "common/strings.h"
#include "common/text_file.h"
#include "engine/metrics/speaker_pairs.h"
#include "tools/eval/input_files.h"
#include "tools/eval/recording_texts.h"

namespace ds::cli {
namespace {

using Segment = const data::TranscriptLine*;

data::TranscriptFile read_with_speakers(data::TranscriptSource source, const Warn& warn) {
  using enum data::TranscriptFormat;
  const bool is_json = without_gz(source.path).extension() == ".json" || trim(source.text).find_first_of("[{") == 0;
  if (source.format == automatic) source.format = is_json ? seglst : stm;
  if (source.format != stm && source.format != seglst)
    fail<UsageError>("--cpwer needs --{}-format stm or seglst, which give each segment of a recording a speaker",
                     source.side);
  data::TranscriptFile file = data::parse_transcripts(source, warn);
  for (const data::TranscriptLine& segment : file.transcripts) {
    if (segment.speaker.empty())
      fail("{} line {}: the segment has no \"speaker\", which --cpwer needs", file.path, segment.line);
  }
  return file;
}

// The files of --ref or of --hyp.
class ScoredSide {
 public:
  ScoredSide(const std::vector<TextFile>& texts, data::TranscriptFormat format, const std::string& side,
             const Warn& warn)
      : name_(name_of(texts, "--" + side)) {
    files_.reserve(texts.size());
    for (const TextFile& text : texts)
      files_.push_back(read_with_speakers({text.path, text.text, format, "", side}, warn));
    std::unordered_map<std::string_view, const data::TranscriptFile*> file_of;
    for (const data::TranscriptFile& file : files_) {
      for (RecordingText& recording : recordings_in(file)) {
        const std::string& id = recording.parts.front()->id;
        if (const auto [first, is_new] = file_of.try_emplace(id, &file); !is_new)
          fail("both {} and {} have segments of \"{}\"; keep one, or join them", first->second->path, file.path, id);
        recordings_.push_back(std::move(recording));
      }
    }
  }
  ScoredSide(const ScoredSide&) = delete;
  ScoredSide& operator=(const ScoredSide&) = delete;

  const std::string& name() const { return name_; }
  const RecordingTexts& recordings() const { return recordings_; }

 private:
  std::string name_;
  std::vector<data::TranscriptFile> files_;
  RecordingTexts recordings_;  // they refer to the files
};

// Each speaker's segments in order of their start, with the speakers in order of name.
std::vector<Parts> by_speaker(const Parts& segments) {
  std::map<std::string_view, Parts> of_name;
  for (const Segment segment : in_order_of_time(segments)) {
    if (!segment->ignored) of_name[segment->speaker].push_back(segment);
  }
  std::vector<Parts> speakers;
  speakers.reserve(of_name.size());
  for (auto& speaker : of_name) speakers.push_back(std::move(speaker.second));
  return speakers;
}

// A line for each segment. As in meeteval, a normaliser then joins no numbers across turns.
std::string lines_of(const Parts& segments) {
  std::string lines;
  for (const Segment segment : segments) lines += segment->text + " \n ";
  return lines;
}

// The text as it is scored, with the alternatives that suit the hypothesis best.
std::string scored_reading(const Parts& segments, const std::string& hypothesis, const data::TranscriptFile& file,
                           const data::TextRules& rules, const Warn& warn) {
  const auto marked = std::ranges::find_if(segments, [](Segment s) { return s->text.find('{') != std::string::npos; });
  const std::string lines = lines_of(segments);
  if (marked == segments.end() || file.format != data::TranscriptFormat::stm) return scored_lines(lines, rules);
  return scored_reference({.reference = lines, .line = (*marked)->line}, hypothesis, file, rules, warn);
}

Lane lane_of(const Parts& segments) {
  Lane lane{.speaker = segments.empty() ? "" : segments.front()->speaker};
  for (const Segment segment : segments) {
    if (!segment->text.empty()) lane.turns.push_back({segment->start, segment->end, segment->text});
  }
  return lane;
}

// Adds an utterance to the evaluation for each pair of speakers.
PairedRecording score_pairs(const RecordingText& said, const RecordingText& heard, const EvalOptions& options,
                            Evaluation& evaluation, const Warn& warn) {
  const data::TextRules& rules = options.text;
  const std::vector<Parts> speakers = by_speaker(said.parts),
                           guesses = by_speaker(hypothesis_to_score(said, heard, options));
  std::vector<std::string> references, hypotheses;
  references.reserve(speakers.size());
  hypotheses.reserve(guesses.size());
  for (const Parts& speaker : speakers)
    references.push_back(scored_reading(speaker, "", *said.file, rules, [](const std::string&) {}));
  for (const Parts& guess : guesses) hypotheses.push_back(scored_lines(lines_of(guess), rules));

  PairedRecording recording{.id = said.parts.front()->id,
                            .has_times = said.file->has_times && (heard.parts.empty() || heard.file->has_times)};
  const Parts nobody;
  for (const auto [speaker, guess] : pair_speakers(references, hypotheses, options.analysis.unit)) {
    const Parts& segments = speaker == kUnassigned ? nobody : speakers[speaker];
    const std::string hypothesis = guess == kUnassigned ? "" : hypotheses[guess];
    LanePair lanes{lane_of(segments), lane_of(guess == kUnassigned ? nobody : guesses[guess])};
    evaluation.add({.id = fmt::format("{} {}={}", recording.id, lanes.reference.speaker, lanes.hypothesis.speaker),
                    .reference = scored_reading(segments, hypothesis, *said.file, rules, warn),
                    .hypothesis = hypothesis,
                    .speaker = lanes.reference.speaker});
    recording.errors += evaluation.utterances.back().errors;
    recording.lanes.push_back(std::move(lanes));
  }
  return recording;
}

}  // namespace

Report score_by_speaker(const std::vector<TextFile>& references, const std::vector<TextFile>& hypotheses,
                        const EvalOptions& options, const Warn& warn) {
  const ScoredSide said(references, options.reference_format, "ref", warn),
      heard(hypotheses, options.hypothesis_format, "hyp", warn);
  const RecordingTexts& recordings = said.recordings();
  if (recordings.empty()) fail("there are no segments in {}", said.name());
  const RecordingTexts matched = matched_by_id(recordings, said.name(), heard.recordings());
  Report report{.text = options.text};
  for (size_t i = 0; i < recordings.size(); ++i) {
    if (matched[i].parts.empty()) note_unheard(recordings[i], heard.name(), options, warn);
    report.recordings.push_back(score_pairs(recordings[i], matched[i], options, report.evaluation, warn));
  }
  if (report.evaluation.utterances.empty()) fail("all segments in {} are to be ignored", said.name());
  return report;
}

}  // namespace ds::cli
