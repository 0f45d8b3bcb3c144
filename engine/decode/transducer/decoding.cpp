#include "engine/decode/transducer/decoding.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "engine/ops/epilogue.h"
#include "engine/ops/rearrange.h"
#include "engine/ops/top_k.h"

namespace ds::transducer {

bool Arcs::finite() const {
  return std::isfinite(blank) && std::ranges::all_of(durations, [](float x) { return std::isfinite(x); });
}

// A blank must move, and so must the last label that a frame may hold.
std::vector<Jump> Path::jumps(const TransducerHead::Rules& rules, const Arcs& arcs, bool of_label) const {
  const int32_t least = of_label && on_frame + 1 < rules.most_symbols ? 0 : 1;
  if (arcs.durations.empty()) return {{.duration = 1, .frames = least, .log_prob = 0}};
  std::vector<Jump> all;
  for (size_t j = 0; j < arcs.durations.size(); ++j) {
    const int32_t duration = rules.outputs.durations[j];
    const Jump jump{duration, std::max(duration, least), arcs.durations[j]};
    if (all.empty() || all.back().frames < jump.frames) {
      all.push_back(jump);
    } else if (all.back().log_prob < jump.log_prob) {
      all.back() = jump;
    }
  }
  std::ranges::stable_sort(all, std::greater(), &Jump::log_prob);
  return all;
}

void Path::write(const TransducerHead::Rules& rules, const Arcs::Label& label, const Jump& jump) {
  const bool trails = rules.is_mark[label.id] && rules.outputs.duration_count > 0 && last_end >= 0;
  const int64_t first = trails ? last_end : frame;
  last_end = trails ? last_end : frame + jump.duration;
  tokens.push_back({label.id, first, last_end, label.log_prob, /*is_instant=*/first == last_end});
  guide = label.guide;
  ++length;
  ++on_frame;
  move(jump);
}

void Path::move(const Jump& jump) {
  frame += jump.frames;
  if (jump.frames > 0) on_frame = 0;
}

Decoding::Decoding(SearchPlan plan, int32_t utterances)
    : plan_(std::move(plan)), guide_(plan_.options), heard_(utterances), diverged_(utterances) {}

void Decoding::advance(Context& ctx, const Var& encoded) {
  if (encoded.rows() == 0) return;
  if (!states_.defined()) {
    const JointOutputs& outputs = rules().outputs;
    std::vector<float> mask(outputs.classes + outputs.duration_count, -INFINITY);
    std::fill_n(mask.begin(), outputs.classes, 0);
    mask[outputs.blank] = -INFINITY;
    for (const int32_t label : plan_.banned) mask[label] = -INFINITY;
    label_mask_ = Var(Tensor::from_host(ctx.stream(), {std::ssize(mask)}, mask));
    states_ = plan_.head.start(ctx, utterances());
  }
  frames_ = plan_.head.project(ctx, encoded);
  joint_ = plan_.head.joint(ctx, frames_, states_);
  for (int32_t u = 0; u < utterances(); ++u) heard_[u] += frames_.layout()->length(u);
  search(ctx);
}

std::vector<Arcs> Decoding::score(Context& ctx, std::span<const Node> nodes, int32_t labels) {
  std::vector<int32_t> frames, states;
  for (const Node& node : nodes) {
    const int32_t end = frames_.layout()->offset(node.utterance + 1);
    frames.push_back(end - static_cast<int32_t>(heard_[node.utterance] - node.frame));
    states.push_back(node.state);
  }
  const int64_t k = std::min(guide_.has_effect() ? options().cutoff_top_n : labels, rules().outputs.classes);
  const Var logits = joint_.logits(ctx, frames, states);
  const Tensor on_device = node_scores(ctx, logits, rules().outputs);
  const TopColumns top = top_k(ctx, add_bias(ctx, logits, label_mask_), logits, k);
  std::vector<float> scores(on_device.size());
  on_device.download<float>(ctx.stream(), scores);
  const Favourites best = top.to_host(ctx.stream());

  std::vector<Arcs> all(nodes.size());
  for (int64_t row = 0; row < std::ssize(nodes); ++row) {
    const auto own = std::span(scores).subspan(row * on_device.cols(), on_device.cols());
    Arcs& arcs = all[row] = {own[kernels::kOfBlank], {}, {own.begin() + kernels::kOfDurations, own.end()}};
    for (int64_t i = row * k; i < (row + 1) * k && best.columns[i] >= 0; ++i)
      arcs.labels.push_back({best.columns[i], best.values[i] - own[kernels::kWhole]});
    if (!arcs.finite()) diverged_[nodes[row].utterance] = true;
  }
  return all;
}

// Once a transducer has left out a word, blanks to the end cost it little. So a language model, which charges for every
// word, must only say which label comes: its best choice is raised to the network's own best. Nor may it escape into
// punctuation, which it does not see.
void Decoding::guide_labels(const Path& path, Arcs& arcs) {
  constexpr float kLeastLikely = 10;  // in nats below the best label
  if (!guide_.has_effect() || arcs.labels.empty()) return;
  const Arcs::Label best = arcs.labels.front();
  std::erase_if(arcs.labels, [&](const Arcs::Label& label) {
    return label.log_prob < best.log_prob - kLeastLikely || (rules().is_mark[label.id] && !rules().is_mark[best.id]);
  });
  double lift = std::numeric_limits<double>::infinity();
  for (Arcs::Label& label : arcs.labels) {
    label.guide = guide_.after(path.guide, label.id);
    lift = std::min(lift, best.log_prob + path.guide.score - label.log_prob - label.guide.score);
  }
  if (options().lm_path.empty() || lift <= 0) return;
  for (Arcs::Label& label : arcs.labels) {
    label.guide.score += lift;
    label.guide.settled += lift;
  }
}

void Decoding::set_states(Context& ctx, std::span<const NextState> next) {
  std::vector<int32_t> parents, labels, rows;
  for (const NextState& state : next) {
    rows.push_back(state.label < 0 ? state.row : static_cast<int32_t>(states_.rows() + std::ssize(labels)));
    if (state.label < 0) continue;
    parents.push_back(state.row);
    labels.push_back(state.label);
  }
  if (!labels.empty())
    states_ = concat_rows(ctx, {states_, plan_.head.predict(ctx, take_rows(ctx, states_, parents), labels)});
  states_ = take_rows(ctx, states_, rows);
  joint_ = plan_.head.joint(ctx, frames_, states_);
}

}  // namespace ds::transducer
