#pragma once

#include "models/whisper/fallback.h"

namespace ds::whisper {

// Takes utterances of any length. What does not fit a window, or is not all written, is cut where it is quiet and read
// in parts.
class WhisperSearch final : public Search {
 public:
  // Throws UsageError for what this model cannot be asked.
  WhisperSearch(const Parts& parts, const DecodeOptions& options);

  std::vector<NBest> run(Context& ctx, SearchInput& input, const SearchRequest& request) const override;
  std::unique_ptr<LiveSearch> start_live(double frame_seconds) const override;
  void warn_about_unused(const Settings& given, const Warn& warn) const override;

 private:
  const Parts& parts_;
  Request request_;
};

}  // namespace ds::whisper
