// The losses of RNN-T (Graves, 2012) and TDT (Xu et al., 2023): -ln P(target | frames), summed over the paths through a
// lattice. Node (t, u) has heard t frames and written u labels. A sequence's T (U + 1) nodes lie frame after frame.
//
// A node's logits are its classes and then its durations, with a softmax over each: p and q. With the share of P that
// goes through each arc that leaves the node,
//   dloss / dlogit = (all shares) * its probability - (the shares of the arcs with that class or duration).
// So only a few numbers of each node are ever kept, and its logits are made twice, a tile at a time.
#pragma once

#include <cstdint>
#include <span>

#include "kernels/base/kernel.h"
#include "kernels/base/layout.h"

namespace ds::kernels {

constexpr int32_t kMostDurations = 16;

struct JointOutputs {
  int32_t classes = 0, blank = 0;
  int32_t duration_count = 0;  // none in RNN-T
  int32_t durations[kMostDurations] = {};
};

// The columns of a node's row. Its scores are log-probabilities, and kWhole is what the classes' logits lost to become
// those. Its shares are of the arcs with that class or duration, and kWhole is their sum.
enum NodeColumn { kWhole, kOfBlank, kOfLabel, kOfDurations };

struct NodeScores {
  JointOutputs outputs;
  std::span<const int32_t> labels;  // host, [rows]: the one that may come next, or else the blank
  In logits;                        // [rows, classes + durations]
  Out scores;                       // [rows, kOfDurations + durations]
};
DS_KERNEL(NodeScores);

struct LatticeRules {
  JointOutputs outputs;
  float sigma = 0;         // what each of TDT's arcs costs
  float fast_emit = 0;     // the shares of labels count 1 + this many times
  bool per_label = false;  // losses and shares are divided by U, or by 1 for an empty target
};

// A target that no path spells has an infinite loss and no shares.
struct LatticeSums {
  LatticeRules rules;
  const Layout &frames, &labels, &nodes;
  std::span<const int32_t> as_rnnt;  // host, [sequences]: 1 where durations are to be ignored
  In scores;
  Out losses;  // [sequences]
  Out shares;  // as the scores; optional
};
DS_KERNEL(LatticeSums);

// Turns the logits of some nodes into their gradient.
struct NodeGradient {
  JointOutputs outputs;
  std::span<const int32_t> nodes, labels, sequences;  // host, [rows]
  In scores, shares;                                  // of all nodes
  In dlosses;
  InOut logits;
};
DS_KERNEL(NodeGradient);

}  // namespace ds::kernels
