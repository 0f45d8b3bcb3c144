#include "engine/decode/transducer/search.h"

#include <cmath>

#include "common/profile.h"

namespace ds {
namespace {

std::unique_ptr<transducer::Decoding> start_decoding(const transducer::SearchPlan& plan, int32_t utterances,
                                                     int64_t open_frames) {
  return plan.options.decoder == Decoder::greedy ? transducer::start_greedy(plan, utterances)
                                                 : transducer::start_beam(plan, utterances, open_frames);
}

class LiveTransducer final : public LiveSearch {
 public:
  explicit LiveTransducer(std::unique_ptr<transducer::Decoding> decoding) : decoding_(std::move(decoding)) {}

  std::vector<Token> feed(Context& ctx, const Tensor& frames) override {
    decoding_->advance(ctx, Var(frames, make_layout({static_cast<int32_t>(frames.rows())})));
    if (!decoding_->is_finite(0)) throw Error(kDivergedModel);
    return decoding_->settle(0);
  }
  Hypothesis best() const override { return decoding_->best(0); }
  std::vector<Hypothesis> results() override { return decoding_->results(0); }

 private:
  std::unique_ptr<transducer::Decoding> decoding_;
};

}  // namespace

std::vector<NBest> TransducerSearch::run(Context& ctx, SearchInput& input, const SearchRequest& /*request*/) const {
  const profile::Span span("decode");
  const auto decoding = start_decoding(plan_, input.layout().count(), 0);
  decoding->advance(ctx, input.encoded);
  std::vector<NBest> results(input.layout().count());
  for (int32_t u = 0; u < std::ssize(results); ++u)
    results[u] = {.hypotheses = decoding->results(u), .finite = decoding->is_finite(u)};
  return results;
}

std::unique_ptr<LiveSearch> TransducerSearch::start_live(double frame_seconds) const {
  return std::make_unique<LiveTransducer>(
      start_decoding(plan_, 1, std::llround(LiveSearch::kOpenSeconds / frame_seconds)));
}

void TransducerSearch::warn_about_unused(const Settings& given, const Warn& warn) const {
  for (const char* name : {"search", "penalty", "maxlenratio", "minlenratio", "c-weight", "cutoff-prob"}) {
    if (given.contains(name)) warn(fmt::format("--{} has no effect on a transducer's search", name));
  }
  if (given.contains("cutoff-top-n") && !plan_.options.asks_for_guidance())
    warn("--cutoff-top-n has no effect on a transducer's search without a language model or boosts");
}

}  // namespace ds
