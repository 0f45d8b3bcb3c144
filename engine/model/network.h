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
#include "engine/nn/parameters.h"

namespace ds {

namespace data {
class Labels;
}

// A part of the objective, which is the sum over terms and utterances of weight * loss.
struct LossTerm {
  std::string name;
  double weight = 0;
};

// What a network does not have is left undefined.
struct NetworkOutput {
  // [output frames, width]: the encoder's output. Every network gives it.
  Var encoded;
  // The input, of a network that hears a window at a time. `encoded` is then of each utterance's first.
  Var features;
  // [output frames, classes], of a recogniser that is trained with a CTC loss.
  Var ctc_log_probs;
  // A diarizer's [output frames, speakers] and, if it counts them, [sequences, speakers] for being a speaker at all.
  Var speaker_logits, existence_logits;
  // Only with targets: [utterances] for each of loss_terms(), in that order.
  std::vector<Var> losses;
  // Only with targets and an attention decoder, in inference: [utterances] of the symbols that it gets right when it is
  // told the ones before, and the symbols that it is asked for.
  Tensor hits;
  LayoutPtr forced_steps;
};

// Every rank must meet the parameters in the same order. So a loop over time runs at least once, also on no utterances.
class Network {
 public:
  virtual ~Network() = default;

  // A pure function, so that every shape is known before any work is dealt out.
  virtual int32_t output_frames(int32_t input_frames) const = 0;
  // The input frames that it hears at once, and to which it pads fewer; 0 if it takes any number as they are.
  virtual int32_t window_frames() const { return 0; }
  // Why an utterance of this many input frames cannot be trained towards `target`, or "" if it can.
  virtual std::string why_unfit(int32_t input_frames, std::span<const int32_t> target) const = 0;
  // The weights follow from the targets of the global batch, so every rank knows them before its forward pass. The
  // names and their order do not depend on the batch, which may be empty.
  virtual std::vector<LossTerm> loss_terms(const Targets& global_batch) const = 0;
  // `targets` may be null. In inference, any utterance is accepted: one that is unfit gets a loss that is not finite.
  virtual NetworkOutput forward(Context& ctx, const Var& features, const Targets* targets) const = 0;
  // Uses once the weights that inference needs and forward() leaves out, so that their packed forms are made.
  virtual void warm_up(Context& /*ctx*/, const NetworkOutput& /*output*/) const {}
};

// What the data decides. A diarizer has only the feature width.
struct NetworkEnds {
  int32_t feature_width = 0, classes = 0;
  int32_t blank = -1, start = -1, end = -1;
  // For each class, the training utterances that hold it; for the end symbol, all of them. Empty if not known.
  std::vector<int64_t> label_counts;
  const data::Labels* labels = nullptr;  // they outlive the network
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
  // Whether it is a diarizer whose network is a ClusteringNetwork.
  virtual bool has_embedder() const { return false; }
  virtual LabelScheme label_scheme() const { return LabelScheme::blank; }
  // For each output head that its options can leave out, whether they keep it. Decoding settings suit only the same
  // heads.
  virtual std::vector<bool> optional_heads() const { return {}; }
  // Whether its network gives NetworkOutput::hits, by which a run can then choose its best model.
  virtual bool reports_accuracy() const { return false; }
  // Whether it also comes as an encoder alone, with no labels, which can only be fine-tuned.
  virtual bool is_pretrained_bare() const { return false; }
  // Whether its published models write capitals and punctuation, which scores then ignore unless they are asked not to.
  virtual bool writes_prose() const { return false; }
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
