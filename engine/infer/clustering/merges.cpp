#include "engine/infer/clustering/merges.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <map>

namespace ds::clustering {
namespace {

constexpr float kNoDistance = std::numeric_limits<float>::infinity();

// What is known of two clusters.
struct Link {
  float cosine_distance = 0;
  int32_t meetings = 0, disagreements = 0;  // of their pieces, in a window that gave both an owner

  float distance() const {
    constexpr float kPenalty = 0.3F;
    return cosine_distance + kPenalty * static_cast<float>(disagreements) / static_cast<float>(meetings + 1);
  }
};

// The output that is active alone in over half of the frames, or -1.
int owner_of(const Window& window, FrameRange frames) {
  std::array<int64_t, ClusteringNetwork::kOutputs> alone{};
  for (int64_t frame = frames.first; frame < frames.end; ++frame) {
    if (const uint32_t active = window.active(frame); std::has_single_bit(active)) ++alone[std::countr_zero(active)];
  }
  const auto* most = std::ranges::max_element(alone);
  return 2 * *most > frames.size() ? static_cast<int>(most - alone.begin()) : -1;
}

// Each cluster keeps a lower bound on its distance to the later ones, and looks at them again only when that bound is
// the least of all. So the time is quadratic in practice, although a merge may bring clusters nearer.
class Agglomeration {
 public:
  Agglomeration(const Segmentation& segmentation, std::span<const Piece> pieces, std::span<const int64_t> chosen)
      : count_(static_cast<int32_t>(chosen.size())),
        links_(int64_t{count_} * (count_ - 1) / 2),
        sizes_(count_, 1),
        nearest_(count_) {
    std::map<const Window*, std::vector<std::pair<int32_t, int>>> owned;
    for (int32_t i = 0; i < count_; ++i) {
      const Piece& piece = pieces[chosen[i]];
      for (int32_t j = i + 1; j < count_; ++j)
        link(i, j).cosine_distance = 1 - similarity(piece.voice, pieces[chosen[j]].voice);
      for (const Window& window : segmentation.windows_around(piece.frames)) {
        const int owner = owner_of(window, piece.frames);
        if (owner < 0) continue;
        for (const auto& [earlier, its_owner] : owned[&window]) {
          ++link(earlier, i).meetings;
          link(earlier, i).disagreements += its_owner != owner ? 1 : 0;
        }
        owned[&window].emplace_back(i, owner);
      }
    }
    for (int32_t i = 0; i < count_; ++i) find_nearest(i);
  }

  // There must be two clusters left.
  Merges::Step merge_nearest() {
    for (;;) {
      const auto least = std::ranges::min_element(nearest_, {}, &Neighbour::distance);
      const Merges::Step step{static_cast<int32_t>(least - nearest_.begin()), least->cluster, least->distance};
      const bool is_current = sizes_[step.absorbed] > 0 && link(step.kept, step.absorbed).distance() == step.distance;
      if (is_current) merge(step.kept, step.absorbed);
      find_nearest(step.kept);
      if (is_current) return step;
    }
  }

 private:
  struct Neighbour {
    int32_t cluster = 0;
    float distance = kNoDistance;
  };

  Link& link(int32_t a, int32_t b) {
    const int64_t low = std::min(a, b), high = std::max(a, b);
    return links_[low * count_ - low * (low + 1) / 2 + high - low - 1];
  }

  void consider(int32_t cluster, int32_t later) {
    if (const float distance = link(cluster, later).distance(); distance < nearest_[cluster].distance)
      nearest_[cluster] = {later, distance};
  }

  void find_nearest(int32_t cluster) {
    nearest_[cluster] = {};
    for (int32_t later = cluster + 1; later < count_; ++later) {
      if (sizes_[later] > 0) consider(cluster, later);
    }
  }

  void merge(int32_t kept, int32_t absorbed) {
    const float share = static_cast<float>(sizes_[absorbed]) / static_cast<float>(sizes_[kept] + sizes_[absorbed]);
    sizes_[kept] += std::exchange(sizes_[absorbed], 0);
    nearest_[absorbed] = {};
    for (int32_t other = 0; other < count_; ++other) {
      if (sizes_[other] == 0 || other == kept) continue;
      Link& joined = link(kept, other);
      const Link& added = link(absorbed, other);
      joined.cosine_distance += share * (added.cosine_distance - joined.cosine_distance);
      joined.meetings += added.meetings;
      joined.disagreements += added.disagreements;
      if (other < kept) consider(other, kept);
    }
  }

  int32_t count_;
  std::vector<Link> links_;     // a triangle, row by row
  std::vector<int32_t> sizes_;  // 0 once absorbed
  std::vector<Neighbour> nearest_;
};

}  // namespace

Merges::Merges(const Segmentation& segmentation, std::span<const Piece> pieces, int64_t most_pieces) {
  const std::vector<int64_t> clear = clear_pieces(segmentation, pieces);
  const int64_t count = std::min(std::ssize(clear), most_pieces);
  for (int64_t i = 0; i < count; ++i) clustered_.push_back(clear[i * std::ssize(clear) / count]);
  Agglomeration clusters(segmentation, pieces, clustered_);
  while (std::ssize(steps_) + 1 < count) steps_.push_back(clusters.merge_nearest());
}

int64_t Merges::steps_under(double threshold) const {
  return std::ranges::find_if(steps_, [&](const Step& step) { return step.distance >= threshold; }) - steps_.begin();
}

std::vector<Cluster> Merges::after(int64_t steps) const {
  std::vector<Cluster> clusters;
  clusters.reserve(clustered_.size());
  for (const int64_t piece : clustered_) clusters.push_back({piece});
  for (const Step& step : std::span(steps_).first(steps)) {
    const Cluster absorbed = std::exchange(clusters[step.absorbed], {});
    clusters[step.kept].insert(clusters[step.kept].end(), absorbed.begin(), absorbed.end());
  }
  std::erase(clusters, Cluster());
  return clusters;
}

std::vector<int64_t> Merges::counts_of_at_least(int64_t size) const {
  const auto counted = [size](int64_t pieces) { return pieces >= size ? 1 : 0; };
  std::vector<int64_t> sizes(clustered_.size(), 1), counts = {counted(1) * std::ssize(clustered_)};
  for (const Step& step : steps_) {
    const int64_t before = counted(sizes[step.kept]) + counted(sizes[step.absorbed]);
    sizes[step.kept] += sizes[step.absorbed];
    counts.push_back(counts.back() - before + counted(sizes[step.kept]));
  }
  return counts;
}

std::vector<Cluster> Merges::speakers(const ClusterOptions& options) const {
  constexpr int64_t kPiecesOfSpeaker = 3;
  const int64_t usual = steps_under(options.threshold);
  const int64_t most = options.max_speakers > 0 ? options.max_speakers : std::ssize(clustered_);
  for (int64_t size = kPiecesOfSpeaker; size > 0; --size) {
    const std::vector<int64_t> counts = counts_of_at_least(size);
    const auto is_allowed = [&](int64_t steps) {
      return std::max<int64_t>(counts[steps], 1) >= options.min_speakers && counts[steps] <= most;
    };
    int64_t steps = usual;
    if (counts[usual] > most) {
      while (steps < std::ssize(steps_) && !is_allowed(steps)) ++steps;
    } else {
      while (steps > 0 && !is_allowed(steps)) --steps;
    }
    if (!is_allowed(steps)) continue;
    std::vector<Cluster> clusters = after(steps);
    if (counts[steps] == 0 && !clusters.empty()) return {*std::ranges::max_element(clusters, {}, &Cluster::size)};
    std::erase_if(clusters, [size](const Cluster& cluster) { return std::ssize(cluster) < size; });
    return clusters;
  }
  return after(0);  // there are fewer pieces than --min-speakers
}

}  // namespace ds::clustering
