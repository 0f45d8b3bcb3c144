#include "engine/infer/live_decoder.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "data/text/unicode.h"

namespace ds {
namespace {

// A greedy search never changes its mind, while a beam rarely does after several words.
constexpr double kGreedyOpenSeconds = 1, kBeamOpenSeconds = 5;

template <class T>
std::vector<T> followed_by(std::vector<T> first, std::span<const T> second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

template <class T>
void drop_first(std::vector<T>& values, int64_t count) {
  values.erase(values.begin(), values.begin() + count);
}

}  // namespace

LiveDecoder::LiveDecoder(const data::Labels& labels, const DecodeOptions& options, double frame_seconds)
    : labels_(labels), frame_seconds_(frame_seconds), last_class_(labels.blank()) {
  if (options.searches_prefixes(/*has_decoder=*/false)) {
    beam_.emplace(options, CtcClasses{labels.size(), labels.blank(), labels.start(), labels.end()});
  } else if (options.decoder == Decoder::beam) {
    fail<UsageError>(
        "a stream's length is not known, so it takes no --maxlenratio or --minlenratio, and only --search espnet");
  }
  kept_frames_ = static_cast<int64_t>(std::ceil((beam_ ? kBeamOpenSeconds : kGreedyOpenSeconds) / frame_seconds));
}

void LiveDecoder::feed(std::span<const float> log_probs) {
  for (; !log_probs.empty(); log_probs = log_probs.subspan(labels_.size())) {
    if (open_frames() >= 2 * kept_frames_) {
      settle_labels();
      settle_words();
    }
    const std::span<const float> frame = log_probs.first(labels_.size());
    open_.insert(open_.end(), frame.begin(), frame.end());
    search(frame);
  }
}

void LiveDecoder::search(std::span<const float> frame) {
  if (beam_) return beam_->feed(frame);
  const auto best = static_cast<int32_t>(std::max_element(frame.begin(), frame.end()) - frame.begin());
  greedy_.score += frame[best];
  if (std::exchange(last_class_, best) != best && best != labels_.blank()) greedy_.symbols.push_back(best);
}

std::vector<LabelSpan> LiveDecoder::spans_of(std::span<const int32_t> open_labels) const {
  // A text that overtakes the best one late may have needed frames that are forgotten. Its labels then get the first
  // frame that is not, and no confidence.
  std::vector<LabelSpan> spans = align_ctc(open_, labels_.size(), labels_.blank(), open_labels)
                                     .value_or(std::vector<LabelSpan>(open_labels.size(), {.end = 1}));
  for (LabelSpan& span : spans) {
    span.first += first_open_frame_;
    span.end += first_open_frame_;
  }
  return spans;
}

void LiveDecoder::settle_labels() {
  const std::vector<int32_t> ids = open_labels();
  const std::vector<LabelSpan> spans = spans_of(ids);
  int64_t cut = first_open_frame_ + open_frames() - kept_frames_;
  const auto first_open =
      std::find_if(spans.begin(), spans.end(), [&](const LabelSpan& span) { return span.end > cut; });
  // A label keeps its frames, unless it lasts so long that none would be forgotten.
  if (first_open != spans.end() && first_open->first > first_open_frame_) cut = std::min(cut, first_open->first);

  const int64_t count = first_open - spans.begin();
  stem_.insert(stem_.end(), ids.begin(), ids.begin() + count);
  stem_spans_.insert(stem_spans_.end(), spans.begin(), first_open);
  if (beam_) {
    beam_->settle(static_cast<int32_t>(std::ssize(ids) - count));
  } else {
    drop_first(greedy_.symbols, count);
  }
  drop_first(open_, (cut - first_open_frame_) * labels_.size());
  first_open_frame_ = cut;
}

void LiveDecoder::settle_words() {
  std::vector<data::SpeltWord> words = data::words_of(labels_, stem_);
  // The last word stays, with any that shares a label with it.
  int64_t count = std::ssize(words) - 1;
  while (count > 0 && words[count].first < words[count - 1].end) --count;
  if (count <= 0) return;
  const data::SpeltWord next = std::move(words[count]);
  words.resize(count);
  append_text(text_, std::span(stem_).first(next.first));
  append_words(words_, std::move(words), stem_spans_, std::numeric_limits<double>::infinity());
  drop_first(stem_, next.first);
  drop_first(stem_spans_, next.first);
  stem_joins_previous_ = next.joins_previous;
}

void LiveDecoder::append_text(std::string& text, std::span<const int32_t> ids) const {
  if (!text.empty() && !stem_joins_previous_) text += ' ';
  text += data::normalize_text(labels_.decode(ids));
}

void LiveDecoder::append_words(std::vector<TimedWord>& timed, std::vector<data::SpeltWord> words,
                               std::span<const LabelSpan> spans, double seconds) const {
  if (!words.empty()) words[0].joins_previous = stem_joins_previous_;
  const auto at = [&](int64_t frame) { return std::min(static_cast<double>(frame) * frame_seconds_, seconds); };
  for (TimedWord& word : timed_words(std::move(words), spans, [&](int64_t t) {
         return data::Interval{at(t), at(t + 1)};
       }))
    timed.push_back(std::move(word));
}

Transcript LiveDecoder::transcript_of(std::vector<Hypothesis> hypotheses, double seconds) const {
  Transcript transcript{.readings = {}, .words = words_};
  for (Hypothesis& hypothesis : hypotheses) {
    std::erase_if(hypothesis.symbols, [&](int32_t id) { return id == labels_.start() || id == labels_.end(); });
    transcript.readings.push_back({text_, hypothesis.score});
    append_text(transcript.readings.back().text, followed_by<int32_t>(stem_, hypothesis.symbols));
  }
  const std::vector<int32_t>& best = hypotheses.front().symbols;
  append_words(transcript.words, data::words_of(labels_, followed_by<int32_t>(stem_, best)),
               followed_by<LabelSpan>(stem_spans_, spans_of(best)), seconds);
  return transcript;
}

Transcript LiveDecoder::partial(double seconds) const {
  return transcript_of({{.symbols = open_labels(), .score = beam_ ? beam_->best_score() : greedy_.score}}, seconds);
}

Transcript LiveDecoder::whole(double seconds) {
  return transcript_of(beam_ ? beam_->results() : std::vector{greedy_}, seconds);
}

}  // namespace ds
