#include "engine/decode/decode.h"

#include <algorithm>

#include "engine/decode/attention_scorer.h"
#include "engine/decode/beam_search.h"
#include "engine/decode/ctc_prefix_scorer.h"
#include "engine/decode/greedy.h"

namespace ds {
namespace {

using Results = std::vector<std::vector<Hypothesis>>;

double ctc_weight_in_use(const DecodeOptions& options, bool has_decoder) {
  if (!has_decoder) return 1;
  return options.decoder == Decoder::greedy && options.ctc_weight < 1 ? 0 : options.ctc_weight;
}

Hypothesis best_ctc_path(const DecodeInput& input, int32_t utterance) {
  const int64_t classes = input.classes;
  const auto scores =
      input.ctc_log_probs.subspan(input.layout.offset(utterance) * classes, input.layout.length(utterance) * classes);
  Hypothesis path{.symbols = decode_greedy(scores, input.classes, input.blank).labels};
  for (auto frame = scores.begin(); frame != scores.end(); frame += classes)
    path.score += *std::max_element(frame, frame + classes);
  return path;
}

// Fills the results of `utterances`, but for those where no hypothesis finishes.
void search(DecodeOptions options, const DecodeInput& input, const std::vector<int32_t>& utterances, Results& results) {
  options.ctc_weight = ctc_weight_in_use(options, input.start_decoder != nullptr);
  const double ctc_weight = options.ctc_weight;
  if (options.decoder == Decoder::greedy && ctc_weight == 1) {
    for (const int32_t i : utterances) results[i] = {best_ctc_path(input, i)};
    return;
  }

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
  const auto own_symbols = [&input](std::span<const int32_t> symbols) {
    while (!symbols.empty() && symbols.back() == input.classes) symbols = symbols.first(symbols.size() - 1);
    return symbols;
  };
  const auto count_words = [&](std::span<const int32_t> symbols) { return input.count_words(own_symbols(symbols)); };

  std::map<int32_t, Beam> beams;
  for (const int32_t i : utterances)
    beams.try_emplace(i, rules_for(options, input.layout.length(i), doubled_start), end, count_words);
  beam_search(beams, scorers, {std::max(input.classes, end + 1), input.blank, input.start, end});
  for (const auto& [utterance, beam] : beams) {
    results[utterance] = beam.finished();
    for (Hypothesis& hypothesis : results[utterance]) hypothesis.symbols.resize(own_symbols(hypothesis.symbols).size());
  }
}

}  // namespace

void DecodeOptions::describe(OptionList& list) {
  const auto beam = [this] { return decoder == Decoder::beam; };
  const auto espnet_beam = [this] { return decoder == Decoder::beam && search != Search::end2end; };
  const std::string espnet = "--decoder beam and --search espnet or espnet-sequential";
  list.add_choice("decoder", decoder, {"greedy", "beam"}, "How the network's output becomes text");
  list.add_choice("search", search, {"espnet", "espnet-sequential", "end2end"},
                  "Whose rules end, score and limit hypotheses");
  list.add("beam-width", beam_width, "Hypotheses kept at each step").within(1, 1000).only_with("--decoder beam", beam);
  list.add("nbest", nbest, "Most hypotheses returned for an utterance")
      .within(1, 1000)
      .only_with("--decoder beam", beam);
  list.add("ctc-weight", ctc_weight, "Weight of CTC beside an attention decoder; 1 decodes with CTC alone")
      .within(0, 1)
      .only_with("--decoder beam, or as 0 or 1",
                 [this] { return decoder == Decoder::beam || ctc_weight == 0 || ctc_weight == 1; });
  list.add("penalty", penalty, "Added to a score for each symbol; above 0 it favours longer texts")
      .within(-100, 100)
      .only_with(espnet, espnet_beam);
  list.add("maxlenratio", maxlenratio, "Most symbols for each output frame; 0 leaves the limit to --search")
      .within(0, 10);
  list.add("minlenratio", minlenratio, "Fewest symbols for each output frame")
      .within(0, 1)
      .only_with(espnet, espnet_beam);
  list.add("c-weight", c_weight, "Added to a score, times the square root of the number of words")
      .within(-100, 100)
      .only_with("--decoder beam and --search end2end",
                 [this] { return decoder == Decoder::beam && search == Search::end2end; });
}

void DecodeOptions::require_suited_to(bool has_ctc, bool has_decoder) const {
  if (!has_ctc && !has_decoder) fail<UsageError>("decoding needs a model with a CTC output or an attention decoder");
  if (!has_ctc && ctc_weight_in_use(*this, has_decoder) > 0)
    fail<UsageError>("--ctc-weight {} needs a model that was trained with a CTC loss; give --ctc-weight 0", ctc_weight);
  if (!has_decoder && decoder == Decoder::beam && ctc_weight > 0 && ctc_weight < 1)
    fail<UsageError>("--ctc-weight {} needs a model with an attention decoder; give --ctc-weight 1", ctc_weight);
  // Only this search measures both lengths in frames. It ends no hypothesis that is longer than its utterance.
  const double longest = maxlenratio == 0 ? 1 : std::min(maxlenratio, 1.0);
  if (decoder == Decoder::beam && search == Search::espnet && minlenratio >= longest) {
    fail<UsageError>("--minlenratio {} lets no hypothesis end: with --maxlenratio {} it must be below {}", minlenratio,
                     maxlenratio, longest);
  }
}

void warn_about_lone_ctc(const Settings& given, const Warn& warn) {
  if (given.contains("ctc-weight") && overlay<DecodeOptions>({}, given).ctc_weight == 0)
    warn("--ctc-weight 0 has no effect here: the model has no attention decoder, so CTC alone decodes");
}

Results decode(const DecodeOptions& options, const DecodeInput& input) {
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
