#include "tools/eval/score_texts.h"

#include <algorithm>

#include "data/text/text_file.h"
#include "data/text/transcript_file.h"

namespace ds::cli {
namespace {

void assign_speakers(const std::string& utt2spk, data::TranscriptFile& references) {
  const data::TranscriptFile speakers = data::parse_transcripts(utt2spk, data::read_text_file(utt2spk));
  for (data::TranscriptLine& reference : references.transcripts) {
    const data::TranscriptLine* entry = speakers.find(reference.id);
    if (entry == nullptr || entry->text.empty())
      fail("{} has no speaker for \"{}\". Each line must be `id speaker`.", utt2spk, reference.id);
    reference.speaker = entry->text;
  }
}

void warn_about_alternatives(const std::string& path, const data::TranscriptFile& references, const Warn& warn) {
  const auto& all = references.transcripts;
  const auto first = std::find_if(all.begin(), all.end(), [](const data::TranscriptLine& reference) {
    return reference.text.find('{') != std::string::npos;
  });
  if (references.is_trn && first != all.end())
    warn(fmt::format("{} line {}: sclite's alternatives, {{ a / b }}, are scored as plain words", path, first->line));
}

}  // namespace

Evaluation score_texts(const TextFile& reference, const TextFile& hypothesis, const EvalOptions& options,
                       const Warn& warn) {
  data::TranscriptFile references = data::parse_transcripts(reference.path, reference.text);
  const data::TranscriptFile hypotheses = data::parse_transcripts(hypothesis.path, hypothesis.text);
  if (references.transcripts.empty()) fail("{} holds no references", reference.path);
  for (const data::TranscriptLine& heard : hypotheses.transcripts) {
    if (references.find(heard.id) == nullptr)
      fail("{} line {}: the id \"{}\" is not in {}", hypothesis.path, heard.line, heard.id, reference.path);
  }
  if (!options.utt2spk.empty()) assign_speakers(options.utt2spk, references);
  warn_about_alternatives(reference.path, references, warn);

  Evaluation evaluation;
  for (const data::TranscriptLine& said : references.transcripts) {
    const data::TranscriptLine* heard = hypotheses.find(said.id);
    if (heard == nullptr) {
      const std::string problem =
          fmt::format("{} line {}: the id \"{}\" is not in {}", reference.path, said.line, said.id, hypothesis.path);
      if (options.skips.strict) throw Error(problem);
      warn(problem + ", so its words count as deleted");
    }
    evaluation.add({.id = said.id,
                    .reference = options.text.apply(said.text),
                    .hypothesis = heard != nullptr ? options.text.apply(heard->text) : "",
                    .speaker = said.speaker});
  }
  return evaluation;
}

}  // namespace ds::cli
