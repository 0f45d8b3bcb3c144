// Sifts a long recording and its rough text for pieces to train on. docs/fine-tuning.md describes it.
#pragma once

#include <vector>

#include "common/options.h"
#include "engine/infer/piece_choice.h"
#include "engine/infer/transcribe.h"

namespace ds {

enum class CutAt { automatic, pauses, words };

struct SiftOptions {
  PieceLengths lengths;
  MatchRules matching;
  double min_score = 0.8;
  CutAt cut_at = CutAt::automatic;

  void describe(OptionList& list);
  // With what they leave to the model filled in. Throws UsageError if they cannot be followed.
  SiftOptions settled_for(const Model& model) const;
};

enum class Fate { kept, no_words, not_in_text, not_spoken, differs, wrong_length, unsure_cut, low_score };

struct SiftedStretch {
  Fate fate = Fate::kept;
  double start = 0, end = 0;  // in seconds
  WordRange written;
  std::string heard;
  double score = 0;  // the share of its letters that were heard as they are written
};

// The stretches cover the recording and the text, in order. Throws if the recording cannot be read or transcribed.
// `with` hears of progress only during the first pass through it.
std::vector<SiftedStretch> sift(const Transcriber& with, const data::AudioSource& recording, const RoughText& text,
                                const SiftOptions& options);

}  // namespace ds
