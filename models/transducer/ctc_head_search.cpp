#include "models/transducer/ctc_head_search.h"

#include "engine/decode/ctc_search.h"

namespace ds::transducer {
namespace {

class LiveCtcHead final : public LiveSearch {
 public:
  LiveCtcHead(std::unique_ptr<LiveSearch> search, Context::Block head)
      : search_(std::move(search)), head_(std::move(head)) {}

  std::vector<Token> feed(Context& ctx, const Tensor& frames) override {
    return search_->feed(ctx, head_(ctx, Var(frames)).value());
  }
  Hypothesis best() const override { return search_->best(); }
  std::vector<Hypothesis> results() override { return search_->results(); }

 private:
  std::unique_ptr<LiveSearch> search_;
  Context::Block head_;
};

class CtcHeadSearch final : public CtcSearch {
 public:
  CtcHeadSearch(const DecodeOptions& options, const SearchSymbols& symbols, Context::Block head)
      : CtcSearch(options, symbols), head_(std::move(head)) {}

  std::unique_ptr<LiveSearch> start_live(double frame_seconds) const override {
    return std::make_unique<LiveCtcHead>(CtcSearch::start_live(frame_seconds), head_);
  }

 private:
  Context::Block head_;
};

}  // namespace

std::unique_ptr<Search> search_ctc_head(const DecodeOptions& options, const SearchSymbols& symbols,
                                        Context::Block head) {
  return std::make_unique<CtcHeadSearch>(options, symbols, std::move(head));
}

}  // namespace ds::transducer
