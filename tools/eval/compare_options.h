#pragma once

#include <string>

#include "common/options.h"
#include "data/transcripts/transcript_file.h"

namespace ds::cli {

struct CompareOptions {
  std::string name;  // as it was given
  data::TranscriptFormat format = data::TranscriptFormat::automatic;
  std::string column;
  // Known after locate().
  std::string path;
  bool is_model = false;

  bool wanted() const { return !name.empty(); }
  void describe(OptionList& list);
  // Downloads it if it is on the hub, and sees whether it is a model.
  void locate();
  // The same, with its name before each warning.
  Warn naming_it(const Warn& warn) const;
  // Throws UsageError if a comparison is wanted: it cannot be made `when`.
  void refuse(std::string_view when) const;
};

}  // namespace ds::cli
