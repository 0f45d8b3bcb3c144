// Another system's model in our terms. An importer fills this in, and build_model() does the rest.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/io/stored_tensors.h"
#include "engine/model/model.h"

namespace ds {

struct ForeignModel {
  std::string system;        // whose it is, such as "ESPnet"
  std::string architecture;  // the value of --arch
  // By our options' names. What they leave out is as the architecture has it by default.
  Settings architecture_settings, features, decoding, scoring;
  double longest_clip_seconds = 0;
  data::Cmvn cmvn;
  std::optional<data::LabelSpec> labels;  // a diarizer has none
  bool is_bare_encoder = false;           // nor has this, which has no output layer and can only be fine-tuned
  std::vector<int> rival_blanks;          // labels that may be the blank after all; the network settles it
  std::string lm_path;                    // of an ARPA file that comes with it
  // Under our names, without those that we have no use for.
  StoredTensors tensors;

  // Options of the architecture or the features that nothing records, each with the reason for its value.
  std::map<std::string, std::string> assumed;
  // Anything else that the user should hear, a sentence each.
  std::vector<std::string> warnings;
  // The other files that were read.
  std::vector<std::string> side_files;
};

}  // namespace ds
