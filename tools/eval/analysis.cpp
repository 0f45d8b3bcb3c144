#include "tools/eval/analysis.h"

#include <algorithm>
#include <map>

namespace ds::cli {

void AnalysisOptions::describe(OptionList& list) {
  list.add_choice("align-by", unit, {"words", "characters"}, "What alignments, confusions and rankings count");
  list.add("top", top, "How many confusions of each kind, and how many worst utterances, are listed").at_least(1);
  list.add("bootstrap", resamples, "Resamples behind the 95% confidence interval; 0 gives none").within(0, 1e6);
  list.add_choice("bootstrap-by", resampled, {"utterances", "speakers"}, "What a resample draws whole");
  list.add("seed", seed, "Decides the resamples").at_least(0);
  for (const char* name : {"bootstrap-by", "seed"})
    list.at(name).only_with("--bootstrap above 0", [this] { return resamples > 0; });
}

Analysis::Analysis(const Evaluation& evaluation, const AnalysisOptions& options)
    : evaluation_(evaluation), options_(options), speakers_(score_speakers()), intervals_(resample()) {}

std::vector<SpeakerScore> Analysis::score_speakers() const {
  std::map<std::string_view, SpeakerScore> by_name;
  for (const ScoredUtterance& utterance : evaluation_.utterances) {
    SpeakerScore& score = by_name[utterance.speaker];
    score.name = utterance.speaker;
    ++score.utterances;
    score.errors += utterance.errors;
  }
  if (by_name.size() == 1 && by_name.contains("")) return {};
  std::vector<SpeakerScore> scores;
  scores.reserve(by_name.size());
  for (const auto& [name, score] : by_name) scores.push_back(score);
  std::stable_sort(scores.begin(), scores.end(), [this](const SpeakerScore& a, const SpeakerScore& b) {
    return in_unit(a.errors).percent() > in_unit(b.errors).percent();
  });
  return scores;
}

ResampledUnits::ResampledUnits(const Evaluation& evaluation, Resampled resampled) {
  std::map<std::string_view, size_t> speakers;
  for (const ScoredUtterance& utterance : evaluation.utterances) {
    const bool grouped = resampled == Resampled::speakers && !utterance.speaker.empty();
    const size_t place = grouped ? speakers.emplace(utterance.speaker, words.size()).first->second : words.size();
    if (place == words.size()) {
      words.emplace_back();
      characters.emplace_back();
    }
    words[place] += utterance.errors.words;
    characters[place] += utterance.errors.characters;
  }
}

std::optional<ConfidenceIntervals> Analysis::resample() const {
  const ResampledUnits units(evaluation_, options_.resampled);
  if (options_.resamples == 0 || units.words.size() < 2) return std::nullopt;
  return ConfidenceIntervals{bootstrap_interval(units.words, options_.resamples, options_.key()),
                             bootstrap_interval(units.characters, options_.resamples, options_.key())};
}

std::vector<const ScoredUtterance*> Analysis::worst(int64_t most) const {
  std::vector<const ScoredUtterance*> wrong;
  for (const ScoredUtterance& utterance : evaluation_.utterances) {
    if (in_unit(utterance.errors).errors() > 0) wrong.push_back(&utterance);
  }
  const auto badness = [this](const ScoredUtterance* utterance) {
    const EditCounts& counts = in_unit(utterance->errors);
    return std::pair(counts.errors(), -counts.reference_length);
  };
  std::stable_sort(wrong.begin(), wrong.end(), [&](auto* a, auto* b) { return badness(a) > badness(b); });
  wrong.resize(std::min<int64_t>(std::ssize(wrong), most));
  return wrong;
}

Confusions Analysis::confusions() const {
  std::map<std::pair<std::string_view, std::string_view>, int64_t> counts;
  for (const ScoredUtterance& utterance : evaluation_.utterances) {
    if (in_unit(utterance.errors).errors() == 0) continue;
    for (const AlignedPair& pair : alignment(utterance)) {
      if (pair.edit() != Edit::match) ++counts[{pair.reference, pair.hypothesis}];
    }
  }
  const auto commonest = [&](Edit edit) {
    std::vector<Confusion> list;
    for (const auto& [texts, count] : counts) {
      if (const AlignedPair pair{texts.first, texts.second}; pair.edit() == edit) list.push_back({pair, count});
    }
    std::stable_sort(list.begin(), list.end(), [](const auto& a, const auto& b) { return a.count > b.count; });
    list.resize(std::min<size_t>(list.size(), options_.top));
    return list;
  };
  return {commonest(Edit::substitution), commonest(Edit::deletion), commonest(Edit::insertion)};
}

}  // namespace ds::cli
