#include "tools/eval/score_texts.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "common/strings.h"
#include "common/text_file.h"
#include "data/diarization/rttm.h"
#include "tools/eval/pair_systems.h"
#include "tools/eval/read_transcripts.h"
#include "tools/eval/recording_texts.h"

namespace ds::cli {
namespace {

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

// `guessed` says that the user has named neither format.
Evaluation score_transcripts(const data::TranscriptFile& references, const data::TranscriptFile& hypotheses,
                             bool guessed, const data::TextRules& rules, const EvalOptions& options, const Warn& warn) {
  RecordingTexts said = recordings_in(references);
  const bool by_id = references.has_ids && hypotheses.has_ids;
  RecordingTexts heard =
      by_id ? matched_by_id(said, references.path, recordings_in(hypotheses)) : matched_by_order(said, hypotheses);
  if (!by_id && guessed) {
    warn(fmt::format("{} has no ids, so all its words are scored, and utterances are paired in their order",
                     references.has_ids ? hypotheses.path : references.path));
  }

  Evaluation evaluation;
  for (size_t i = 0; i < said.size(); ++i) {
    const data::TranscriptLine& first = *said[i].parts.front();
    if (heard[i].parts.empty()) {
      note_unheard(said[i], hypotheses.path, options, warn);
      heard[i].file = &hypotheses;
    }
    const std::string& id = references.has_ids ? first.id : heard[i].parts.front()->id;
    for (const TextPair& pair : pair_parts(id, said[i], heard[i], options, warn)) {
      if (!references.has_ids && pair.reference.empty() && pair.hypothesis.empty()) continue;
      const std::string words = rules.apply(pair.hypothesis);
      evaluation.add({.id = pair.id,
                      .reference = scored_reference(pair, words, references, rules, warn),
                      .hypothesis = words,
                      .speaker = pair.speaker});
    }
  }
  if (evaluation.utterances.empty()) fail("{} holds no references", references.path);
  return evaluation;
}

Evaluation score_file(const TextFile& reference, const data::TranscriptSource& hypothesis, const EvalOptions& options,
                      const Warn& warn) {
  constexpr data::TranscriptFormat kAuto = data::TranscriptFormat::automatic;
  auto [references, hypotheses] = read_transcripts(
      {reference.path, reference.text, options.reference_format, options.reference_column, "ref"}, hypothesis, warn);
  if (!options.utt2spk.empty()) assign_speakers(options.utt2spk, references, warn);
  const bool guessed = options.reference_format == kAuto && hypothesis.format == kAuto;
  return score_transcripts(references, hypotheses, guessed, options.text, options, warn);
}

data::TranscriptSource compared_source(const CompareOptions& compare, std::string_view text) {
  if (data::looks_like_rttm(text)) compare.refuse("with RTTM: it compares transcripts");
  return {compare.path, text, compare.format, compare.column, "compare"};
}

data::TranscriptFile references_in(const data::Corpus& corpus, const EvalOptions& options) {
  data::TranscriptFile file{.path = fmt::format("{}", fmt::join(options.manifests, ", "))};
  std::unordered_set<std::string> ids;
  for (const data::Utterance& row : corpus) {
    if (!ids.emplace(row.id).second)
      options.compare.refuse(fmt::format("with a file here: several rows have the id \"{:.60}\"", row.id));
    file.transcripts.push_back({.id = std::string(row.id), .text = std::string(row.text), .line = row.line});
  }
  if (file.transcripts.empty()) fail("no row of the test manifests can be used");
  return file;
}

}  // namespace

Report score_texts(const TextFile& reference, const TextFile& hypothesis, const EvalOptions& options,
                   const Warn& warn) {
  std::unordered_set<std::string> told;
  const auto tell = [&](const std::string& text) {
    told.insert(text);
    warn(text);
  };
  Report report{
      .evaluation = score_file(
          reference, {hypothesis.path, hypothesis.text, options.hypothesis_format, options.hypothesis_column, "hyp"},
          options, tell),
      .text = options.text};
  if (!options.compare.wanted()) return report;
  const std::string text = read_text_file(options.compare.path);
  report.other = score_file(reference, compared_source(options.compare, text), options, [&](const std::string& news) {
    if (!told.contains(news)) warn(news);
  });
  match_utterances(report.evaluation, *report.other, hypothesis.path, options.compare.path,
                   /*has_alternatives=*/reference.text.find('{') != std::string::npos);
  return report;
}

Evaluation score_compared_file(const data::Corpus& corpus, const data::TextRules& rules, const EvalOptions& options,
                               const Warn& warn) {
  const std::string text = read_text_file(options.compare.path);
  const data::TranscriptFile references = references_in(corpus, options);
  data::TranscriptFile hypotheses = read_hypotheses(compared_source(options.compare, text), references, warn);
  std::vector<std::string> skipped_ids;
  for (const data::Skipped& row : corpus.skipped()) skipped_ids.emplace_back(row.utterance.id);
  const IdIndex usable = index_of_ids(recordings_in(references)), skipped(skipped_ids);
  std::erase_if(hypotheses.transcripts, [&](const data::TranscriptLine& line) {
    return hypotheses.has_ids && !usable.find(line.id) && (!options.only_ids.empty() || skipped.find(line.id));
  });
  return score_transcripts(references, hypotheses, options.compare.format == data::TranscriptFormat::automatic, rules,
                           options, warn);
}

}  // namespace ds::cli
