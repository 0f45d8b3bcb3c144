#include "engine/decode/decode.h"

#include <algorithm>

#include "common/profile.h"
#include "engine/decode/attention_scorer.h"
#include "engine/decode/beam_search.h"
#include "engine/decode/ctc_prefix_scorer.h"
#include "engine/decode/greedy.h"
#include "engine/decode/guide_scorer.h"
#include "engine/decode/prefix_search.h"

namespace ds {
namespace {

using Results = std::vector<std::vector<Hypothesis>>;

double ctc_weight_in_use(const DecodeOptions& options, bool has_decoder) {
  if (!has_decoder) return 1;
  return options.decoder == Decoder::greedy && options.ctc_weight < 1 ? 0 : options.ctc_weight;
}

std::span<const float> ctc_frames(const DecodeInput& input, int32_t utterance) {
  const int64_t classes = input.classes;
  return input.ctc_log_probs.subspan(input.layout.offset(utterance) * classes,
                                     input.layout.length(utterance) * classes);
}

Hypothesis best_ctc_path(const DecodeInput& input, int32_t utterance) {
  const int64_t classes = input.classes;
  const std::span<const float> scores = ctc_frames(input, utterance);
  Hypothesis path{.symbols = decode_greedy(scores, input.classes, input.blank).labels};
  for (auto frame = scores.begin(); frame != scores.end(); frame += classes)
    path.score += *std::max_element(frame, frame + classes);
  return path;
}

void search_prefixes(const DecodeOptions& options, const DecodeInput& input, const std::vector<int32_t>& utterances,
                     Results& results) {
  const auto search_one = [&](int64_t index) {
    PrefixSearch prefixes(options, {input.classes, input.blank, input.start, input.end});
    prefixes.feed(ctc_frames(input, utterances[index]));
    results[utterances[index]] = prefixes.results();
  };
  if (input.parallel_for) return input.parallel_for(std::ssize(utterances), search_one);
  for (int64_t index = 0; index < std::ssize(utterances); ++index) search_one(index);
}

// Fills the results of `utterances`, but for those where no hypothesis finishes.
void search(DecodeOptions options, const DecodeInput& input, const std::vector<int32_t>& utterances, Results& results) {
  options.ctc_weight = ctc_weight_in_use(options, input.start_decoder != nullptr);
  const double ctc_weight = options.ctc_weight;
  if (options.decoder == Decoder::greedy && ctc_weight == 1) {
    for (const int32_t i : utterances) results[i] = {best_ctc_path(input, i)};
    return;
  }
  if (options.searches_prefixes(input.start_decoder != nullptr))
    return search_prefixes(options, input, utterances, results);

  // A model without an end symbol borrows one beyond its classes, which only the search sees.
  const int32_t end = input.end < 0 ? input.classes : input.end;
  const bool doubled_start = ctc_weight < 1 && input.repeats_start;
  Scorers scorers;
  if (ctc_weight < 1)
    scorers.proposers.push_back(
        {std::make_unique<AttentionScorer>(input.start_decoder(), input.classes), 1 - ctc_weight});
  if (ctc_weight > 0) {
    const CtcSymbols symbols{input.classes, input.blank, end, input.start, doubled_start};
    scorers.reviewers.push_back(
        {std::make_unique<CtcPrefixScorer>(input.layout, input.ctc_log_probs, symbols), ctc_weight});
  }
  const bool guided = options.decoder == Decoder::beam && Guide(options).has_effect();
  // It helps an attention decoder to choose what CTC sees, but is too weak to choose alone.
  if (guided)
    (ctc_weight < 1 ? scorers.proposers : scorers.reviewers).push_back({std::make_unique<GuideScorer>(options, end)});
  const auto own_symbols = [&input](std::span<const int32_t> symbols) {
    while (!symbols.empty() && symbols.back() == input.classes) symbols = symbols.first(symbols.size() - 1);
    return symbols;
  };
  const auto count_words = [&](std::span<const int32_t> symbols) { return input.count_words(own_symbols(symbols)); };

  std::map<int32_t, Beam> beams;
  for (const int32_t i : utterances) {
    SearchRules rules = rules_for(options, input.layout.length(i), doubled_start);
    rules.scores_can_rise = guided;
    beams.try_emplace(i, rules, end, count_words);
  }
  beam_search(beams, scorers, {std::max(input.classes, end + 1), input.blank, input.start, end});
  for (const auto& [utterance, beam] : beams) {
    results[utterance] = beam.finished();
    for (Hypothesis& hypothesis : results[utterance]) hypothesis.symbols.resize(own_symbols(hypothesis.symbols).size());
  }
}

}  // namespace

Results decode(const DecodeOptions& options, const DecodeInput& input) {
  const profile::Span span("decode");
  options.require_suited_to(input.has_ctc, input.start_decoder != nullptr);
  Results results(input.layout.count());
  std::vector<int32_t> open;
  for (int32_t i = 0; i < input.layout.count(); ++i) {
    if (input.layout.length(i) > 0) {
      open.push_back(i);
    } else {
      results[i].emplace_back();
    }
  }
  for (std::optional attempt = options; attempt && !open.empty(); attempt = second_attempt(*attempt)) {
    search(*attempt, input, open, results);
    std::erase_if(open, [&](int32_t i) { return !results[i].empty(); });
  }
  for (const int32_t i : open) results[i] = {{.score = kImpossible, .capped = true}};
  return results;
}

}  // namespace ds
