#include "engine/decode/text_aligner.h"

#include "common/error.h"
#include "engine/decode/passages.h"

namespace ds {
namespace {

// Fewer labels that the text lacks may be a stumble, or a noise that the network took for a word.
constexpr int64_t kNotableLabels = 20;

class CtcTextAligner final : public TextAligner {
 public:
  CtcTextAligner(const SearchSymbols& symbols, int32_t space) : frames_(symbols.count, symbols.blank, space) {}

  std::vector<int64_t> hear(SearchInput& pieces) override {
    CtcOutput& output = pieces.ctc.value();
    std::vector<int64_t> first_frames;
    for (int32_t i = 0; i < output.layout().count(); ++i) {
      if (!output.best(i).finite()) throw Error(kDivergedModel);
      first_frames.push_back(frames_.size());
      frames_.feed(output.log_probs(i));
      frames_.end_piece();
    }
    return first_frames;
  }

  std::optional<PlacedText> place(std::span<const int32_t> labels,
                                  std::span<const int32_t> word_starts) const override {
    const std::vector<Passage> passages = find_passages(frames_, labels, word_starts);
    if (passages.empty()) return std::nullopt;
    PlacedText placed{.tokens = align_passages(frames_, labels, passages)};
    for (size_t i = 0; i <= passages.size(); ++i) {
      const FrameRange gap{i == 0 ? 0 : passages[i - 1].end_frame,
                           i == passages.size() ? frames_.size() : passages[i].first_frame};
      if (frames_.heard_before(gap.end) - frames_.heard_before(gap.first) >= kNotableLabels)
        placed.unwritten.push_back(gap);
    }
    return placed;
  }

 private:
  SparseFrames frames_;
};

}  // namespace

std::unique_ptr<TextAligner> ctc_text_aligner(const SearchSymbols& symbols, int32_t space) {
  return std::make_unique<CtcTextAligner>(symbols, space);
}

}  // namespace ds
