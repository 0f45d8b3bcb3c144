#include "tools/eval/score_texts.h"

#include <algorithm>
#include <unordered_map>

#include "common/strings.h"
#include "common/text_file.h"
#include "engine/metrics/alternatives.h"
#include "tools/eval/id_index.h"
#include "tools/eval/pair_parts.h"
#include "tools/eval/read_transcripts.h"

namespace ds::cli {
namespace {

using RecordingTexts = std::vector<RecordingText>;

RecordingTexts recordings_in(const data::TranscriptFile& file) {
  RecordingTexts recordings;
  std::unordered_map<std::string_view, size_t> places;
  for (const data::TranscriptLine& part : file.transcripts) {
    const auto [entry, is_new] = places.try_emplace(part.id, recordings.size());
    if (is_new) recordings.push_back({&file});
    recordings[entry->second].parts.push_back(&part);
  }
  return recordings;
}

IdIndex index_of_ids(const RecordingTexts& recordings) {
  std::vector<std::string> ids;
  ids.reserve(recordings.size());
  for (const RecordingText& recording : recordings) ids.push_back(recording.parts.front()->id);
  return IdIndex(ids);
}

// The hypothesis of each reference; it has no parts where there is none.
RecordingTexts matched_by_id(const RecordingTexts& references, const data::TranscriptFile& hypotheses) {
  const IdIndex ids = index_of_ids(references);
  const std::string& reference_path = references.front().file->path;
  RecordingTexts matched(references.size(), {&hypotheses});
  for (RecordingText& heard : recordings_in(hypotheses)) {
    const data::TranscriptLine& first = *heard.parts.front();
    const std::optional<size_t> place = ids.find(first.id);
    if (!place) fail("{} line {}: the id \"{}\" is not in {}", hypotheses.path, first.line, first.id, reference_path);
    if (const auto& earlier = matched[*place].parts; !earlier.empty()) {
      fail("{} line {}: the id \"{}\" and \"{}\" of line {} stand for the same id of {}", hypotheses.path, first.line,
           first.id, earlier.front()->id, earlier.front()->line, reference_path);
    }
    matched[*place] = std::move(heard);
  }
  return matched;
}

// Blank lines at the end of one file do not count if the other has no line there.
RecordingTexts matched_by_order(RecordingTexts& references, const data::TranscriptFile& hypotheses) {
  const std::string& reference_path = references.front().file->path;
  RecordingTexts heard = recordings_in(hypotheses);
  RecordingTexts& longer = references.size() > heard.size() ? references : heard;
  const auto ends_in_blank = [&] {
    return longer.back().file->format == data::TranscriptFormat::lines && longer.back().parts.front()->text.empty();
  };
  while (references.size() != heard.size() && ends_in_blank()) longer.pop_back();
  if (references.size() != heard.size()) {
    fail(
        "{} has {} and {} has {}, with no ids to pair them by. Keep a blank line for an utterance with no words, or "
        "give --ref-format kaldi if the lines start with ids, or --ref-format whole if they are all of one recording.",
        reference_path, counted(std::ssize(references), "utterance"), hypotheses.path, heard.size());
  }
  return heard;
}

void assign_speakers(const std::string& utt2spk, data::TranscriptFile& references, const Warn& warn) {
  const std::string text = read_text_file(utt2spk);
  const data::TranscriptFile speakers = data::parse_transcripts({utt2spk, text, data::TranscriptFormat::kaldi}, warn);
  const RecordingTexts entries = recordings_in(speakers);
  const IdIndex ids = index_of_ids(entries);
  for (data::TranscriptLine& reference : references.transcripts) {
    const std::optional<size_t> place = ids.find(reference.id);
    reference.speaker = place ? entries[*place].parts.front()->text : "";
    if (reference.speaker.empty())
      fail("{} has no speaker for \"{}\". Each line must be `id speaker`.", utt2spk, reference.id);
  }
}

// In trn and STM, with the alternatives that suit the hypothesis best.
std::string scored_reference(const TextPair& pair, const std::string& hypothesis, const data::TranscriptFile& file,
                             const data::TextRules& rules, const Warn& warn) {
  const auto as_scored = [&](std::string_view text) { return rules.apply(text); };
  const bool has_markup = file.format == data::TranscriptFormat::trn || file.format == data::TranscriptFormat::stm;
  if (!has_markup || pair.reference.find('{') == std::string::npos) return as_scored(pair.reference);
  const std::optional<std::string> reading = best_reading(pair.reference, hypothesis, as_scored);
  if (!reading || pair.reference.find("{ ") == std::string::npos) {
    warn(fmt::format("{} line {}: braces that are not written as {{ a / b }} are scored as plain words", file.path,
                     pair.line));
  }
  return reading ? *reading : as_scored(pair.reference);
}

}  // namespace

Evaluation score_texts(const TextFile& reference, const TextFile& hypothesis, const EvalOptions& options,
                       const Warn& warn) {
  auto [references, hypotheses] = read_transcripts(
      {reference.path, reference.text, options.reference_format, options.reference_column, "ref"},
      {hypothesis.path, hypothesis.text, options.hypothesis_format, options.hypothesis_column, "hyp"}, warn);
  if (!options.utt2spk.empty()) assign_speakers(options.utt2spk, references, warn);
  RecordingTexts said = recordings_in(references);
  const bool by_id = references.has_ids && hypotheses.has_ids;
  const RecordingTexts heard = by_id ? matched_by_id(said, hypotheses) : matched_by_order(said, hypotheses);
  if (!by_id && options.reference_format == data::TranscriptFormat::automatic &&
      options.hypothesis_format == data::TranscriptFormat::automatic) {
    warn(fmt::format("{} has no ids, so all its words are scored, and utterances are paired in their order",
                     references.has_ids ? hypothesis.path : reference.path));
  }

  Evaluation evaluation;
  for (size_t i = 0; i < said.size(); ++i) {
    const data::TranscriptLine& first = *said[i].parts.front();
    if (heard[i].parts.empty()) {
      const std::string problem =
          fmt::format("{} line {}: the id \"{}\" is not in {}", reference.path, first.line, first.id, hypothesis.path);
      if (options.skips.strict) throw Error(problem);
      warn(problem + ", so its words count as deleted");
    }
    const std::string& id = references.has_ids ? first.id : heard[i].parts.front()->id;
    for (const TextPair& pair : pair_parts(id, said[i], heard[i], options, warn)) {
      if (!references.has_ids && pair.reference.empty() && pair.hypothesis.empty()) continue;
      const std::string words = options.text.apply(pair.hypothesis);
      evaluation.add({.id = pair.id,
                      .reference = scored_reference(pair, words, references, options.text, warn),
                      .hypothesis = words,
                      .speaker = pair.speaker});
    }
  }
  if (evaluation.utterances.empty()) fail("{} holds no references", reference.path);
  return evaluation;
}

}  // namespace ds::cli
