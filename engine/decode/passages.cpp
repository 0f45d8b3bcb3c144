// A beam search over CTC's states in which a path may leave the text after any word, and join it again at any later
// word and frame. It earns 1 for each label, and pays for each frame as far as the network prefers another class. So a
// passage gains while over half of its labels are heard, and is kept if it gains more than the gaps around it cost.
#include "engine/decode/passages.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <utility>

#include "engine/decode/text_guide.h"

namespace ds {
namespace {

// A label says about this share of what its choice among all classes could, because text is partly predictable.
constexpr double kInformationShare = 0.7;
// In nats: a match that is seldom chance in one place, and one that is seldom chance anywhere in a book.
constexpr double kRareMatch = 17, kSureMatch = 42;
// The rest are in labels. A frame's cost is capped, since networks are sure of their errors too. A wrong label counts
// once, however many frames it lasts.
constexpr double kWrongFrame = 2.2, kStillWrongFrame = 0.4;
// A gap costs this much, and more for each label that is only written or only heard. A long one costs a sure match.
constexpr double kGapOpening = 1.6, kUnsaidLabel = 0.35, kUnwrittenLabel = 0.45;
constexpr double kJoiningBeam = 3;  // under a path that joins the same word anew
// A text is the recording's if it gains this much for each label that is written, or for each that is heard, or if one
// passage alone gains as much as several sure matches.
constexpr double kFittingGain = 0.4, kProvingMatches = 4;
constexpr size_t kMostPaths = 4096;
constexpr int32_t kLongestPassage = 256;  // in labels, so that aligning one takes little time and memory
constexpr int32_t kNoPassage = -1;
constexpr double kRounding = 1e-6;  // of equal paths, the one that joined the text first stays

// A path's score, and the last passage that it has ended.
struct Trail {
  double score = -INFINITY;
  int32_t passage = kNoPassage;

  Trail operator+(double more) const { return {score + more, passage}; }
  // Of equals, the later one has stayed on its last label to the end.
  bool operator<(const Trail& other) const { return std::pair(score, passage) < std::pair(other.score, other.passage); }
};

// The best trail that has left the text before a given word, as a Fenwick tree.
class BestBefore {
 public:
  explicit BestBefore(size_t words) : tree_(words + 1) {}

  Trail at(int32_t word) const {
    Trail best;
    for (int32_t i = word; i > 0; i -= i & -i) best = std::max(best, tree_[i]);
    return best;
  }
  void offer(int32_t word, Trail trail) {
    for (int32_t i = word; i < std::ssize(tree_); i += i & -i) tree_[i] = std::max(tree_[i], trail);
  }

 private:
  std::vector<Trail> tree_;
};

class PassageSearch {
 public:
  PassageSearch(const SparseFrames& frames, std::span<const int32_t> labels, std::span<const int32_t> word_starts);

  std::vector<Passage> run();

 private:
  struct Path {
    int32_t state;  // 2i is the blank before label i, and 2i + 1 that label
    Trail trail;
    Passage open;        // only its start is known
    double joined_with;  // the score at that start
  };
  struct Ended {
    Passage passage;
    int32_t previous;
    float gain;
  };

  int32_t label_count() const { return static_cast<int32_t>(labels_.size()); }
  double short_gap_slope(int32_t word, int64_t frame) const {
    return kUnsaidLabel * starts_[word] + kUnwrittenLabel * static_cast<double>(frames_.heard_before(frame));
  }
  double edge_cost(int64_t unsaid, int64_t unwritten) const;
  Trail joining(int32_t word, int32_t frame);
  Trail end_passage(const Path& path, int32_t end_label, int32_t end_frame);
  void choose_words(int32_t frame);
  void reach(int32_t state, Path path, double cost);
  void advance(int32_t frame);
  void leave_and_prune(int32_t end_frame);
  void leave(const Path& path, int32_t word, int32_t end_frame);

  const SparseFrames& frames_;
  std::span<const int32_t> labels_;
  std::vector<int32_t> starts_;   // of the words, and then the text's end
  std::vector<int32_t> word_of_;  // each label, and then the text's end
  double label_nats_, long_gap_;
  TextGuide guide_;

  std::vector<float> log_probs_;
  std::vector<int32_t> joinable_words_;
  std::vector<Path> paths_, next_paths_;
  std::vector<int32_t> slot_of_;  // each state in next_paths_, or -1
  std::deque<Ended> ended_;
  // A short gap's cost is a difference of short_gap_slope(), so trails are ranked for it with that added.
  BestBefore for_long_gap_, for_short_gap_;
  std::vector<std::pair<int32_t, Trail>> joinings_;  // for each word, at the frame that was last asked for
  Trail leader_, winner_;                            // so far, and if the rest is a gap
};

PassageSearch::PassageSearch(const SparseFrames& frames, std::span<const int32_t> labels,
                             std::span<const int32_t> word_starts)
    : frames_(frames),
      labels_(labels),
      starts_(word_starts.begin(), word_starts.end()),
      label_nats_(kInformationShare * std::log(frames.classes())),
      long_gap_(kSureMatch / label_nats_),
      guide_(labels, frames.heard(), std::lround(kRareMatch / label_nats_)),
      log_probs_(frames.classes()),
      slot_of_(2 * labels.size(), -1),
      for_long_gap_(word_starts.size()),
      for_short_gap_(word_starts.size()),
      joinings_(word_starts.size(), {-1, {}}) {
  starts_.push_back(label_count());
  for (int32_t word = 0; word < std::ssize(word_starts); ++word) word_of_.resize(starts_[word + 1], word);
  word_of_.push_back(static_cast<int32_t>(word_starts.size()));
}

// Of a gap before the first passage or after the last. Speech there is common, as in an audiobook's announcements.
double PassageSearch::edge_cost(int64_t unsaid, int64_t unwritten) const {
  const auto gap = [&](int64_t heard) {
    const double length = kUnsaidLabel * static_cast<double>(unsaid) + kUnwrittenLabel * static_cast<double>(heard);
    return length == 0 ? 0 : std::min(kGapOpening + length, long_gap_);
  };
  return std::min(gap(unwritten), long_gap_ / 2 + gap(0));
}

// The best way to start a passage with that word in that frame.
Trail PassageSearch::joining(int32_t word, int32_t frame) {
  auto& [known_for, trail] = joinings_[word];
  if (std::exchange(known_for, frame) == frame) return trail;
  return trail = std::max({Trail{-edge_cost(starts_[word], frames_.heard_before(frame))},
                           for_long_gap_.at(word) + -long_gap_,
                           for_short_gap_.at(word) + -(kGapOpening + short_gap_slope(word, frame))});
}

Trail PassageSearch::end_passage(const Path& path, int32_t end_label, int32_t end_frame) {
  ended_.push_back({{path.open.first_label, end_label, path.open.first_frame, end_frame},
                    path.trail.passage,
                    static_cast<float>(path.trail.score - path.joined_with)});
  return {path.trail.score, static_cast<int32_t>(ended_.size()) - 1};
}

// Paths may join the text near the leader, and wherever the guide expects the speech.
void PassageSearch::choose_words(int32_t frame) {
  const int64_t near = leader_.passage == kNoPassage ? 0 : ended_[leader_.passage].passage.end_label;
  const auto short_gap = static_cast<int64_t>(long_gap_ / kUnsaidLabel);
  std::vector<TextGuide::Place> places = guide_.places(frames_.heard_before(frame), near);
  places.push_back({near - short_gap, near + short_gap});
  joinable_words_.clear();
  for (const auto [first, last] : places) {
    for (int32_t word = word_of_[std::clamp<int64_t>(first, 0, label_count())];
         starts_[word] <= std::min<int64_t>(last, label_count() - 1); ++word) {
      if (starts_[word] >= first) joinable_words_.push_back(word);
    }
  }
}

void PassageSearch::reach(int32_t state, Path path, double cost) {
  path.state = state;
  path.trail.score -= cost;
  int32_t& slot = slot_of_[state];
  if (slot < 0) {
    slot = static_cast<int32_t>(next_paths_.size());
    next_paths_.push_back(path);
  } else if (path.trail.score > next_paths_[slot].trail.score + kRounding) {
    next_paths_[slot] = path;
  }
}

void PassageSearch::advance(int32_t frame) {
  frames_.read(frame, log_probs_);
  const int32_t best = frames_.best(frame);
  const auto cost = [&](int32_t id, double most) {
    return std::min((log_probs_[best] - log_probs_[id]) / label_nats_, most);
  };
  const bool goes_on = frame > 0 && best != frames_.blank() && best == frames_.best(frame - 1);
  const double most_for_waiting = goes_on ? kStillWrongFrame : kWrongFrame;
  const double blank_cost = cost(frames_.blank(), most_for_waiting);
  const auto start_label = [&](int32_t label, const Path& path) {
    reach(2 * label + 1, path, cost(labels_[label], kWrongFrame) - 1);
  };
  const auto start_passage = [&](int32_t label, Trail trail) {
    start_label(label, {0, trail, {.first_label = label, .first_frame = frame}, trail.score});
  };

  for (const Path& path : paths_) {
    const bool on_label = path.state % 2 == 1;
    const int32_t next = (path.state + 1) / 2;
    if (on_label) reach(path.state, path, cost(labels_[next - 1], most_for_waiting));
    if (next == label_count()) continue;
    reach(2 * next, path, blank_cost);
    if (on_label && labels_[next] == labels_[next - 1]) continue;
    if (next - path.open.first_label >= kLongestPassage && starts_[word_of_[next]] == next) {
      start_passage(next, end_passage(path, next, frame));
    } else {
      start_label(next, path);
    }
  }
  for (const int32_t word : joinable_words_) start_passage(starts_[word], joining(word, frame));
  for (const Path& path : next_paths_) slot_of_[path.state] = -1;
  paths_.clear();
  std::swap(paths_, next_paths_);
}

// `word` is the first that the path has not said.
void PassageSearch::leave(const Path& path, int32_t word, int32_t end_frame) {
  const double slope = short_gap_slope(word, end_frame), score = path.trail.score;
  const double in_the_end =
      score - edge_cost(label_count() - starts_[word], std::ssize(frames_.heard()) - frames_.heard_before(end_frame));
  const double rival = for_long_gap_.at(word).score;
  const bool may_go_on =
      score >= rival || (score > rival - long_gap_ && score + slope >= for_short_gap_.at(word).score);
  if (!may_go_on && in_the_end < winner_.score) return;
  const Trail trail = end_passage(path, starts_[word], end_frame);
  for_long_gap_.offer(word, trail);
  for_short_gap_.offer(word, trail + slope);
  leader_ = std::max(leader_, trail);
  winner_ = std::max(winner_, Trail{in_the_end, trail.passage});
}

void PassageSearch::leave_and_prune(int32_t end_frame) {
  for (const Path& path : paths_) {
    const int32_t next = (path.state + 1) / 2;
    if (path.state % 2 == 1 && starts_[word_of_[next]] == next) leave(path, word_of_[next], end_frame);
  }
  std::erase_if(paths_, [&](const Path& path) {
    return path.trail.score < joining(word_of_[path.state / 2], end_frame).score - kJoiningBeam;
  });
  if (paths_.size() <= kMostPaths) return;
  std::nth_element(paths_.begin(), paths_.begin() + kMostPaths, paths_.end(),
                   [](const Path& a, const Path& b) { return b.trail < a.trail; });
  paths_.resize(kMostPaths);
}

std::vector<Passage> PassageSearch::run() {
  for (int32_t frame = 0; frame < frames_.size(); ++frame) {
    if (frame == 0 || frames_.heard_before(frame) != frames_.heard_before(frame - 1)) choose_words(frame);
    advance(frame);
    leave_and_prune(frame + 1);
  }
  std::vector<Passage> passages;
  double gain = 0, best_gain = 0;
  for (int32_t at = winner_.passage; at != kNoPassage; at = ended_[at].previous) {
    passages.push_back(ended_[at].passage);
    gain += ended_[at].gain;
    best_gain = std::max<double>(best_gain, ended_[at].gain);
  }
  const bool fits_text = gain > std::max(kFittingGain * label_count() - kWrongFrame, 0.0);  // a short one may err once
  const bool fits_speech = gain >= std::max(kFittingGain * static_cast<double>(frames_.heard().size()), long_gap_);
  if (!fits_text && !fits_speech && best_gain < kProvingMatches * long_gap_) return {};
  return {passages.rbegin(), passages.rend()};
}

}  // namespace

std::vector<Passage> find_passages(const SparseFrames& frames, std::span<const int32_t> labels,
                                   std::span<const int32_t> word_starts) {
  if (labels.empty()) return {};
  return PassageSearch(frames, labels, word_starts).run();
}

std::vector<Token> align_passages(const SparseFrames& frames, std::span<const int32_t> labels,
                                  std::span<const Passage> passages) {
  std::vector<Token> tokens = tokens_of(labels);
  std::vector<float> log_probs(frames.classes());
  for (const Passage& passage : passages) {
    // Without limits, it cannot miss the path that the search has found.
    CtcAligner aligner(labels.subspan(passage.first_label, passage.end_label - passage.first_label), frames.classes(),
                       frames.blank(), {.states = INT64_MAX, .frames = INT64_MAX});
    for (int32_t frame = passage.first_frame; frame < passage.end_frame; ++frame) {
      frames.read(frame, log_probs);
      aligner.feed(log_probs);
    }
    std::vector<Token> found = aligner.finish().value();
    delay(found, passage.first_frame);
    std::copy(found.begin(), found.end(), tokens.begin() + passage.first_label);
  }
  return tokens;
}

}  // namespace ds
