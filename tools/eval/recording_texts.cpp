#include "tools/eval/recording_texts.h"

#include <unordered_map>

#include "engine/metrics/alternatives.h"

namespace ds::cli {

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

RecordingTexts matched_by_id(const RecordingTexts& references, const std::string& references_name,
                             const RecordingTexts& hypotheses) {
  const IdIndex ids = index_of_ids(references);
  RecordingTexts matched(references.size());
  for (const RecordingText& heard : hypotheses) {
    const data::TranscriptLine& first = *heard.parts.front();
    const std::string& path = heard.file->path;
    const std::optional<size_t> place = ids.find(first.id);
    if (!place) fail("{} line {}: the id \"{}\" is not in {}", path, first.line, first.id, references_name);
    if (const auto& earlier = matched[*place].parts; !earlier.empty()) {
      fail("{} line {}: the id \"{}\" and \"{}\" of line {} stand for the same id of {}", path, first.line, first.id,
           earlier.front()->id, earlier.front()->line, references_name);
    }
    matched[*place] = heard;
  }
  return matched;
}

void note_unheard(const RecordingText& reference, const std::string& hypotheses_name, const EvalOptions& options,
                  const Warn& warn) {
  const data::TranscriptLine& first = *reference.parts.front();
  const std::string problem = fmt::format("{} line {}: the id \"{}\" is not in {}", reference.file->path, first.line,
                                          first.id, hypotheses_name);
  if (options.skips.strict) throw Error(problem);
  warn(problem + ", so its words count as deleted");
}

std::string scored_lines(std::string_view text, const data::TextRules& rules) {
  std::string all;
  for (const std::string_view line : split(text, '\n')) {
    const std::string words = rules.apply(trim(line));
    all += (all.empty() || words.empty() ? "" : " ") + words;
  }
  return all;
}

std::string scored_reference(const TextPair& pair, const std::string& hypothesis, const data::TranscriptFile& file,
                             const data::TextRules& rules, const Warn& warn) {
  const auto as_scored = [&](std::string_view text) { return scored_lines(text, rules); };
  const bool has_markup = file.format == data::TranscriptFormat::trn || file.format == data::TranscriptFormat::stm;
  if (!has_markup || pair.reference.find('{') == std::string::npos) return as_scored(pair.reference);
  const std::optional<std::string> reading = best_reading(pair.reference, hypothesis, as_scored);
  if (!reading || pair.reference.find("{ ") == std::string::npos) {
    warn(fmt::format("{} line {}: braces that are not written as {{ a / b }} are scored as plain words", file.path,
                     pair.line));
  }
  return reading ? *reading : as_scored(pair.reference);
}

}  // namespace ds::cli
