// Label-looping (Bataev et al., 2024): only the joint runs until every utterance has a label or has ended. Then one
// step of the prediction network serves them all.
#include <algorithm>

#include "engine/decode/transducer/decoding.h"

namespace ds::transducer {
namespace {

class Greedy final : public Decoding {
 public:
  Greedy(SearchPlan plan, int32_t count)
      : Decoding(std::move(plan), count), paths_(count, {.guide = guide().start()}) {}

  std::vector<Token> settle(int32_t utterance) override { return std::exchange(paths_[utterance].tokens, {}); }
  Hypothesis best(int32_t utterance) const override {
    const Path& path = paths_[utterance];
    return {path.tokens, path.log_prob + path.guide.score};
  }
  std::vector<Hypothesis> results(int32_t utterance) override {
    const Path& path = paths_[utterance];
    return {{path.tokens, path.log_prob + guide().at_end(path.guide)}};
  }

 private:
  void search(Context& ctx) override {
    for (;;) {
      std::vector<NextState> next(utterances());
      for (int32_t u = 0; u < utterances(); ++u) next[u].row = u;
      while (look_for_labels(ctx, next)) {
      }
      if (std::ranges::all_of(next, [](const NextState& state) { return state.label < 0; })) return;
      set_states(ctx, next);
    }
  }

  // Returns whether any utterance was still looking. RNN-T's runs of blanks share a reading of the joint's weights.
  bool look_for_labels(Context& ctx, std::span<NextState> next) {
    const int32_t frames_at_once = rules().outputs.duration_count > 0 ? 1 : 4;
    std::vector<Node> nodes;
    for (int32_t u = 0; u < utterances(); ++u) {
      const int64_t first = paths_[u].frame, end = std::min(first + frames_at_once, end_of(u));
      for (int64_t t = first; next[u].label < 0 && t < end; ++t) nodes.push_back({u, t, u});
    }
    if (nodes.empty()) return false;
    std::vector<Arcs> arcs = score(ctx, nodes, 1);
    for (size_t i = 0; i < nodes.size(); ++i) {
      const int32_t u = nodes[i].utterance;
      if (next[u].label < 0 && is_finite(u)) next[u].label = take_best(u, arcs[i]);
    }
    return true;
  }

  // Returns the label, or -1 for the blank. The guide chooses only among labels, so it cannot make words of silence.
  int32_t take_best(int32_t utterance, Arcs& arcs) {
    Path& path = paths_[utterance];
    const int32_t forced = options().greedy_steps;  // in a benchmark: so many labels, at even intervals
    const bool writes = !arcs.labels.empty() && (forced > 0 || arcs.labels[0].log_prob >= arcs.blank);
    Jump jump = path.jumps(rules(), arcs, writes).front();
    if (forced > 0) jump.frames = static_cast<int32_t>((path.length + 1) * end_of(utterance) / forced - path.frame);
    if (!writes) {
      path.log_prob += arcs.blank + jump.log_prob;
      path.move(jump);
      return -1;
    }
    guide_labels(path, arcs);
    const Arcs::Label label =
        std::ranges::max(arcs.labels, {}, [](const Arcs::Label& each) { return each.log_prob + each.guide.score; });
    path.log_prob += label.log_prob + jump.log_prob;
    path.write(rules(), label, jump);
    return label.id;
  }

  std::vector<Path> paths_;
};

}  // namespace

std::unique_ptr<Decoding> start_greedy(SearchPlan plan, int32_t utterances) {
  return std::make_unique<Greedy>(std::move(plan), utterances);
}

}  // namespace ds::transducer
