// Recognition of audio while it is still coming.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "engine/infer/live_decoder.h"
#include "engine/infer/live_transcript.h"
#include "engine/model/model.h"
#include "engine/model/recognition_network.h"

namespace ds {

// For one utterance. The cost of a piece does not depend on how much came before, and only the transcript grows. The
// stream and the model must outlive it. After any failure but that of bad samples, it refuses all calls.
class LiveRecognizer {
 public:
  // Throws if the model cannot stream, and UsageError if the search cannot.
  LiveRecognizer(Stream& stream, const Model& model, const DecodeOptions& options, int sample_rate,
                 const LiveOptions& streaming = {});

  // Any number of samples. If one is not finite or is absurdly large, it throws UsageError and takes none.
  void feed(std::span<const float> samples);
  // The transcript so far. Its end may still change.
  Transcript partial();
  // The same from one of its words on, at a cost that does not grow with those before. Throws UsageError unless
  // `first_word` is at most settled_words(), which can no longer change.
  Transcript partial_from(size_t first_word);
  size_t settled_words() const { return transcript_.settled_words(); }
  // Takes the audio to have ended. This and partial() then give the whole transcript, and feed() throws UsageError.
  Transcript finish();

  double latency_seconds() const { return decoder_->latency_seconds(); }

 private:
  enum class Phase { listening, finished, failed };

  void require_sound() const;
  void advance(std::span<const float> samples, bool last);
  std::vector<Hypothesis> open_hypotheses();
  double seconds() const { return static_cast<double>(samples_) / sample_rate_; }

  Stream& stream_;
  const Model& model_;
  int sample_rate_;
  std::unique_ptr<LiveDecoder> decoder_;
  LiveTranscript transcript_;
  int64_t samples_ = 0;
  Phase phase_ = Phase::listening;
};

}  // namespace ds
