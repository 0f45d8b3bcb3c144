// How a diarizer does on chunks: frame by frame, with no collar, and with speakers mapped anew in each chunk.
#pragma once

#include <functional>
#include <optional>

#include "data/diarization/chunks.h"
#include "engine/infer/options/diarize_options.h"
#include "engine/metrics/der.h"
#include "engine/model/model.h"
#include "engine/train/run/observer.h"
#include "engine/train/run/options.h"

namespace ds {

// As the figures that a run logs.
void set_speaker_errors(const SpeakerErrors& errors, Scores& scores);

// As Task::validate(). The loss is the mean over the frames of the chunks that have no more speakers than the model.
Scores score_chunks(Communicator& ranks, const Model& model, const data::Chunks& chunks, const TrainOptions& options,
                    const ChunkOptions& decoding, const std::function<void(const data::Batch&)>& on_batch);

// Nothing if the chunk cannot be read.
std::optional<Timelines> timelines_of(Stream& stream, const Model& model, const data::Chunks& chunks, int64_t index,
                                      const ChunkOptions& decoding);

}  // namespace ds
