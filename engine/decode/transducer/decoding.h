// What a transducer's searches share. The device scores nodes and keeps the prediction network's states. The host gets
// a few numbers of each node, and keeps the paths.
#pragma once

#include <memory>
#include <vector>

#include "engine/decode/guide.h"
#include "engine/decode/search.h"
#include "engine/decode/transducer/head.h"

namespace ds::transducer {

struct SearchPlan {
  const TransducerHead& head;
  DecodeOptions options;
  std::vector<int32_t> banned;  // labels that are never written
};

// The arcs that leave a node, as log-probabilities.
struct Arcs {
  struct Label {
    int32_t id;
    float log_prob;
    Guide::State guide = {};  // after it; set by Decoding::guide_labels()
  };

  float blank;
  std::vector<Label> labels;  // the likeliest first
  std::vector<float> durations;

  bool finite() const;
};

// A way for an arc to leave its frame.
struct Jump {
  int32_t duration, frames;  // as the network says it, and as far as the path moves
  float log_prob;
};

struct Path {
  std::vector<Token> tokens;  // but for those that are settled
  int64_t length = 0;         // with those
  int64_t frame = 0, last_end = -1;
  int32_t on_frame = 0;  // the labels that it has written there
  double log_prob = 0;
  Guide::State guide;

  // The likeliest first. No two move as far.
  std::vector<Jump> jumps(const TransducerHead::Rules& rules, const Arcs& arcs, bool of_label) const;
  void write(const TransducerHead::Rules& rules, const Arcs::Label& label, const Jump& jump);
  void move(const Jump& jump);
};

// Of a batch of utterances, whose frames may come in parts.
class Decoding {
 public:
  virtual ~Decoding() = default;

  // Takes each utterance's next frames from the encoder.
  void advance(Context& ctx, const Var& encoded);
  // The tokens that can no longer change, which later answers leave out.
  virtual std::vector<Token> settle(int32_t utterance) = 0;
  virtual Hypothesis best(int32_t utterance) const = 0;
  // If the utterance ends here.
  virtual std::vector<Hypothesis> results(int32_t utterance) = 0;
  bool is_finite(int32_t utterance) const { return !diverged_[utterance]; }

 protected:
  struct Node {
    int32_t utterance;
    int64_t frame;
    int32_t state;
  };
  // A row of the states, which goes on by a label unless that is -1.
  struct NextState {
    int32_t row, label = -1;
  };

  Decoding(SearchPlan plan, int32_t utterances);

  // Goes as far as the frames do. There is a state for each utterance at first.
  virtual void search(Context& ctx) = 0;

  const TransducerHead::Rules& rules() const { return plan_.head.rules(); }
  const DecodeOptions& options() const { return plan_.options; }
  Guide& guide() { return guide_; }
  int32_t utterances() const { return static_cast<int32_t>(heard_.size()); }
  // One past its last frame so far. An utterance that has diverged has none.
  int64_t end_of(int32_t utterance) const { return diverged_[utterance] ? 0 : heard_[utterance]; }
  // With up to `labels` labels each, or as many as a guide may choose from. It waits for the device.
  std::vector<Arcs> score(Context& ctx, std::span<const Node> nodes, int32_t labels);
  // Leaves the labels that the guide may choose from, each with its state.
  void guide_labels(const Path& path, Arcs& arcs);
  void set_states(Context& ctx, std::span<const NextState> next);

 private:
  SearchPlan plan_;
  Guide guide_;
  std::vector<int64_t> heard_;
  std::vector<bool> diverged_;
  Var frames_, states_, label_mask_;
  Joint joint_;
};

std::unique_ptr<Decoding> start_greedy(SearchPlan plan, int32_t utterances);
// The best path's tokens are settled once they are `open_frames` old, or never if that is 0.
std::unique_ptr<Decoding> start_beam(SearchPlan plan, int32_t utterances, int64_t open_frames);

}  // namespace ds::transducer
