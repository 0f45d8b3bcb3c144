#include "tools/bench/front_end.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "common/resident_memory.h"
#include "common/stopwatch.h"
#include "data/batching/front_end.h"
#include "tools/bench/workload.h"
#include "tools/cli/console.h"

namespace ds::cli {

std::string time_front_end(const std::string& manifest, const data::FeatureOptions& options, int warmup, int steps) {
  const data::FeatureExtractor features(options);
  const data::Corpus corpus = data::read_corpus_for(features, {manifest}, /*threads=*/1, warn);
  if (!corpus.skipped().empty()) fail("every row must be usable, but {}", corpus.skipped().front().message());
  int64_t values = 0;
  std::vector<double> seconds;
  for (int pass = 0; pass < warmup + steps; ++pass) {
    const Stopwatch clock;
    values = 0;
    for (const data::Utterance& utterance : corpus)
      values += std::ssize(features(data::read_samples(utterance, corpus.sample_rate())));
    if (pass >= warmup) seconds.push_back(clock.seconds());
  }
  const double best = *std::min_element(seconds.begin(), seconds.end());
  return nlohmann::ordered_json{{"mode", "features"},
                                {"values", values},
                                {"audio_s", corpus.seconds()},
                                {"step_s", seconds},
                                {"step_s_min", best},
                                {"audio_s_per_s", corpus.seconds() / best},
                                {"peak_rss_mib", resident_memory().peak >> 20}}
      .dump();
}

}  // namespace ds::cli
