// From probed rows to a part of an index.
#pragma once

#include <span>

#include "data/corpus/notice.h"
#include "data/corpus/row_probe.h"
#include "data/shards/source.h"

namespace ds::data {

struct AudioNotices {
  Notice resampled, mixed_down, wrong_duration, shortened, cut_out, cut;

  void add(const AudioNotices& later);
  void report(int sample_rate, const Warn& warn) const;
  static auto fields(auto& n) {
    return std::tie(n.resampled, n.mixed_down, n.wrong_duration, n.shortened, n.cut_out, n.cut);
  }
};

struct RowProblem {
  int64_t index = 0;
  std::string reason;

  static auto fields(auto& self) { return std::tie(self.index, self.reason); }
};

struct PartFacts {
  int64_t rows = 0;
  std::vector<RowProblem> problems;
  AudioNotices notices;

  static auto fields(auto& self) { return std::tie(self.rows, self.problems, self.notices); }
};

struct MadePart {
  std::string rows;  // see RowEncoder. Those of a shard leave out its path, so that it may be named another way later
  PartFacts facts;
  std::vector<std::string> files;  // that the rows name, whether they are there or not
  bool is_lasting = true;          // whether the same files would surely give the same again
};

MadePart make_part(std::span<const ProbedRow> rows, const Source& source, const CorpusOptions& options);

}  // namespace ds::data
