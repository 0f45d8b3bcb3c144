#include "engine/decode/ctc_search.h"

#include <algorithm>

#include "common/profile.h"
#include "engine/decode/batch_alignment.h"
#include "engine/decode/live_ctc.h"
#include "engine/decode/prefix_search.h"
#include "kernels/base/cpu/cpu_stream.h"

namespace ds {
namespace {

DecodeOptions with_ctc_alone(DecodeOptions options) {
  if (options.decoder == Decoder::beam && options.ctc_weight > 0 && options.ctc_weight < 1)
    fail<UsageError>("--ctc-weight {} needs a model with an attention decoder; give --ctc-weight 1",
                     options.ctc_weight);
  options.ctc_weight = 1;
  return options;
}

}  // namespace

CtcSearch::CtcSearch(const DecodeOptions& options, const SearchSymbols& symbols)
    : options_(options), symbols_(symbols), by_label_(with_ctc_alone(options), symbols) {}

bool CtcSearch::searches_prefixes() const {
  return options_.decoder == Decoder::beam && options_.search == SearchStyle::espnet && options_.maxlenratio == 0 &&
         options_.minlenratio == 0;
}

std::vector<NBest> CtcSearch::search_prefixes(Context& ctx, CtcOutput& output) const {
  std::vector<NBest> results(output.layout().count());
  output.log_probs();  // before threads share it
  const auto search_one = [&](int64_t index) {
    const auto utterance = static_cast<int32_t>(index);
    PrefixSearch prefixes(options_, symbols_);
    prefixes.feed(output.log_probs(utterance));
    results[index].hypotheses = output.layout().length(utterance) > 0 ? prefixes.results() : std::vector<Hypothesis>(1);
  };
  if (auto* cpu = dynamic_cast<kernels::CpuStream*>(&ctx.stream())) {
    cpu->parallel_for(std::ssize(results), search_one);
  } else {
    for (int64_t index = 0; index < std::ssize(results); ++index) search_one(index);
  }
  return results;
}

std::vector<NBest> CtcSearch::run(Context& ctx, SearchInput& input, const SearchRequest& request) const {
  const profile::Span span("decode");
  CtcOutput& output = input.ctc.value();
  std::vector<NBest> results =
      searches_prefixes() ? search_prefixes(ctx, output) : by_label_.run(ctx, input, request.count_words);
  if (!add_ctc_frames(ctx, output, symbols_, request.wants_frames, results))
    fail("the words of a piece cannot be timed; lower --piece-seconds");
  return results;
}

std::unique_ptr<LiveSearch> CtcSearch::start_live(double frame_seconds) const {
  if (options_.decoder == Decoder::greedy) return live_best_path(symbols_);
  if (!searches_prefixes()) {
    fail<UsageError>(
        "a stream's length is not known, so it takes no --maxlenratio or --minlenratio, and only --search espnet");
  }
  return live_prefix_search(options_, symbols_, frame_seconds);
}

void CtcSearch::warn_about_unused(const Settings& given, const Warn& warn) const {
  if (given.contains("ctc-weight") && options_.ctc_weight == 0)
    warn("--ctc-weight 0 has no effect here: the model has no attention decoder, so CTC alone decodes");
  if (!searches_prefixes()) warn_about_cutoffs(options_, given, warn);
}

bool add_ctc_frames(Context& ctx, CtcOutput& output, const SearchSymbols& symbols, bool align,
                    std::span<NBest> results) {
  std::vector<std::span<Token>> to_align(results.size());
  for (int32_t i = 0; i < std::ssize(results); ++i) {
    NBest& result = results[i];
    const BestClasses best = output.best(i);
    result.finite = result.finite && best.finite();
    result.frames = output.layout().length(i);
    result.blank_frames = static_cast<int32_t>(std::ranges::count(best.ids, symbols.blank));
    std::vector<Token>& tokens = result.hypotheses.front().tokens;
    const auto lacks_frames = [&](const Token& token) { return !token.has_frames() && !symbols.is_special(token.id); };
    if (align && result.finite && std::ranges::any_of(tokens, lacks_frames)) to_align[i] = tokens;
  }
  return align_batch(ctx, output, symbols, to_align);
}

}  // namespace ds
