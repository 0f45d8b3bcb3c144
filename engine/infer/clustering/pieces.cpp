#include "engine/infer/clustering/pieces.h"

#include <algorithm>
#include <numeric>

#include "data/features/feature_stream.h"

namespace ds::clustering {
namespace {

constexpr double kPieceSeconds = 1.52;
constexpr int64_t kBands = ClusteringNetwork::kVoiceBands, kFewestFilterbankFrames = 10;

const data::FeatureExtractor& filterbank() {
  static const data::FeatureExtractor kFilterbank({.front_end = &data::kKaldiFbank,
                                                   .sample_rate = ClusteringNetwork::kSampleRate,
                                                   .mel_bands = kBands,
                                                   .normalize = data::Normalization::none});
  return kFilterbank;
}

FrameRange filterbank_frames_of(const Segmentation& segmentation, FrameRange frames) {
  const auto frame_at = [&](int64_t frame) {
    return std::min<int64_t>(segmentation.spacing.start_of(frame) / filterbank().options().stride_samples(),
                             filterbank().frames(segmentation.samples));
  };
  return {frame_at(frames.first), frame_at(frames.end)};
}

// Gives ranges of a recording's filterbank, which must come in order.
class FilterbankCursor {
 public:
  explicit FilterbankCursor(const data::AudioSource& audio) : name_(audio.name()), stream_(filterbank(), audio) {}

  // Less their mean.
  void append(FrameRange frames, std::vector<float>& to) {
    constexpr int64_t kBlockFrames = 1000;
    for (drop_before(frames.first); first_ + std::ssize(held_) / kBands < frames.end; drop_before(frames.first)) {
      const std::vector<float> more = stream_.read(kBlockFrames);
      if (more.empty()) fail("{} has got shorter while it was read", name_);
      held_.insert(held_.end(), more.begin(), more.end());
    }
    std::array<double, kBands> means{};
    for (int64_t t = 0; t < frames.size(); ++t) {
      for (int64_t band = 0; band < kBands; ++band) means[band] += held_[t * kBands + band];
    }
    for (double& mean : means) mean /= static_cast<double>(frames.size());
    for (int64_t i = 0; i < frames.size() * kBands; ++i) to.push_back(static_cast<float>(held_[i] - means[i % kBands]));
  }

 private:
  void drop_before(int64_t frame) {
    const int64_t dropped = std::min(frame - first_, std::ssize(held_) / kBands);
    held_.erase(held_.begin(), held_.begin() + dropped * kBands);
    first_ += dropped;
  }

  std::string name_;
  data::FeatureStream stream_;
  std::vector<float> held_;
  int64_t first_ = 0;
};

}  // namespace

std::vector<FrameRange> find_pieces(const Segmentation& segmentation) {
  const std::vector<uint8_t>& counts = segmentation.counts;
  const int64_t length = segmentation.frames_in(kPieceSeconds), hop = (length + 1) / 2;
  std::vector<FrameRange> pieces;
  for (auto from = counts.begin(); from != counts.end();) {
    const auto speech = std::find_if(from, counts.end(), [](uint8_t count) { return count > 0; });
    from = std::find(speech, counts.end(), 0);
    const FrameRange run{speech - counts.begin(), from - counts.begin()};
    for (int64_t first = run.first; first < run.end - length; first += hop) pieces.push_back({first, first + length});
    pieces.push_back({std::max(run.first, run.end - length), run.end});
  }
  std::erase_if(pieces, [&](FrameRange frames) {
    return filterbank_frames_of(segmentation, frames).size() < kFewestFilterbankFrames;
  });
  return pieces;
}

std::vector<Piece> embed_pieces(Stream& stream, const Model& model, const data::AudioSource& audio,
                                const Segmentation& segmentation, const OnSeconds& on_progress) {
  constexpr int64_t kOnCpu = 4, kOnGpu = 128;
  const int64_t batch_size = stream.device().is_cuda() ? kOnGpu : kOnCpu;
  const std::vector<FrameRange> ranges = find_pieces(segmentation);
  std::vector<Piece> pieces;
  if (ranges.empty()) return pieces;
  pieces.reserve(ranges.size());
  FilterbankCursor cursor(audio);
  while (pieces.size() < ranges.size()) {
    const auto batch =
        std::span(ranges).subspan(pieces.size(), std::min<size_t>(batch_size, ranges.size() - pieces.size()));
    std::vector<float> features;
    std::vector<int32_t> lengths;
    for (const FrameRange frames : batch) {
      const FrameRange heard = filterbank_frames_of(segmentation, frames);
      cursor.append(heard, features);
      lengths.push_back(static_cast<int32_t>(heard.size()));
    }
    const LayoutPtr layout = make_layout(std::move(lengths));
    Context ctx = model.context(stream, Mode::inference);
    const Var embeddings =
        as_clustering(model.network())
            ->embed(ctx, Var(Tensor::from_host(stream, {layout->total(), kBands}, features), layout));
    const std::vector<float> values = download_sound(stream, embeddings);
    for (auto row = values.begin(); const FrameRange frames : batch) {
      pieces.push_back({frames, at_unit_length({row, row + embeddings.cols()})});
      row += embeddings.cols();
    }
    on_progress(segmentation.seconds_at(batch.back().end));
  }
  return pieces;
}

std::vector<int64_t> clear_pieces(const Segmentation& segmentation, std::span<const Piece> pieces) {
  const auto is_unclear = [&](int64_t place) {
    const FrameRange frames = pieces[place].frames;
    const auto counts = std::span(segmentation.counts).subspan(frames.first, frames.size());
    return 2 * frames.size() < segmentation.frames_in(kPieceSeconds) ||
           2 * std::ranges::count(counts, 1) < frames.size();
  };
  std::vector<int64_t> places(pieces.size());
  std::iota(places.begin(), places.end(), 0);
  if (!std::ranges::all_of(places, is_unclear)) std::erase_if(places, is_unclear);
  return places;
}

}  // namespace ds::clustering
