#include "engine/decode/attention_search.h"

#include <utility>

#include "common/profile.h"
#include "engine/decode/ctc_search.h"

namespace ds {

AttentionSearch::AttentionSearch(const DecodeOptions& options, const SearchSymbols& symbols, DecoderHead decoder)
    : options_(options), symbols_(symbols), by_label_(options, symbols, std::move(decoder)) {}

std::vector<NBest> AttentionSearch::run(Context& ctx, SearchInput& input, const SearchRequest& request) const {
  const profile::Span span("decode");
  std::vector<NBest> results = by_label_.run(ctx, input, request.count_words);
  // A decoder may give a text that CTC's frames cannot hold. Its tokens then stay as they are.
  if (input.ctc) add_ctc_frames(ctx, *input.ctc, symbols_, request.wants_frames, results);
  return results;
}

std::unique_ptr<LiveSearch> AttentionSearch::start_live(double /*frame_seconds*/) const {
  fail<UsageError>("an attention decoder looks at the whole utterance, so it cannot search a stream");
}

void AttentionSearch::warn_about_unused(const Settings& given, const Warn& warn) const {
  warn_about_cutoffs(options_, given, warn);
}

}  // namespace ds
