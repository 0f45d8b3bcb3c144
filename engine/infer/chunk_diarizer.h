// Diarization by a network that tells all speakers apart by itself, as EEND does.
#pragma once

#include <functional>
#include <vector>

#include "data/audio/audio_source.h"
#include "engine/infer/activity.h"
#include "engine/model/diarization.h"
#include "engine/model/model.h"

namespace ds {

// The recording is read a chunk at a time, and `on_progress` is told the seconds done after each.
Diarization diarize_by_chunks(Stream& stream, const Model& model, const data::AudioSource& audio,
                              const ChunkOptions& options, const std::function<void(double)>& on_progress);

// A recording as a network's input.
struct RecordingFrames {
  // Gives up to `count` more frames of features, and fewer only at the end.
  std::function<std::vector<float>(int64_t count)> read;
  // Whether these frames are digital silence. Nobody talks in such a chunk, and the network is not asked.
  std::function<bool(int64_t first, int64_t count)> is_mute = [](int64_t, int64_t) { return false; };
};
// What that is made from: `on_chunk` gets the activity of each chunk in turn.
void diarize_chunks(Stream& stream, const Model& model, const RecordingFrames& recording, const ChunkOptions& options,
                    const std::function<void(const Activity&)>& on_chunk);

}  // namespace ds
