#include "data/corpus/row_probe.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "common/parallel_for.h"
#include "data/corpus/content_hash.h"
#include "data/manifests/paths.h"
#include "data/manifests/pipes.h"
#include "data/manifests/row_channel.h"

namespace ds::data {
namespace {

// As in Kaldi, a segment may end this long after its recording, and is then cut.
constexpr double kMostOvershootSeconds = 0.5;

// For the times whose meaning depends on the length of the file.
void settle_times(ProbedRow& item) {
  constexpr double kCodecPadding = 0.05;
  ManifestRow& row = item.row;
  const double length = item.info.seconds();
  item.is_shortened = row.seconds_may_cut && row.seconds && *row.seconds < length - kDurationTolerance;
  if (item.is_shortened) row.end = std::exchange(row.seconds, std::nullopt);
  item.is_cut_out = row.may_be_cut_out && row.start > 0 && row.end > length + kTimeRounding &&
                    std::abs(*row.end - row.start - length) <= kCodecPadding;
  if (item.is_cut_out) {
    row.start = 0;
    row.end.reset();
  }
}

bool is_whole_file(const ManifestRow& row, const AudioInfo& info) {
  if (row.start > 0) return false;
  return !row.end || (row.end_is_rounded && std::abs(*row.end - info.seconds()) <= kTimeRounding);
}

Segment segment_of(const ManifestRow& row, const std::string& audio, const AudioInfo& info) {
  const double length = info.seconds(), end = row.end.value_or(length);
  if (row.start >= length || end > length + kMostOvershootSeconds)
    fail("the segment runs from {} to {} s, but {} lasts {:.3f} s; times count in seconds from the file's start",
         row.start, end, audio, length);
  if (end - row.start > kMaxClipSeconds)
    fail("the segment lasts {:.0f} s, but the limit is {} s", end - row.start, kMaxClipSeconds);
  const int64_t first = std::llround(row.start * info.sample_rate);
  const int64_t last = std::min<int64_t>(std::llround(end * info.sample_rate), info.samples);
  if (last <= first) fail("the segment from {} to {} s holds no sample", row.start, end);
  return {first, last - first};
}

void probe_features(ProbedRow& item, double frame_seconds) {
  MatrixPlace place = MatrixPlace::parse(item.row.features);
  place.path = resolve_path(place.path, item.row.base).string();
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

RowProber::Recording& RowProber::recording_named(const std::string& written) {
  const std::lock_guard lock(mutex_);
  return recordings_[written];
}

void RowProber::probe_file(ProbedRow& item) {
  ManifestRow& row = item.row;
  if (!row.command.empty()) {
    row.audio = audio_of_command(options_.pipes, row.command, row.base);
    row.audio_is_resolved = true;
  }
  Recording& recording = recording_named(row.audio);
  const std::lock_guard lock(recording.mutex);
  if (recording.path.empty())
    recording.path = row.audio_is_resolved ? row.audio : resolve_path(row.audio, row.base).string();
  item.audio = recording.path;
  if (!recording.info) {
    const AudioInfo info = probe_audio(item.audio);
    if (hashes_) recording.content = content_hash({.audio = item.audio}, options_.pipes);
    recording.info = info;
  }
  item.info = *recording.info;
  item.content = recording.content;
}

void RowProber::probe_sound(ProbedRow& item) {
  ManifestRow& row = item.row;
  if (row.stored) {
    item.audio = std::filesystem::path(row.audio).replace_extension();
    item.info = row.stored->info;
    item.content = row.stored->content;
  } else {
    probe_file(item);
  }
  if (row.channel.empty() && item.info.channels > 1) row.channel = row.side;
  item.channel = channel_named(row.channel, item.info.channels, item.audio);
  if (item.info.channels == 1) item.channel.reset();
  settle_times(item);
  if (!item.channel && is_whole_file(row, item.info)) {
    require_clip_length(item.audio, item.info);
  } else {
    item.segment = segment_of(row, item.audio, item.info);
  }
}

void RowProber::probe(std::span<ProbedRow> rows) {
  constexpr size_t kMostRemembered = 1 << 14;
  if (recordings_.size() > kMostRemembered) recordings_.clear();
  parallel_for(std::ssize(rows), threads_, [&](int64_t index) {
    ProbedRow& item = rows[index];
    ManifestRow& row = item.row;
    std::string text;
    try {
      // The text comes first, because it is reported even for a row whose audio is bad.
      if (options_.needs_text) text = transcript_of(row);
      if (row.problem.empty() && row.features.empty()) probe_sound(item);
      if (row.problem.empty() && !row.features.empty()) probe_features(item, options_.frame_seconds);
      if (hashes_ && !item.features.empty()) item.content = content_hash({.features = item.features}, nullptr);
    } catch (const Error& error) {
      row.note_problem(error);
    }
    row.text = std::move(text);
  });
}

}  // namespace ds::data
