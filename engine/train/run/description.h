#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "data/corpus/hold_out.h"
#include "engine/train/run/identity.h"
#include "engine/train/run/observer.h"

namespace ds {

// What a run reads, as far as that is known yet.
struct RunInputs {
  const data::Corpus* rows_to_split = nullptr;  // only while a validation set is being held out of them
  const data::Corpus* training_set = nullptr;
  std::vector<const data::Corpus*> validation_sets;
  std::string origin_path, origin_fingerprint;  // of --finetune-from
};

// What the save folder and the report know of the run as a whole.
struct RunDescription {
  std::string model;    // "deepspeech2, 787,168 parameters, 28 labels"
  std::string devices;  // "cuda:0, cuda:1"
  RunSize size;
  RunIdentity identity;
  std::set<std::string> given;       // the options that the user chose
  std::optional<data::Split> split;  // if the settings did not choose it
  RunInputs inputs;
};

}  // namespace ds
