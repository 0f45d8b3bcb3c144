// A beam that keeps step with the frames: only the paths that are furthest behind take an arc, and the others wait. So
// a path of blanks cannot hurry to the end and push out those with words, and a stream is searched as a whole clip is.
// Paths with the same labels on the same frame are summed. A width of 1 is the greedy search.
#include <algorithm>
#include <map>
#include <optional>
#include <ranges>

#include "engine/decode/log_add.h"
#include "engine/decode/transducer/decoding.h"

namespace ds::transducer {
namespace {

// A path this far below the best is not worth its steps.
constexpr double kBeamDepth = 16;

struct BeamPath : Path {
  RandomKey labels{0};  // a hash of them all
  int32_t state = 0;

  double score() const { return log_prob + guide.score; }
};

// A path after its next arc, or as it waits.
struct Candidate {
  const BeamPath* parent;
  double log_prob;
  const Arcs::Label* label = nullptr;
  Jump jump = {};

  double score() const { return log_prob + (label != nullptr ? label->guide : parent->guide).score; }
  RandomKey labels() const { return label != nullptr ? parent->labels / label->id : parent->labels; }
};

// The best first. Of those with one key, the best stays, with the probability of all.
template <class Item, class KeyOf>
std::vector<Item> summed_by(std::vector<Item> items, const KeyOf& key_of) {
  std::ranges::stable_sort(items, std::greater(), &Item::score);
  std::vector<Item> sums;
  std::map<decltype(key_of(items[0])), size_t> places;
  const double likeliest = std::ranges::max_element(items, {}, &Item::log_prob)->log_prob;
  for (Item& item : items) {
    if (item.score() < items[0].score() - kBeamDepth && item.log_prob < likeliest - kBeamDepth) continue;
    if (const auto [place, is_new] = places.emplace(key_of(item), sums.size()); is_new) {
      sums.push_back(item);
    } else {
      sums[place->second].log_prob = log_add(sums[place->second].log_prob, item.log_prob);
    }
  }
  std::ranges::stable_sort(sums, std::greater(), &Item::score);
  return sums;
}

class TransducerBeam final : public Decoding {
 public:
  TransducerBeam(SearchPlan plan, int32_t count, int64_t open_frames)
      : Decoding(std::move(plan), count), open_frames_(open_frames), beams_(count), settled_(count) {
    for (int32_t u = 0; u < count; ++u) {
      BeamPath& path = beams_[u].emplace_back();
      path.guide = guide().start();
      path.state = u;
    }
  }

  std::vector<Token> settle(int32_t utterance) override { return std::exchange(settled_[utterance], {}); }
  Hypothesis best(int32_t utterance) const override { return hypothesis_of(beams_[utterance].front(), utterance); }

  std::vector<Hypothesis> results(int32_t utterance) override {
    std::vector<BeamPath> paths = beams_[utterance];
    for (BeamPath& path : paths) path.guide.score = guide().at_end(path.guide);
    std::vector<Hypothesis> list;
    for (const BeamPath& path : summed_by(paths, [](const BeamPath& each) { return each.labels.bits(); }))
      list.push_back(hypothesis_of(path, utterance));
    std::ranges::stable_sort(list, std::greater(), &Hypothesis::score);
    list.resize(std::min<size_t>(list.size(), options().nbest));
    return list;
  }

 private:
  // A text that skips a sentence may be the likeliest, so the score is for each token. What a guide adds is divided by
  // one length for the whole beam, or a bonus would count for more in a text that has lost words.
  Hypothesis hypothesis_of(const BeamPath& path, int32_t utterance) const {
    const int64_t longest = std::ranges::max(beams_[utterance] | std::views::transform(&Path::length));
    return {path.tokens,
            path.log_prob / static_cast<double>(path.length + 1) + path.guide.score / static_cast<double>(longest + 1)};
  }

  // Paths of blanks keep the advance on an unfinished phrase, which the true one must give back, and would crowd it
  // out. So half of a guided beam goes by the network's own scores.
  void keep_beam(std::vector<Candidate>& best_first) const {
    const int64_t width = options().beam_width, by_score = (width + 1) / 2;
    if (std::ssize(best_first) <= width) return;
    std::ranges::stable_sort(best_first.begin() + by_score, best_first.end(), std::greater(), &Candidate::log_prob);
    best_first.resize(width);
  }

  // The frame whose paths move next, if it has come.
  std::optional<int64_t> hindmost(int32_t utterance) const {
    const int64_t frame = std::ranges::min(beams_[utterance] | std::views::transform(&Path::frame));
    return frame < end_of(utterance) ? std::optional(frame) : std::nullopt;
  }

  void search(Context& ctx) override {
    for (;;) {
      std::vector<Node> nodes;
      for (int32_t u = 0; u < utterances(); ++u) {
        const std::optional<int64_t> frame = hindmost(u);
        for (const BeamPath& path : beams_[u]) {
          if (path.frame == frame) nodes.push_back({u, path.frame, path.state});
        }
      }
      if (nodes.empty()) return;
      std::vector<Arcs> arcs = score(ctx, nodes, options().beam_width);
      std::map<int32_t, Arcs> of_state;
      for (size_t i = 0; i < nodes.size(); ++i) of_state.emplace(nodes[i].state, std::move(arcs[i]));
      std::vector<NextState> next;
      for (int32_t u = 0; u < utterances(); ++u) step(u, of_state, next);
      set_states(ctx, next);
    }
  }

  void step(int32_t utterance, std::map<int32_t, Arcs>& of_state, std::vector<NextState>& next) {
    const std::optional<int64_t> frame = hindmost(utterance);
    std::vector<Candidate> candidates;
    for (const BeamPath& path : beams_[utterance]) {
      if (path.frame == frame) {
        add_arcs(path, of_state.at(path.state), candidates);
      } else {
        candidates.push_back({&path, path.log_prob});
      }
    }
    if (frame) {
      candidates = summed_by(std::move(candidates), [](const Candidate& each) {
        return std::pair(each.labels().bits(), each.parent->frame + each.jump.frames);
      });
    }
    std::vector<BeamPath> beam;
    keep_beam(candidates);
    for (const Candidate& chosen : candidates) {
      beam.push_back(path_of(chosen, static_cast<int32_t>(next.size())));
      next.push_back({chosen.parent->state, chosen.label != nullptr ? chosen.label->id : -1});
    }
    beams_[utterance] = std::move(beam);
    if (frame && open_frames_ > 0) settle_before(utterance, *frame - open_frames_);
  }

  void add_arcs(const BeamPath& path, Arcs& arcs, std::vector<Candidate>& candidates) {
    guide_labels(path, arcs);
    const std::vector<Jump> jumps = path.jumps(rules(), arcs, /*of_label=*/true);
    for (const Arcs::Label& label : arcs.labels) {
      for (const Jump& jump : jumps)
        candidates.push_back({&path, path.log_prob + (label.log_prob + jump.log_prob), &label, jump});
    }
    for (const Jump& jump : path.jumps(rules(), arcs, /*of_label=*/false))
      candidates.push_back({&path, path.log_prob + (arcs.blank + jump.log_prob), nullptr, jump});
  }

  BeamPath path_of(const Candidate& chosen, int32_t state) const {
    BeamPath path = *chosen.parent;
    path.log_prob = chosen.log_prob;
    path.labels = chosen.labels();
    path.state = state;
    if (chosen.label != nullptr) {
      path.write(rules(), *chosen.label, chosen.jump);
    } else {
      path.move(chosen.jump);
    }
    return path;
  }

  void settle_before(int32_t utterance, int64_t frame) {
    std::vector<BeamPath>& beam = beams_[utterance];
    while (!beam[0].tokens.empty() && beam[0].tokens[0].first_frame < frame) {
      const Token& oldest = settled_[utterance].emplace_back(beam[0].tokens[0]);
      std::erase_if(beam, [&](const BeamPath& path) { return path.tokens.empty() || path.tokens[0].id != oldest.id; });
      for (BeamPath& path : beam) path.tokens.erase(path.tokens.begin());
    }
  }

  int64_t open_frames_;
  std::vector<std::vector<BeamPath>> beams_;  // the best first
  std::vector<std::vector<Token>> settled_;
};

}  // namespace

std::unique_ptr<Decoding> start_beam(SearchPlan plan, int32_t utterances, int64_t open_frames) {
  return std::make_unique<TransducerBeam>(std::move(plan), utterances, open_frames);
}

}  // namespace ds::transducer
