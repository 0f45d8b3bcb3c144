// NIST's sclite, as an independent scorer.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tests/support/files.h"

namespace ds::test {

struct ScliteCounts {
  int64_t correct = 0;
  int64_t substitutions = 0;
  int64_t deletions = 0;
  int64_t insertions = 0;

  int64_t errors() const { return substitutions + deletions + insertions; }
  int64_t reference_length() const { return correct + substitutions + deletions; }
};

bool has_sclite();

// Word counts for each pair, in order. sclite weighs a substitution as 4 and a gap as 3, so it may count more errors
// than the minimum edit distance, and never fewer.
std::vector<ScliteCounts> run_sclite(const std::vector<std::string>& references,
                                     const std::vector<std::string>& hypotheses);

// Leaves the test if sclite is absent: as a skip for users, as a failure in CI.
#define DS_REQUIRE_SCLITE()                                                         \
  if (!::ds::test::has_sclite()) {                                                  \
    if (::ds::test::reference_is_required()) FAIL() << "CI needs the sctk package"; \
    GTEST_SKIP() << "no sclite; install the sctk package";                          \
  }

}  // namespace ds::test
