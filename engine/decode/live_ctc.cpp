#include "engine/decode/live_ctc.h"

#include <algorithm>
#include <cmath>

#include "engine/decode/align.h"
#include "engine/decode/best_path.h"
#include "engine/decode/prefix_search.h"

namespace ds {
namespace {

CtcOutput finite_output(Context& ctx, const Tensor& frames) {
  CtcOutput output(ctx, Var(frames, make_layout({static_cast<int32_t>(frames.rows())})));
  if (!output.best(0).finite()) throw Error(kDivergedModel);
  return output;
}

class LiveBestPath final : public LiveSearch {
 public:
  explicit LiveBestPath(const SearchSymbols& symbols) : path_(symbols) {}

  std::vector<Token> feed(Context& ctx, const Tensor& frames) override {
    path_.feed(finite_output(ctx, frames).best(0));
    return path_.settle();
  }
  Hypothesis best() const override { return path_.hypothesis(); }
  std::vector<Hypothesis> results() override { return {best()}; }

 private:
  BestPath path_;
};

class LivePrefixSearch final : public LiveSearch {
 public:
  LivePrefixSearch(const DecodeOptions& options, const SearchSymbols& symbols, double frame_seconds)
      : symbols_(symbols),
        prefixes_(options, symbols),
        kept_frames_(static_cast<int64_t>(std::ceil(kOpenSeconds / frame_seconds))) {}

  std::vector<Token> feed(Context& ctx, const Tensor& frames) override {
    CtcOutput output = finite_output(ctx, frames);
    std::vector<Token> settled;
    for (std::span<const float> rest = output.log_probs(); !rest.empty(); rest = rest.subspan(symbols_.count)) {
      if (open_frames() >= 2 * kept_frames_) settle_into(settled);
      const std::span<const float> frame = rest.first(symbols_.count);
      open_.insert(open_.end(), frame.begin(), frame.end());
      prefixes_.feed(frame);
    }
    return settled;
  }

  Hypothesis best() const override {
    Hypothesis best{.tokens = tokens_of(prefixes_.best()), .score = prefixes_.best_score()};
    align(best.tokens);
    return best;
  }

  std::vector<Hypothesis> results() override {
    std::vector<Hypothesis> list = prefixes_.results();
    align(list.front().tokens);
    return list;
  }

 private:
  int64_t open_frames() const { return std::ssize(open_) / symbols_.count; }

  // A text that overtakes the best one late may have needed frames that are forgotten. Its labels then get the first
  // frame that is not, and no probability.
  void align(std::span<Token> tokens) const {
    if (!align_tokens(open_, symbols_, tokens)) {
      for (Token& token : tokens) {
        if (!symbols_.is_special(token.id)) token = {token.id, 0, 1, static_cast<float>(kImpossible)};
      }
    }
    delay(tokens, first_open_frame_);
  }

  void settle_into(std::vector<Token>& settled) {
    const std::vector<Token> tokens = best().tokens;
    int64_t cut = first_open_frame_ + open_frames() - kept_frames_;
    const auto first_open = std::ranges::find_if(tokens, [&](const Token& token) { return token.end_frame > cut; });
    // A label keeps its frames, unless it lasts so long that none would be forgotten.
    if (first_open != tokens.end() && first_open->first_frame > first_open_frame_)
      cut = std::min(cut, first_open->first_frame);

    settled.insert(settled.end(), tokens.begin(), first_open);
    prefixes_.settle(static_cast<int32_t>(tokens.end() - first_open));
    open_.erase(open_.begin(), open_.begin() + (cut - first_open_frame_) * symbols_.count);
    first_open_frame_ = cut;
  }

  SearchSymbols symbols_;
  PrefixSearch prefixes_;
  int64_t kept_frames_;  // from this many to twice as many stay open
  std::vector<float> open_;
  int64_t first_open_frame_ = 0;
};

}  // namespace

std::unique_ptr<LiveSearch> live_best_path(const SearchSymbols& symbols) {
  return std::make_unique<LiveBestPath>(symbols);
}

std::unique_ptr<LiveSearch> live_prefix_search(const DecodeOptions& options, const SearchSymbols& symbols,
                                               double frame_seconds) {
  return std::make_unique<LivePrefixSearch>(options, symbols, frame_seconds);
}

}  // namespace ds
