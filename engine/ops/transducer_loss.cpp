#include "engine/ops/transducer_loss.h"

#include <algorithm>
#include <limits>

#include "common/error.h"
#include "engine/ops/checks.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/linear.h"
#include "engine/ops/rearrange.h"

namespace ds {
namespace {

constexpr std::string_view kLossName = "transducer_loss";

struct NodeTile {
  std::vector<int32_t> nodes, sequences, frames, predictions, labels;
};

// The lattices of a batch.
class Nodes {
 public:
  Nodes(const Context& ctx, const Joint& joint, Targets targets, int32_t blank)
      : frames_(joint.frames.layout()), targets_(std::move(targets)), blank_(blank) {
    std::vector<int32_t> counts;
    int64_t total = 0;
    for (int32_t s = 0; s < frames_->count(); ++s) {
      const int64_t count = int64_t{frames_->length(s)} * (targets_.layout->length(s) + 1);
      if ((total += count) > std::numeric_limits<int32_t>::max())
        fail("{}: the batch has over 2^31 pairs of a frame and a label; use shorter clips, or fewer", kLossName);
      counts.push_back(static_cast<int32_t>(count));
    }
    layout_ = make_layout(std::move(counts));
    // A GPU needs large tiles to hide its launches. On a CPU, the hidden rows of one should stay in the cache.
    constexpr int64_t kTileValues = 4'500'000, kMostCpuRows = 1024, kMostSharers = 32;
    const int64_t rows = std::max<int64_t>(kTileValues / (joint.weight.rows() + 2 * joint.weight.cols()), 1);
    tile_rows_ = ctx.stream().device().is_cuda() ? rows * std::clamp<int64_t>(frames_->count(), 1, kMostSharers)
                                                 : std::min(rows, kMostCpuRows);
  }

  const Layout& layout() const { return *layout_; }

  void in_tiles(const std::function<bool(int32_t node)>& wanted,
                const std::function<void(const NodeTile&)>& use) const {
    NodeTile tile;
    for (int32_t s = 0; s < layout_->count(); ++s) {
      const std::span<const int32_t> labels = targets_.of(s);
      const auto width = static_cast<int32_t>(labels.size()) + 1;
      for (int32_t i = 0; i < layout_->length(s); ++i) {
        if (!wanted(layout_->offset(s) + i)) continue;
        const int32_t u = i % width;
        tile.nodes.push_back(layout_->offset(s) + i);
        tile.sequences.push_back(s);
        tile.frames.push_back(frames_->offset(s) + i / width);
        tile.predictions.push_back(targets_.layout->offset(s) + s + u);
        tile.labels.push_back(u + 1 < width ? labels[u] : blank_);
        if (std::ssize(tile.nodes) == tile_rows_) use(std::exchange(tile, {}));
      }
    }
    if (!tile.nodes.empty()) use(tile);
  }

 private:
  LayoutPtr frames_, layout_;
  Targets targets_;
  int32_t blank_;
  int64_t tile_rows_;
};

void require_joint_operands(const Context& ctx, const Joint& joint, const Targets& targets,
                            const JointOutputs& outputs) {
  ctx.require_local(kLossName, joint.frames, joint.predictions, joint.weight, joint.bias);
  require_sequences(kLossName, joint.frames);
  require_targets(kLossName, targets, joint.frames.layout()->count(), outputs.classes, outputs.blank);
  const int64_t width = joint.frames.cols();
  require_shape(kLossName, "the predictions", joint.predictions.value(),
                {targets.layout->total() + targets.layout->count(), width});
  require_shape(kLossName, "the weight", joint.weight.value(), {outputs.classes + outputs.duration_count, width});
}

std::vector<int32_t> draw_rnnt_sequences(const Context& ctx, int32_t count, bool has_durations, float omega) {
  std::vector<int32_t> as_rnnt(count, has_durations ? 0 : 1);
  if (!has_durations || !ctx.training() || omega == 0) return as_rnnt;
  if (std::ssize(ctx.sequence_keys()) != count)
    fail("{}: the batch has {} sequences but {} random keys", kLossName, count, ctx.sequence_keys().size());
  for (int32_t s = 0; s < count; ++s) as_rnnt[s] = Random(ctx.sequence_keys()[s] / "omega").uniform() < omega ? 1 : 0;
  return as_rnnt;
}

// No element of a node's gradient passes its share, and a trained model's paths keep to a narrow band of nodes. A GPU
// takes them all, since asking it which would stall its queue.
std::function<bool(int32_t)> nodes_that_matter(const Tensor& shares) {
  constexpr float kNegligible = 1e-8F;
  if (shares.device().is_cuda()) return [](int32_t /*node*/) { return true; };
  return [all = kernels::In(shares)](int32_t node) {
    return !(all.as<float>()[node * all.cols + kernels::kWhole] < kNegligible);
  };
}

}  // namespace

Var Joint::logits(Context& ctx, std::span<const int32_t> frame_rows, std::span<const int32_t> prediction_rows) const {
  const Var sums = add(ctx, take_rows(ctx, frames, frame_rows), take_rows(ctx, predictions, prediction_rows));
  const Epilogue rectified{.activation = Activation::relu, .storage = Storage::factor};
  return linear(ctx, epilogue(ctx, sums, rectified, Overwrite::allowed), weight, bias);
}

Var transducer_loss(Context& ctx, const Joint& joint, const Targets& targets, const LatticeRules& rules, float omega) {
  const JointOutputs& outputs = rules.outputs;
  require_joint_operands(ctx, joint, targets, outputs);
  const Nodes nodes(ctx, joint, targets, outputs.blank);
  const int64_t width = kernels::kOfDurations + outputs.duration_count;
  const Tensor scores = ctx.empty({nodes.layout().total(), width});
  const auto score = [&](const NodeTile& tile) {
    Context aside = ctx.aside(/*replaying=*/false);
    ctx.launch(kernels::NodeScores{.outputs = outputs,
                                   .labels = tile.labels,
                                   .logits = joint.logits(aside, tile.frames, tile.predictions).value(),
                                   .scores = scores.slice(tile.nodes[0] * width, {std::ssize(tile.nodes), width})});
  };
  nodes.in_tiles([](int32_t /*node*/) { return true; }, score);

  const std::vector<Var> inputs = {joint.frames, joint.predictions, joint.weight, joint.bias};
  const int32_t count = nodes.layout().count();
  const Tensor losses = ctx.empty({count}), shares = ctx.tracks(inputs) ? ctx.empty(scores.shape()) : Tensor();
  ctx.launch(kernels::LatticeSums{.rules = rules,
                                  .frames = *joint.frames.layout(),
                                  .labels = *targets.layout,
                                  .nodes = nodes.layout(),
                                  .as_rnnt = draw_rnnt_sequences(ctx, count, outputs.duration_count > 0, omega),
                                  .scores = scores,
                                  .losses = losses,
                                  .shares = shares});
  return ctx.record(losses, nullptr, inputs,
                    [joint, nodes, outputs, scores, shares](Context& c, const Tensor& dlosses) {
                      // A rank with no nodes must still run the backward passes before this one.
                      joint.frames.gradient().accumulator_if_wanted(c.stream());
                      joint.predictions.gradient().accumulator_if_wanted(c.stream());
                      nodes.in_tiles(nodes_that_matter(shares), [&](const NodeTile& tile) {
                        Context aside = c.aside(/*replaying=*/true);
                        const Var logits = joint.logits(aside, tile.frames, tile.predictions);
                        c.launch(kernels::NodeGradient{.outputs = outputs,
                                                       .nodes = tile.nodes,
                                                       .labels = tile.labels,
                                                       .sequences = tile.sequences,
                                                       .scores = scores,
                                                       .shares = shares,
                                                       .dlosses = dlosses,
                                                       .logits = logits.value()});
                        aside.backward(logits, logits.value());
                      });
                    });
}

Tensor node_scores(const Context& ctx, const Var& logits, const JointOutputs& outputs) {
  ctx.require_local("node_scores", logits);
  require_shape("node_scores", "the logits", logits.value(), {logits.rows(), outputs.classes + outputs.duration_count});
  Tensor scores = ctx.empty({logits.rows(), kernels::kOfDurations + outputs.duration_count});
  ctx.launch(kernels::NodeScores{.outputs = outputs,
                                 .labels = std::vector<int32_t>(logits.rows(), outputs.blank),
                                 .logits = logits.value(),
                                 .scores = scores});
  return scores;
}

}  // namespace ds
