#pragma once

#include <set>
#include <string>

#include "common/options.h"
#include "engine/train/run/observer.h"

namespace ds {

// What the save folder and the report say of the run as a whole.
struct RunDescription {
  std::string model;    // "deepspeech2, 787,168 parameters, 28 labels"
  std::string devices;  // "cuda:0, cuda:1"
  RunSize size;
  Settings settings;
  std::set<std::string> given;  // the options that the user chose
  Settings former_wordings;     // of some settings, as an earlier release would have recorded them
};

}  // namespace ds
