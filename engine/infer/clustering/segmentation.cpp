#include "engine/infer/clustering/segmentation.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "data/audio/audio_file.h"

namespace ds::clustering {
namespace {

constexpr double kHopSeconds = 2.16;
constexpr int64_t kStepsInHop = 8;  // the last window starts on such a step, and so needs little padding
constexpr int64_t kWindow = ClusteringNetwork::kWindowSamples;

int64_t nearest_frames(data::FrameSpacing spacing, double seconds) {
  return std::max<int64_t>(std::llround(seconds * ClusteringNetwork::kSampleRate / spacing.stride), 1);
}

// Collects windows, and runs the segmenter on several at a time.
class WindowBatches {
 public:
  WindowBatches(Stream& stream, const Model& model) : stream_(stream), model_(model) {}

  // `samples` may be fewer than a window's. Nobody talks in digital silence, and the network is not asked.
  void add(int64_t first_frame, std::span<const float> samples) {
    windows_.push_back({first_frame, std::vector<Window::Outputs>(model_.network().output_frames(kWindow))});
    if (std::ranges::all_of(samples, [](float sample) { return sample == 0; })) return;
    batch_.indices.push_back(std::ssize(windows_) - 1);
    batch_.frames.push_back(kWindow);
    batch_.features.insert(batch_.features.end(), samples.begin(), samples.end());
    batch_.features.resize(batch_.frames.size() * kWindow);
    if (std::ssize(batch_.frames) == (stream_.device().is_cuda() ? kOnGpu : kOnCpu)) run();
  }

  std::vector<Window> finish() {
    if (!batch_.frames.empty()) run();
    return std::move(windows_);
  }

 private:
  static constexpr int64_t kOnCpu = 6, kOnGpu = 64;

  void run() {
    Context ctx = model_.context(stream_, Mode::inference);
    const std::vector<float> logits = download_sound(stream_, model_.forward(ctx, batch_, nullptr).speaker_logits);
    auto logit = logits.begin();
    for (const int64_t index : batch_.indices) {
      for (Window::Outputs& frame : windows_[index].probabilities) {
        for (float& probability : frame) probability = 1 / (1 + std::exp(-*logit++));
      }
    }
    batch_.indices.clear();
    batch_.frames.clear();
    batch_.features.clear();
  }

  Stream& stream_;
  const Model& model_;
  data::Batch batch_;
  std::vector<Window> windows_;
};

}  // namespace

uint32_t Window::active(int64_t frame) const {
  uint32_t bits = 0;
  for (int k = 0; k < ClusteringNetwork::kOutputs; ++k) bits |= at(frame)[k] > 0.5F ? 1U << k : 0;
  return bits;
}

Segmentation::Segmentation(data::FrameSpacing frames, int64_t sample_count, std::vector<Window> in_order)
    : spacing(frames), samples(sample_count), windows(std::move(in_order)), counts(windows.back().end()) {
  for (int64_t frame = 0; frame < std::ssize(counts); ++frame) {
    const std::span<const Window> covering = windows_around({frame, frame + 1});
    size_t active = 0;
    for (const Window& window : covering) active += std::popcount(window.active(frame));
    counts[frame] = static_cast<uint8_t>((2 * active + covering.size()) / (2 * covering.size()));
  }
}

int64_t Segmentation::frames_in(double seconds) const { return nearest_frames(spacing, seconds); }

double Segmentation::seconds_at(int64_t frame) const {
  return static_cast<double>(std::min(spacing.start_of(frame), samples)) / ClusteringNetwork::kSampleRate;
}

std::span<const Window> Segmentation::windows_around(FrameRange frames) const {
  const auto first = std::ranges::partition_point(windows, [&](const Window& w) { return w.end() < frames.end; });
  return {first, std::find_if(first, windows.end(), [&](const Window& w) { return w.first > frames.first; })};
}

Segmentation segment(Stream& stream, const Model& model, const data::AudioSource& audio, const OnSeconds& on_progress) {
  const data::FrameSpacing spacing = as_clustering(model.network())->spacing();
  const int64_t step = nearest_frames(spacing, kHopSeconds / kStepsInHop) * spacing.stride;
  data::AudioStream reader(audio, ClusteringNetwork::kSampleRate);
  WindowBatches batches(stream, model);
  std::vector<float> window = reader.read(kWindow);
  for (int64_t start = 0;;) {
    batches.add(start / spacing.stride, window);
    const int64_t heard = start + std::ssize(window);
    on_progress(static_cast<double>(heard) / ClusteringNetwork::kSampleRate);
    const std::vector<float> more = reader.read(kStepsInHop * step);
    if (more.empty()) return {spacing, heard, batches.finish()};
    const int64_t advance = (std::ssize(more) + step - 1) / step * step;
    window.erase(window.begin(), window.begin() + advance);
    window.insert(window.end(), more.begin(), more.end());
    start += advance;
  }
}

std::vector<float> download_sound(Stream& stream, const Var& output) {
  std::vector<float> values = output.value().to_host(stream);
  if (std::ranges::any_of(values, [](float value) { return std::isnan(value); }))
    fail("the model's output is NaN; its training may have diverged");
  return values;
}

}  // namespace ds::clustering
