#pragma once

#include <memory>
#include <vector>

#include "engine/decode/label_search.h"

namespace ds {

// For a network with an attention decoder. If it has a CTC output too, that takes its share of the scores, and gives
// the tokens their frames.
class AttentionSearch final : public Search {
 public:
  // Throws UsageError if no hypothesis could end.
  AttentionSearch(const DecodeOptions& options, const SearchSymbols& symbols, DecoderHead decoder);

  std::vector<NBest> run(Context& ctx, SearchInput& input, const SearchRequest& request) const override;
  std::unique_ptr<LiveSearch> start_live(double frame_seconds) const override;
  void warn_about_unused(const Settings& given, const Warn& warn) const override;

 private:
  DecodeOptions options_;
  SearchSymbols symbols_;
  LabelSearch by_label_;
};

}  // namespace ds
