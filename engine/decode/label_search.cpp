#include "engine/decode/label_search.h"

#include <algorithm>
#include <utility>

#include "engine/decode/beam_search.h"
#include "engine/decode/best_path.h"
#include "engine/decode/ctc_prefix_scorer.h"
#include "engine/decode/guide_scorer.h"

namespace ds {

// One pass under one set of options.
class LabelSearch::Attempt {
 public:
  Attempt(const LabelSearch& search, DecodeOptions options, Context& ctx, SearchInput& input)
      : symbols_(search.symbols_), decoder_(search.decoder_), options_(std::move(options)), ctx_(ctx), input_(input) {
    options_.ctc_weight = options_.ctc_weight_in_use();
  }

  // Fills the hypotheses of `utterances`, but for those where none finishes.
  void run(std::span<const int32_t> utterances, const CountWords& count_words, std::vector<NBest>& results) const {
    if (options_.decoder == Decoder::greedy && !uses_decoder()) {
      for (const int32_t i : utterances) {
        BestPath path(symbols_);
        path.feed(input_.ctc.value().best(i));
        results[i].hypotheses = {path.hypothesis()};
      }
      return;
    }
    const auto count_own_words = [&](std::span<const int32_t> ids) {
      return count_words(ids.first(std::ranges::find(ids, symbols_.count) - ids.begin()));
    };
    const bool guided = options_.decoder == Decoder::beam && Guide(options_).has_effect();
    SearchRules rules;
    std::map<int32_t, Beam> beams;
    for (const int32_t i : utterances) {
      rules = rules_for(options_, input_.layout().length(i), doubled_start());
      rules.scores_can_rise = guided;
      beams.try_emplace(i, rules, end(), count_own_words);
    }
    const std::set<int32_t> diverged = beam_search(beams, scorers(rules, guided), symbols_.start);
    for (const auto& [utterance, beam] : beams) {
      results[utterance] = {.hypotheses = beam.finished(), .finite = !diverged.contains(utterance)};
      for (Hypothesis& hypothesis : results[utterance].hypotheses)
        std::erase_if(hypothesis.tokens, [this](const Token& token) { return token.id == symbols_.count; });
    }
  }

 private:
  bool uses_decoder() const { return options_.ctc_weight < 1; }
  bool uses_ctc() const { return options_.ctc_weight > 0; }
  bool doubled_start() const { return uses_decoder() && decoder_.doubled_start; }
  // A model without an end symbol borrows one beyond its classes, which only the search sees.
  int32_t end() const { return symbols_.end < 0 ? symbols_.count : symbols_.end; }

  // The utterances' rules differ only in their limits, so any of them serves.
  Scorers scorers(const SearchRules& rules, bool guided) const {
    Scorers all{.proposer_weight = 1 - options_.ctc_weight};
    const auto add_guide = [&]() -> Scorer& {
      return *all.reviewers.emplace_back(WeightedScorer{std::make_unique<GuideScorer>(options_, end())}).scorer;
    };
    if (uses_decoder()) {
      Shortlist list = shortlist(rules);
      // The guide helps a decoder to choose, but is too weak to choose alone.
      if (guided)
        list.rules.push_back(std::make_unique<AddScorer>(add_guide(), symbols_.count, 1 / all.proposer_weight));
      all.proposer = std::make_unique<DecoderFavourites>(ctx_, decoder_.start(ctx_, input_.encoded), std::move(list));
    } else {
      all.proposer = std::make_unique<EverySymbol>(std::max(symbols_.count, end() + 1));
    }
    if (uses_ctc()) {
      const CtcSymbols symbols{symbols_.count, symbols_.blank, end(), symbols_.start, doubled_start()};
      all.reviewers.push_back(
          {std::make_unique<CtcPrefixScorer>(input_.layout(), input_.ctc.value().log_probs(), symbols),
           options_.ctc_weight});
    }
    if (guided && !uses_decoder()) add_guide();
    return all;
  }

  // Without CTC, the list holds all that could enter the beam. CTC sees half as many again as the beam holds. Where
  // ends do not compete, the end is always on the list, and CTC is not shown the blank.
  Shortlist shortlist(const SearchRules& rules) const {
    const int32_t length = uses_ctc() ? rules.width * 3 / 2 : rules.width + (rules.ends_compete ? 0 : 1);
    Shortlist list{.length = std::min(length, symbols_.count), .extra = rules.ends_compete ? -1 : end()};
    const auto ban = [&](int32_t id) { list.rules.push_back(std::make_unique<BanSymbol>(ctx_, symbols_.count, id)); };
    if (uses_ctc() && !rules.ends_compete) ban(symbols_.blank);
    if (options_.runs_to_limit || (options_.decoder == Decoder::greedy && options_.greedy_steps > 0)) ban(end());
    return list;
  }

  const SearchSymbols& symbols_;
  const DecoderHead& decoder_;
  DecodeOptions options_;
  Context& ctx_;
  SearchInput& input_;
};

LabelSearch::LabelSearch(DecodeOptions options, const SearchSymbols& symbols, DecoderHead decoder)
    : options_(std::move(options)), symbols_(symbols), decoder_(std::move(decoder)) {
  // Only this search measures both lengths in frames. It ends no hypothesis that is longer than its utterance.
  const double longest = options_.maxlenratio == 0 ? 1 : std::min(options_.maxlenratio, 1.0);
  if (options_.decoder == Decoder::beam && options_.search == SearchStyle::espnet && options_.minlenratio >= longest) {
    fail<UsageError>("--minlenratio {} lets no hypothesis end: with --maxlenratio {} it must be below {}",
                     options_.minlenratio, options_.maxlenratio, longest);
  }
}

std::vector<NBest> LabelSearch::run(Context& ctx, SearchInput& input, const CountWords& count_words) const {
  std::vector<NBest> results(input.layout().count());
  std::vector<int32_t> open;
  for (int32_t i = 0; i < input.layout().count(); ++i) {
    if (input.layout().length(i) > 0) {
      open.push_back(i);
    } else {
      results[i].hypotheses.emplace_back();
    }
  }
  for (std::optional options = options_; options && !open.empty(); options = second_attempt(*options)) {
    Attempt(*this, *options, ctx, input).run(open, count_words, results);
    std::erase_if(open, [&](int32_t i) { return !results[i].hypotheses.empty(); });
  }
  for (const int32_t i : open) results[i].hypotheses = {{.score = kImpossible, .capped = true}};
  return results;
}

void warn_about_cutoffs(const DecodeOptions& options, const Settings& given, const Warn& warn) {
  for (const char* name : {"cutoff-top-n", "cutoff-prob"}) {
    if (given.contains(name) && options.decoder == Decoder::beam)
      warn(fmt::format("--{} has no effect here: it applies only to the CTC prefix search", name));
  }
}

}  // namespace ds
