#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/decode/prefix_search.h"
#include "engine/infer/transcript.h"

namespace ds {

// From CTC's frames, as they come, to timed words. It keeps only the last seconds open: older labels are settled, and
// their frames are forgotten. So a frame costs the same however many came before.
class LiveDecoder {
 public:
  // The labels must outlive it. Throws UsageError for a search that needs the whole utterance.
  LiveDecoder(const data::Labels& labels, const DecodeOptions& options, double frame_seconds);

  // Log-probabilities [frames, classes]. Where they are cut changes nothing.
  void feed(std::span<const float> log_probs);

  // The best text so far, whose last word may be unfinished. No word ends after `seconds`.
  Transcript partial(double seconds) const;
  // The best texts if the audio ends here, after `seconds`.
  Transcript whole(double seconds);

 private:
  int64_t open_frames() const { return std::ssize(open_) / labels_.size(); }
  void search(std::span<const float> frame);
  std::vector<int32_t> open_labels() const { return beam_ ? beam_->best() : greedy_.symbols; }
  std::vector<LabelSpan> spans_of(std::span<const int32_t> open_labels) const;
  void settle_labels();
  void settle_words();
  // These two go on from the settled words.
  void append_text(std::string& text, std::span<const int32_t> ids) const;
  void append_words(std::vector<TimedWord>& timed, std::vector<data::SpeltWord> words, std::span<const LabelSpan> spans,
                    double seconds) const;
  Transcript transcript_of(std::vector<Hypothesis> hypotheses, double seconds) const;

  const data::Labels& labels_;
  double frame_seconds_;
  int64_t kept_frames_;  // from this many to twice as many stay open

  std::optional<PrefixSearch> beam_;
  Hypothesis greedy_;  // without a beam: the open labels, and the score of all
  int32_t last_class_;

  // The transcript has three parts, the oldest first: settled words, the settled labels of a word that may go on, and
  // open frames.
  std::string text_;
  std::vector<TimedWord> words_;
  std::vector<int32_t> stem_;
  std::vector<LabelSpan> stem_spans_;
  bool stem_joins_previous_ = false;
  std::vector<float> open_;
  int64_t first_open_frame_ = 0;
};

}  // namespace ds
