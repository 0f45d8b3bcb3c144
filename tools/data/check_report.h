#pragma once

#include <string>
#include <vector>

#include "data/batching/survey.h"

namespace ds::cli {

struct CheckedManifest {
  std::string name;
  data::Survey survey;
  bool has_text = true;
};

struct CheckReport {
  // The rows of a manifest whose audio is also in an earlier one.
  struct Overlap {
    size_t manifest = 0, earlier = 0;
    std::vector<data::SharedAudio> rows;
  };

  std::vector<CheckedManifest> manifests;
  std::vector<Overlap> overlaps;

  std::string text() const;
  std::string json() const;
};

}  // namespace ds::cli
