#include "tools/bench/front_end.h"

#include "common/stopwatch.h"
#include "data/batching/front_end.h"
#include "tools/cli/console.h"

namespace ds::cli {

FrontEndTimes time_front_end(const std::string& manifest, const data::FeatureOptions& options, int passes) {
  const data::FeatureExtractor features(options);
  const data::Corpus corpus = data::read_corpus_for(features, {manifest}, /*threads=*/1, warn);
  if (!corpus.skipped().empty()) fail("every row must be usable, but {}", corpus.skipped().front().message());
  FrontEndTimes times{.audio_seconds = corpus.seconds()};
  for (int pass = 0; pass < passes; ++pass) {
    const Stopwatch clock;
    times.values = 0;
    for (const data::Utterance& utterance : corpus)
      times.values += std::ssize(features(data::read_samples(utterance, corpus.sample_rate())));
    times.seconds.push_back(clock.seconds());
  }
  return times;
}

}  // namespace ds::cli
