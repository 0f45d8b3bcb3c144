// From audio that is still coming to tokens.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "engine/decode/hypothesis.h"
#include "engine/decode/options/decode_options.h"
#include "engine/infer/options/live_options.h"
#include "engine/model/model.h"

namespace ds {

// A message that says why the model cannot stream and what to take instead, or "" if it can.
std::string why_cannot_stream(const Model& model);
// Whether a stream gives what the whole clip does. If not, it is buffered.
bool streams_exactly(const Model& model);

// Its memory, and its work for each second, do not grow.
class LiveDecoder {
 public:
  // The model must outlive it. Throws if that cannot stream, and UsageError if the search cannot.
  static std::unique_ptr<LiveDecoder> start(const Model& model, const DecodeOptions& decoding, int sample_rate,
                                            const LiveOptions& options);
  virtual ~LiveDecoder() = default;

  // Takes the next samples, and returns the tokens that are now settled. `last` ends the audio.
  virtual std::vector<Token> advance(Context& ctx, std::span<const float> samples, bool last) = 0;
  // What follows those, as a LiveSearch gives it.
  virtual Hypothesis best() const = 0;
  virtual std::vector<Hypothesis> results() = 0;
  // The longest that a frame waits after its start, leaving aside resampling and the time to compute it.
  virtual double latency_seconds() const = 0;
};

}  // namespace ds
