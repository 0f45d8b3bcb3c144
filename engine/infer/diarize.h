// From a recording of any length to who spoke when.
#pragma once

#include <filesystem>
#include <functional>
#include <string_view>
#include <vector>

#include "data/audio/audio_source.h"
#include "data/diarization/turns.h"
#include "engine/infer/activity.h"
#include "engine/model/model.h"

namespace ds {

// The model's own settings, with those of `given` on top. Throws for a recogniser, and UsageError for a wrong value.
DiarizeOptions diarize_options(const Model& model, const Settings& given = {}, const Warn& warn = nullptr);

// The turns of a recording, by speaker and then by time. Its speakers are called <id>_<number>, where the id is the
// file's stem unless one is given. It is read a chunk at a time. Throws, naming the file, if it cannot be read.
std::vector<data::Turn> diarize(Stream& stream, const Model& model, const data::AudioSource& audio,
                                const DiarizeOptions& options, std::string_view id = {});

// The same as a mask for each frame of the model's features, in which bit k says that speaker k talks. `on_progress` is
// told the seconds done after each chunk.
std::vector<int32_t> speaker_masks(Stream& stream, const Model& model, const data::AudioSource& source,
                                   const DiarizeOptions& options, const std::function<void(double)>& on_progress);

// A recording as a network's input.
struct RecordingFrames {
  // Gives up to `count` more frames of features, and fewer only at the end.
  std::function<std::vector<float>(int64_t count)> read;
  // Whether these frames are digital silence. Nobody talks in such a chunk, and the network is not asked.
  std::function<bool(int64_t first, int64_t count)> is_mute = [](int64_t, int64_t) { return false; };
};
// What diarize() is made from: `on_chunk` gets the activity of each chunk in turn.
void diarize_chunks(Stream& stream, const Model& model, const RecordingFrames& recording, const DiarizeOptions& options,
                    const std::function<void(const Activity&)>& on_chunk);

}  // namespace ds
