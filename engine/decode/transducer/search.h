#pragma once

#include "engine/decode/transducer/decoding.h"

namespace ds {

// Greedy or beam search of RNN-T and TDT. Every token has frames. A live one is fed the encoder's frames.
class TransducerSearch final : public Search {
 public:
  explicit TransducerSearch(transducer::SearchPlan plan) : plan_(std::move(plan)) {}

  std::vector<NBest> run(Context& ctx, SearchInput& input, const SearchRequest& request) const override;
  std::unique_ptr<LiveSearch> start_live(double frame_seconds) const override;
  void warn_about_unused(const Settings& given, const Warn& warn) const override;

 private:
  transducer::SearchPlan plan_;
};

}  // namespace ds
