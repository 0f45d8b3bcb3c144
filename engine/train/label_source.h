#pragma once

#include <optional>
#include <string>

#include "common/options.h"
#include "engine/infer/model.h"

namespace ds {

// The options that say where a recogniser's labels come from.
class LabelSource {
 public:
  void describe(OptionList& list);
  // Those of the file that was named, or else of `origin`, which may be null. With neither, it is up to the text.
  std::optional<data::Labels> read(LabelScheme scheme, const Model* origin) const;

  bool names_file() const { return !labels_path_.empty() || !dictionary_.empty() || !tokenizer_.empty(); }
  bool names_dictionary() const { return !dictionary_.empty(); }
  bool extends() const { return extends_; }
  bool allows_unknown() const { return allows_unknown_; }

 private:
  std::string labels_path_, dictionary_, tokenizer_;
  bool extends_ = false, allows_unknown_ = false;
};

// For Task::identity().
Settings identity_of(const data::Labels& labels);

}  // namespace ds
