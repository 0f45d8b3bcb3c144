#include "data/manifests/row_probe.h"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <unordered_map>

#include "data/manifests/parallel_for.h"
#include "data/manifests/paths.h"

namespace ds::data {
namespace {

// As in Kaldi, a segment may end this long after its recording, and is then cut.
constexpr double kMostOvershootSeconds = 0.5;

// Many segments share a recording, and learning its length may mean decoding it.
class Recordings {
 public:
  AudioInfo probe(const std::string& path) {
    Known& known = find(path);
    const std::lock_guard lock(known.mutex);
    if (!known.info) known.info = probe_audio(path);
    return *known.info;
  }

 private:
  struct Known {
    std::mutex mutex;
    std::optional<AudioInfo> info;
  };

  Known& find(const std::string& path) {
    const std::lock_guard lock(mutex_);
    return known_[path];
  }

  std::mutex mutex_;
  std::unordered_map<std::string, Known> known_;
};

Segment segment_of(const ManifestRow& row, const std::string& audio, const AudioInfo& info) {
  const double length = info.seconds(), end = row.end.value_or(length);
  if (row.start >= length || end > length + kMostOvershootSeconds)
    fail("the segment runs from {} to {} s, but {} lasts {:.3f} s", row.start, end, audio, length);
  if (end - row.start > kMaxClipSeconds)
    fail("the segment lasts {:.0f} s, but the limit is {} s", end - row.start, kMaxClipSeconds);
  const int64_t first = std::llround(row.start * info.sample_rate);
  const int64_t last = std::min<int64_t>(std::llround(end * info.sample_rate), info.samples);
  if (last <= first) fail("the segment from {} to {} s holds no sample", row.start, end);
  return {first, last - first};
}

void probe_sound(ProbedRow& item, const std::filesystem::path& folder, Recordings& recordings) {
  const ManifestRow& row = item.row;
  item.audio = row.audio_is_resolved ? row.audio : resolve_path(row.audio, folder).string();
  item.info = recordings.probe(item.audio);
  if (row.start > 0 || row.end) {
    item.segment = segment_of(row, item.audio, item.info);
  } else {
    require_clip_length(item.audio, item.info);
  }
}

void probe_features(ProbedRow& item, const std::filesystem::path& folder, double frame_seconds) {
  MatrixPlace place = MatrixPlace::parse(item.row.features);
  place.path = resolve_path(place.path, folder).string();
  item.features = place.text();
  const MatrixSize size = item.size = probe_matrix(place);
  if (const std::optional<MatrixSize>& stated = item.row.features_size; stated && *stated != size) {
    fail("{} holds {} by {} values, but the shape given for it is {} by {}", item.features, size.rows, size.columns,
         stated->rows, stated->columns);
  }
  if (size.rows * frame_seconds > kMaxClipSeconds)
    fail("{} has {} frames, which is more than the limit of {} s", item.features, size.rows, kMaxClipSeconds);
}

}  // namespace

void probe_rows(std::span<ProbedRow> rows, const std::filesystem::path& manifest_folder, const CorpusOptions& options) {
  Recordings recordings;
  parallel_for(std::ssize(rows), options.threads, [&](int64_t index) {
    ProbedRow& item = rows[index];
    ManifestRow& row = item.row;
    std::string text;
    try {
      // The text comes first, because it is reported even for a row whose audio is bad.
      if (options.needs_text) text = transcript_of(row, manifest_folder);
      if (row.problem.empty() && row.features.empty()) probe_sound(item, manifest_folder, recordings);
      if (row.problem.empty() && !row.features.empty()) probe_features(item, manifest_folder, options.frame_seconds);
    } catch (const Error& error) {
      if (row.problem.empty()) row.problem = error.what();
    }
    row.text = std::move(text);
  });
}

}  // namespace ds::data
