// From a recording of any length to who spoke when.
#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "data/audio/audio_source.h"
#include "data/diarization/turns.h"
#include "engine/infer/options/diarize_options.h"
#include "engine/model/diarization.h"
#include "engine/model/model.h"

namespace ds {

// The model's own settings, with those of `given` on top. Throws for a recogniser, and UsageError for a wrong value or
// an option of the other kind of diarizer.
DiarizeOptions diarize_options(const Model& model, const Settings& given = {}, const Warn& warn = nullptr);

// Listens to the samples of --voices, if it is given, so that this need not be done for each recording.
void enrol_voices(Stream& stream, const Model& model, DiarizeOptions& options);

// `on_progress` is told now and then how much is done, in seconds of the recording. Throws, naming the file, if it
// cannot be read.
Diarization find_speakers(Stream& stream, const Model& model, const data::AudioSource& source, DiarizeOptions options,
                          const std::function<void(double)>& on_progress);

// For a diarizer that clusters: the answer at each --cluster-threshold, at little more than the cost of one.
void try_thresholds(Stream& stream, const Model& model, const data::AudioSource& source, DiarizeOptions options,
                    std::span<const double> thresholds, const std::function<void(const Diarization&)>& on_answer);

// A speaker who has no name is called <id>_<number>.
std::vector<data::Turn> named_turns(const Diarization& found, std::string_view id);

// Both of those. The id is the file's stem unless one is given.
std::vector<data::Turn> diarize(Stream& stream, const Model& model, const data::AudioSource& audio,
                                const DiarizeOptions& options, std::string_view id = {});

}  // namespace ds
