// Recognition of audio while it is still coming.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "data/features/live_features.h"
#include "engine/infer/live_transcript.h"
#include "engine/model/model.h"
#include "engine/model/recognition_network.h"

namespace ds {

// A message that says why the model cannot stream and what to train instead, or "" if it can.
std::string why_cannot_stream(const Model& model);

// For one utterance. The cost of a piece does not depend on how much came before, and only the transcript grows. The
// stream and the model must outlive it. After any failure but that of bad samples, it refuses all calls.
class LiveRecognizer {
 public:
  // Throws if the model cannot stream, and UsageError if the search cannot.
  LiveRecognizer(Stream& stream, const Model& model, const DecodeOptions& options, int sample_rate);

  // Any number of samples. If one is not finite or is absurdly large, it throws UsageError and takes none.
  void feed(std::span<const float> samples);
  // The transcript so far. Its end may still change.
  Transcript partial();
  // Takes the audio to have ended. This and partial() then give the whole transcript, and feed() throws UsageError.
  Transcript finish();

  // How long after its start an output frame is known, leaving aside resampling and the time to compute it.
  double latency_seconds() const;

 private:
  enum class Phase { listening, finished, failed };

  void require_sound() const;
  void advance(std::span<const float> samples, bool last);
  double frame_seconds() const { return network_->stride() * model_.features().frame_seconds(); }
  double seconds() const { return static_cast<double>(samples_) / sample_rate_; }

  Stream& stream_;
  const Model& model_;
  int sample_rate_;
  std::unique_ptr<NetworkStream> network_;
  data::LiveFeatures features_;
  std::unique_ptr<LiveSearch> search_;
  LiveTranscript transcript_;
  int64_t samples_ = 0;
  Phase phase_ = Phase::listening;
};

}  // namespace ds
