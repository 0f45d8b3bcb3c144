// The frame-synchronous CTC prefix beam search (Hannun et al., 2014), with the options' language model and boosts.
#pragma once

#include <span>
#include <vector>

#include "engine/decode/guide.h"
#include "engine/decode/hypothesis.h"
#include "engine/decode/prefix_tree.h"

namespace ds {

// For one utterance or stream; assign a new one to start again. A frame costs the same however many came before, and
// how the frames are cut into pieces changes nothing.
class PrefixSearch {
 public:
  PrefixSearch(const DecodeOptions& options, const SearchSymbols& classes);

  // Log-probabilities [frames, classes].
  void feed(std::span<const float> log_probs);

  // The labels of the best hypothesis so far, whose last word may be unfinished.
  std::vector<int32_t> best() const;
  double best_score() const;
  // The n-best list if the audio ends here: at least one, the best first. More frames may follow.
  std::vector<Hypothesis> results();
  // Decides for good on all but the last `open` labels of best(), and returns them. Hypotheses that disagree are
  // dropped, and later answers leave those labels out. This keeps an endless stream's memory and answers small.
  std::vector<int32_t> settle(int32_t open);

 private:
  using Node = PrefixTree::Node;

  struct Prefix {
    Node node;
    int32_t added = -1;  // until the frame is over, a label that follows `node`
    // Log-probabilities of its paths that end in a blank, in its last label, and in either.
    double by_blank, by_label, by_either;
    double length_bonus;
    Guide::State guide;
    double score;
  };

  void step(std::span<const float> frame);
  void choose_labels(std::span<const float> frame);
  void carry_over(const Prefix& prefix, std::span<const float> frame);
  void extend(const Prefix& prefix, std::span<const float> frame);
  double ready_for(const Prefix& prefix, int32_t label) const;
  bool is_live(Node node) const { return node != PrefixTree::kNone && places_[node] >= 0; }
  void offer(const Prefix& prefix);
  void adopt_next();

  SearchSymbols classes_;
  int32_t width_, nbest_, cutoff_top_n_;
  double cutoff_prob_, penalty_;
  Guide guide_;
  PrefixTree tree_;
  std::vector<Prefix> beam_;     // the best first
  std::vector<int32_t> places_;  // of each node in the beam, or -1

  // Of the frame in hand.
  std::vector<int32_t> labels_;  // the likeliest first
  std::vector<Prefix> next_;
  std::vector<std::pair<double, int32_t>> ranking_;  // a heap of scores and places in `next_`, the worst on top
  double threshold_ = 0;                             // what a prefix must beat to enter
};

}  // namespace ds
