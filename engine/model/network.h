// All that the trainer, the recogniser and the diarizer know of an architecture.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "common/label_scheme.h"
#include "common/options.h"
#include "engine/core/context.h"
#include "engine/core/targets.h"
#include "engine/decode/step_decoder.h"
#include "engine/nn/parameters.h"

namespace ds {

// A part of the objective, which is the sum over terms and utterances of weight * loss.
struct LossTerm {
  std::string name;
  double weight = 0;
};

struct NetworkOutput {
  // [output frames, classes]: CTC log-probabilities, or a diarizer's logits. With neither, the same as `encoded`.
  Var frames;
  // What a decoder attends to, or whatever else the network's later calls need.
  Var encoded;
  // Only with targets: [utterances] for each of loss_terms(), in that order.
  std::vector<Var> losses;
  // Only with targets and an attention decoder, in inference: for each utterance, the share of its symbols that the
  // decoder gets right when it is told the ones before, as [utterances] of hits out of teacher_forced_steps().
  Tensor hits;
};

// One utterance's way through a network, a few frames at a time, in memory that does not grow.
class NetworkStream {
 public:
  virtual ~NetworkStream() = default;

  // Takes the next [frames, features], and returns the rows of NetworkOutput::frames that they settle. Either may have
  // no rows. `last` ends the utterance and settles all. Every call is for inference, on the same stream.
  virtual Tensor advance(Context& ctx, const Tensor& features, bool last) = 0;
  // Output frame t is settled by input frame t * stride() + future_frames().
  virtual int32_t stride() const = 0;
  virtual int32_t future_frames() const = 0;
};

// Every rank must meet the parameters in the same order. So a loop over time runs at least once, also on no utterances.
class Network {
 public:
  virtual ~Network() = default;

  // A pure function, so that every shape is known before any work is dealt out.
  virtual int32_t output_frames(int32_t input_frames) const = 0;
  // Why an utterance of this many input frames cannot be trained towards `target`, or "" if it can.
  virtual std::string why_unfit(int32_t input_frames, std::span<const int32_t> target) const = 0;
  // The weights follow from the targets of the global batch, so every rank knows them before its forward pass. The
  // names and their order do not depend on the batch, which may be empty.
  virtual std::vector<LossTerm> loss_terms(const Targets& global_batch) const = 0;
  // `targets` may be null. In inference, any utterance is accepted: one that is unfit gets a loss that is not finite.
  virtual NetworkOutput forward(Context& ctx, const Var& features, const Targets* targets) const = 0;

  // Whether NetworkOutput::frames are CTC log-probabilities that training has shaped.
  virtual bool has_ctc() const { return false; }
  // Whether start_decoding() gives a decoder that training has shaped.
  virtual bool has_decoder() const { return false; }
  // The context and the network must outlive the decoder.
  virtual std::unique_ptr<StepDecoder> start_decoding(Context& /*ctx*/, const Var& /*encoded*/) const {
    return nullptr;
  }
  // Whether the decoder is trained to give a second start symbol before the first label.
  virtual bool repeats_start() const { return false; }
  int32_t teacher_forced_steps(int32_t target_length) const { return target_length + (repeats_start() ? 2 : 1); }

  // What keeps it from answering before an utterance ends, or "" if nothing does.
  virtual std::string why_not_streaming() const { return "its network looks at the whole utterance"; }
  // Only if nothing does. The network must outlive the result.
  virtual std::unique_ptr<NetworkStream> start_streaming() const { return nullptr; }
};

// What the data decides. A diarizer has only the feature width.
struct NetworkEnds {
  int32_t feature_width = 0, classes = 0;
  int32_t blank = -1, start = -1, end = -1;
  // For each class, the training utterances that hold it; for the end symbol, all of them. Empty if not known.
  std::vector<int64_t> label_counts;
};

// Only what picks a task, a test set or the like may look at it. All else asks the object that was picked.
enum class Job { recognition, diarization };

// An architecture's own options, and the network that they describe.
class Architecture {
 public:
  virtual ~Architecture() = default;

  // The value of --arch.
  virtual std::string name() const = 0;
  virtual Job job() const { return Job::recognition; }
  // Whether its classes are labels, which its files must then have.
  virtual bool takes_labels() const { return true; }
  virtual LabelScheme label_scheme() const { return LabelScheme::blank; }
  // What its network's has_ctc() and has_decoder() will say.
  virtual bool trains_ctc() const { return job() == Job::recognition; }
  virtual bool trains_decoder() const { return false; }
  virtual void describe(OptionList& list) = 0;
  // Its own defaults for options that all architectures share, such as the features, the optimiser and the search.
  virtual Settings defaults() const { return {}; }
  // Those that take their place in fine-tuning. They may also be of its own options, such as layer drop.
  virtual Settings fine_tuning_defaults() const { return {}; }
  // Every setting of how its output is decoded: those `stored`, and on top such of the `given` options as are any.
  // Throws UsageError for a wrong value, and for a stored name that is none of them.
  virtual Settings decoding(const Settings& stored, const Settings& given) const;
  // What to tell someone who wants text from a model that has no labels.
  virtual std::string why_no_labels() const;
  // The width whose inverse square root scales the Noam schedule.
  virtual int32_t noam_width(int32_t feature_width) const { return feature_width; }
  // Declares the network's parameters in `scope`. Throws UsageError if the options contradict each other.
  virtual std::unique_ptr<Network> build(const Scope& scope, const NetworkEnds& ends) const = 0;
};

}  // namespace ds
