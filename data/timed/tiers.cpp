#include "data/timed/tiers.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "common/error.h"
#include "common/strings.h"
#include "data/text/pattern.h"
#include "data/text/unicode.h"
#include "data/text/words.h"
#include "data/timed/spoken_text.h"

namespace ds::data {
namespace {

enum class Level { utterances, words, other };

// A name is one of `words`, with anything but letters around it, or one of Toolbox's `codes`, as in ft@Anna.
Pattern tier_named(std::string_view words, std::string_view codes) {
  return Pattern(fmt::format(R"((?<!\p{{L}})(?i:{})(?!\p{{L}})|^(?:{})(?=@|$))", words, codes));
}

const Pattern& word_tier() {
  static const Pattern kPattern = tier_named("words?|tokens?|mots|wörter|palabras", "wd|wrd|ORT-MAU");
  return kPattern;
}

Level level_of(const Tier& tier) {
  static const Pattern kOther = tier_named(
      "phones?|phonemes?|phonetics?|phon|ipa|syllables?|syll?|morph(?:eme)?s?|gloss(?:es)?|gls|pos|lemmas?|tones|"
      "translations?|transl|traduction|traducción|übersetzung|comments?|commentaires?|kommentare?|notes?|remarks?|"
      "noises?|events?|silences|gestures?|gaze|segnum|^(?:KAN|MAS)-MAU$",
      "ref|id|ph|mb|ge|gl|gn|ps|ft[a-z]?|fn|lt|nt|com|MAU|KAN|MAS");
  if (tier.has_fixed_vocabulary) return Level::other;
  if (kOther.is_in(tier.name)) return Level::other;
  if (word_tier().is_in(tier.name)) return Level::words;
  if (kOther.is_in(tier.type) && tier.parent) return Level::other;
  return Level::utterances;
}

// "Anna" for "Anna - words" or "tx@Anna", and nobody for "transcript".
std::string speaker_of(const Tier& tier) {
  static const Pattern kUtterances = tier_named(
      "utterances?|utts?|sentences?|phrases?|transcripts?|transcriptions?|orthography|ortho|text|speech|default",
      "tx|txt|TRN");
  static const Pattern kLooseEnds(R"(^[\s@_:.-]++|(?<![\s@_:.-])[\s@_:.-]++$|\(\)|\[\])");
  constexpr size_t kLongestName = 200;  // every cue gets a copy
  const std::string rest = kUtterances.replaced(word_tier().replaced(tier.name));
  const std::string named = rest == tier.name ? rest : kLooseEnds.replaced(rest);
  return normalize_text(
      as_valid_utf8((trim(tier.participant).empty() ? named : tier.participant).substr(0, kLongestName)));
}

// The last that starts by then, or null. `cues` are by their start.
const Cue* cue_at(const std::vector<Cue>& cues, double seconds) {
  const auto after = std::ranges::upper_bound(cues, seconds, {}, &Cue::start);
  return after == cues.begin() ? nullptr : &*std::prev(after);
}

// Whether four in five do, of a sample.
template <class Test>
bool nearly_all(const std::vector<Cue>& cues, const Test& test) {
  constexpr size_t kSample = 100;
  size_t tried = 0, passed = 0;
  for (size_t i = 0; i < cues.size(); i += cues.size() / kSample + 1, ++tried) passed += test(cues[i]) ? 1 : 0;
  return 5 * passed >= 4 * tried;
}

// Whether cues of the tier start and end where this one does.
bool is_bounded_in(const std::vector<Cue>& cues, const Cue& cue) {
  constexpr double kSameTime = 0.005;
  const Cue *first = cue_at(cues, cue.start + kSameTime), *last = cue_at(cues, cue.end - kSameTime);
  return first != nullptr && last != nullptr && std::abs(first->start - cue.start) <= kSameTime &&
         std::abs(last->end - cue.end) <= kSameTime;
}

const Cue* cue_around(const std::vector<Cue>& cues, const Cue& inner) {
  const double middle = (inner.start + inner.end) / 2;
  const Cue* found = cue_at(cues, middle);
  return found != nullptr && middle < found->end ? found : nullptr;
}

bool lies_within(const std::vector<Cue>& cues, const std::vector<Cue>& speech) {
  return nearly_all(cues, [&](const Cue& cue) { return cue_around(speech, cue) != nullptr; });
}

// By its boundaries or its words. A listener's "yes" lies within the other's turn too, so that alone says nothing.
bool repeats(const std::vector<Cue>& cues, const std::vector<Cue>& speech) {
  const auto is_quoted = [&](const Cue& cue) {
    constexpr size_t kMostSearched = 2000;
    const Cue* whole = cue_around(speech, cue);
    return whole != nullptr && cue.text.size() <= kMostSearched &&
           ascii_lower(std::string_view(whole->text).substr(0, kMostSearched)).find(ascii_lower(cue.text)) !=
               std::string::npos;
  };
  return nearly_all(cues, [&](const Cue& cue) { return is_bounded_in(speech, cue); }) ||
         nearly_all(speech, [&](const Cue& cue) { return is_bounded_in(cues, cue); }) ||
         (cues.size() > speech.size() && nearly_all(cues, is_quoted));
}

std::vector<Cue> joined_at_pauses(std::vector<Cue> words) {
  constexpr double kPause = 0.3, kLongest = 20, kRounding = 1e-3;
  std::vector<Cue> cues;
  for (Cue& word : words) {
    Cue* last = cues.empty() ? nullptr : &cues.back();
    const bool are_sound = last != nullptr && last->problem.empty() && word.problem.empty() &&
                           last->end > last->start && word.end > word.start && word.start > last->end - kRounding;
    if (!are_sound || word.start - last->end >= kPause || word.end - last->start > kLongest) {
      cues.push_back(std::move(word));
      continue;
    }
    last->text += join_without_space(last->text, word.text) ? word.text : ' ' + word.text;
    last->end = word.end;
  }
  return cues;
}

int64_t depth_of(const std::vector<Tier>& tiers, size_t index) {
  int64_t depth = 0;
  // A damaged file's parents may form a circle.
  for (auto at = tiers[index].parent; at && depth < std::ssize(tiers); at = tiers[*at].parent) ++depth;
  return depth;
}

// Of two tiers that say the same, the one that comes first here is used.
std::vector<size_t> by_preference(const std::vector<Tier>& tiers, const std::vector<Level>& levels) {
  std::vector<std::tuple<Level, int64_t, bool, size_t>> ranked;
  for (size_t i = 0; i < tiers.size(); ++i) {
    const bool is_fine =
        nearly_all(tiers[i].cues, [](const Cue& cue) { return cue.text.find(' ') == std::string::npos; });
    ranked.emplace_back(levels[i], depth_of(tiers, i), is_fine, i);
  }
  std::ranges::sort(ranked);
  std::vector<size_t> order;
  order.reserve(ranked.size());
  for (const auto& rank : ranked) order.push_back(std::get<3>(rank));
  return order;
}

}  // namespace

TimedText speech_of_tiers(std::string_view name, std::vector<Tier> tiers) {
  std::vector<Level> levels;
  for (Tier& tier : tiers) {
    levels.push_back(level_of(tier));
    for (Cue& cue : tier.cues) cue.text = levels.back() == Level::other ? cue.text : spoken_text(cue.text);
    std::erase_if(tier.cues, [](const Cue& cue) { return trim(cue.text).empty(); });
    std::ranges::stable_sort(tier.cues, {}, &Cue::start);
  }
  std::vector<std::string> speakers;
  speakers.reserve(tiers.size());
  for (const Tier& tier : tiers) speakers.push_back(speaker_of(tier));

  std::vector<size_t> used;
  std::vector<bool> is_covered(tiers.size());  // it, or a tier above it, is used
  std::string left_out;
  for (const size_t index : by_preference(tiers, levels)) {
    const Tier& tier = tiers[index];
    is_covered[index] = tier.parent && is_covered[*tier.parent];
    if (tier.cues.empty()) continue;
    const auto is_annotated = [&](size_t other) {
      const bool may_be_one = speakers[index].empty() || speakers[other].empty() || speakers[index] == speakers[other];
      if (!may_be_one && !tier.participant.empty() && !tiers[other].participant.empty()) return false;
      if (may_be_one && levels[index] == Level::words) return lies_within(tier.cues, tiers[other].cues);
      return repeats(tier.cues, tiers[other].cues);
    };
    if (levels[index] == Level::other || is_covered[index] || std::ranges::any_of(used, is_annotated)) {
      left_out += fmt::format("{}\"{:.40}\"", left_out.empty() ? "" : ", ", tier.name);
    } else {
      used.push_back(index);
      is_covered[index] = true;
    }
  }
  if (used.empty() && !left_out.empty())
    fail("{} has no tier of speech: by their names, {} hold something else. Name a tier after its speaker", name,
         left_out);

  TimedText timed;
  if (!left_out.empty()) timed.notes.push_back("these tiers are not taken for speech of their own: " + left_out);
  for (const size_t index : used) {
    std::vector<Cue>& cues = tiers[index].cues;
    if (levels[index] == Level::words) cues = joined_at_pauses(std::move(cues));
    for (Cue& cue : cues) {
      cue.speaker = speakers[index];
      timed.cues.push_back(std::move(cue));
    }
  }
  return timed;
}

}  // namespace ds::data
