#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "common/options.h"

namespace ds {

// Stands for something that is too large to record.
struct Fingerprint {
  std::string hash;   // in hex
  int64_t count = 0;  // of its items, where they are counted

  static Fingerprint of(uint64_t hash, int64_t count = 0);
  bool operator==(const Fingerprint&) const = default;
};

// By what they stand for. That may be several things, as validation sets are, or none.
using Fingerprints = std::map<std::string, std::vector<Fingerprint>>;

// All that decides a run's result. Two commands with the same identity are the same run.
struct RunIdentity {
  Settings settings;   // the options in force, and what the data settled in their place
  Settings scoring;    // the text options under which a recogniser is validated
  Fingerprints model;  // of what the model starts with: weights, tokenizer and statistics
  Fingerprints data;   // of the rows, their audio and the noise

  // For people to read, and for ranks to compare.
  Settings as_text() const;
};

struct IdentityChanges {
  std::vector<std::string> texts;  // "lr was 0.02 and is now 0.5"
  bool only_of_data = false;
};

// What `before` lacks was not known when it was recorded, and does not count.
IdentityChanges changes_between(const RunIdentity& before, const RunIdentity& now);

}  // namespace ds
