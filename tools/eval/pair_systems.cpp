#include "tools/eval/pair_systems.h"

#include <map>
#include <utility>

namespace ds::cli {
namespace {

using Utterances = std::vector<ScoredUtterance>;

// Its other figures stay as they are.
void replace_utterances(Evaluation& evaluation, Utterances utterances) {
  evaluation.utterances = std::move(utterances);
  evaluation.errors = {};
  for (const ScoredUtterance& utterance : evaluation.utterances) evaluation.errors += utterance.errors;
}

// Pairs utterances of equal keys, in the first one's order. `lone` hears of each that has no partner, and may give one.
template <class Key, class Lone>
void pair_by(Evaluation& own, Evaluation& other, const Key& key_of, const Lone& lone) {
  std::multimap<std::string, const ScoredUtterance*> unpaired;
  for (const ScoredUtterance& utterance : other.utterances) unpaired.emplace(key_of(utterance), &utterance);
  Utterances mine, theirs;
  const auto add = [&](std::optional<ScoredUtterance> first, std::optional<ScoredUtterance> second) {
    if (!first || !second) return;
    second->speaker = first->speaker;  // so that a resample draws the same of both
    mine.push_back(std::move(*first));
    theirs.push_back(std::move(*second));
  };
  for (const ScoredUtterance& utterance : own.utterances) {
    const auto [found, end] = unpaired.equal_range(key_of(utterance));
    add(utterance, found != end ? std::optional(*unpaired.extract(found).mapped()) : lone(utterance));
  }
  for (const auto& [key, utterance] : unpaired) add(lone(*utterance), *utterance);
  replace_utterances(own, std::move(mine));
  replace_utterances(other, std::move(theirs));
}

}  // namespace

data::TextRules common_rules(const Model& model, const Model& other, const Settings& given) {
  data::TextRules rules = scoring_rules(model);
  const data::TextRules theirs = scoring_rules(other);
  if (rules.letter_case == data::TextCase::keep || theirs.letter_case == data::TextCase::fold)
    rules.letter_case = theirs.letter_case;
  rules.turkish_i = rules.turkish_i || theirs.turkish_i;
  rules.remove_punctuation = rules.remove_punctuation || theirs.remove_punctuation;
  rules.remove_hyphens = rules.remove_hyphens || theirs.remove_hyphens;
  if (rules.number_language.empty()) rules.number_language = theirs.number_language;
  if (theirs.form == data::UnicodeForm::nfkc || theirs.form == data::UnicodeForm::nfkd) {
    if (rules.form == data::UnicodeForm::nfc) rules.form = data::UnicodeForm::nfkc;
    if (rules.form == data::UnicodeForm::nfd) rules.form = data::UnicodeForm::nfkd;
  }
  return overlay<data::TextRules>(settings_of(rules), given);
}

void keep_common_utterances(Evaluation& own, Evaluation& other) {
  // Rows of several manifests may share an id.
  const auto key_of = [](const ScoredUtterance& u) { return u.id + '\n' + u.reference; };
  pair_by(own, other, key_of, [](const ScoredUtterance&) { return std::optional<ScoredUtterance>(); });
}

void match_utterances(Evaluation& own, Evaluation& other, const std::string& own_path, const std::string& other_path,
                      bool has_alternatives) {
  const auto key_of = [&](const ScoredUtterance& u) { return has_alternatives ? u.id : u.id + '\n' + u.reference; };
  // A blank line is no utterance to the system that heard nothing there.
  const auto lone = [&](const ScoredUtterance& u) {
    if (!u.reference.empty()) {
      fail(
          "{} and {} cannot be compared, because they do not divide the references into the same utterances: only one "
          "has \"{:.60}\". Give both in one format, or score whole recordings with --merge-channels.",
          own_path, other_path, u.id);
    }
    return std::optional(ScoredUtterance{.id = u.id, .speaker = u.speaker});
  };
  pair_by(own, other, key_of, lone);
}

}  // namespace ds::cli
