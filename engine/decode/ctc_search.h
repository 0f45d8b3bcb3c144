#pragma once

#include <memory>
#include <vector>

#include "engine/decode/label_search.h"

namespace ds {

// For a network with only a CTC output: the best path or the prefix search, or else, for the rules and limits that only
// those have, a search label by label.
class CtcSearch : public Search {
 public:
  // Throws UsageError if the options need an attention decoder, or let no hypothesis end.
  CtcSearch(const DecodeOptions& options, const SearchSymbols& symbols);

  std::vector<NBest> run(Context& ctx, SearchInput& input, const SearchRequest& request) const override;
  std::unique_ptr<LiveSearch> start_live(double frame_seconds) const override;
  void warn_about_unused(const Settings& given, const Warn& warn) const override;

 private:
  bool searches_prefixes() const;
  std::vector<NBest> search_prefixes(Context& ctx, CtcOutput& output) const;

  DecodeOptions options_;
  SearchSymbols symbols_;
  LabelSearch by_label_;
};

// Adds what a CTC output says to a search's results: their counts of frames and, if `align` holds, the frames of each
// best hypothesis. Returns whether the frames could hold them all.
bool add_ctc_frames(Context& ctx, CtcOutput& output, const SearchSymbols& symbols, bool align,
                    std::span<NBest> results);

}  // namespace ds
