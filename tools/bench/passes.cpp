#include "tools/bench/passes.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "common/resident_memory.h"
#include "common/stopwatch.h"
#include "data/batching/front_end.h"
#include "engine/infer/decode_options.h"
#include "engine/infer/transcribe.h"
#include "tools/cli/console.h"

namespace ds::cli {
namespace {

using Report = nlohmann::ordered_json;

// `pass` gives the report's first fields.
std::string time_passes(const Passes& passes, const data::FeatureExtractor& features,
                        const std::function<Report(const data::Corpus&)>& pass) {
  if (passes.manifest.empty()) fail<UsageError>("this --mode needs --manifest");
  const data::Corpus corpus = data::read_corpus_for(features, {passes.manifest}, /*threads=*/1, warn);
  if (!corpus.skipped().empty()) fail("every row must be usable, but {}", corpus.skipped().front().message());
  Report report;
  std::vector<double> seconds;
  for (int i = 0; i < passes.warmup + passes.steps; ++i) {
    const Stopwatch clock;
    report = pass(corpus);
    if (i >= passes.warmup) seconds.push_back(clock.seconds());
  }
  const double best = std::ranges::min(seconds);
  report.update({{"audio_s", corpus.seconds()},
                 {"step_s", seconds},
                 {"step_s_min", best},
                 {"audio_s_per_s", corpus.seconds() / best},
                 {"peak_rss_mib", resident_memory().peak >> 20}});
  return report.dump();
}

}  // namespace

std::string time_front_end(const Passes& passes, const data::FeatureOptions& options) {
  const data::FeatureExtractor features(options);
  return time_passes(passes, features, [&](const data::Corpus& corpus) {
    int64_t values = 0;
    for (const data::Utterance& utterance : corpus)
      values += std::ssize(features(data::read_samples(utterance, corpus.sample_rate())));
    return Report{{"mode", "features"}, {"values", values}};
  });
}

std::string time_transcription(const Passes& passes, Stream& stream, const Model& model, int threads) {
  const DecodeOptions decoding = decode_options(model);
  const Transcriber transcriber{stream, model, decoding, cut_rules(model, {}), threads};
  return time_passes(passes, model.features(), [&](const data::Corpus& corpus) {
    std::vector<std::string> texts;
    for (const data::Utterance& utterance : corpus) {
      const std::vector<float> samples = data::read_samples(utterance, corpus.sample_rate());
      const auto source = data::AudioSource::of_samples(passes.manifest, samples, corpus.sample_rate());
      const Transcript transcript = transcriber.transcribe({&source, 1}).front();
      if (transcript.failure) std::rethrow_exception(transcript.failure);
      texts.push_back(transcript.text());
    }
    return Report{{"mode", "transcribe"},
                  {"hardware", stream.hardware()},
                  {"precision", name_of(model.precision())},
                  {"texts", texts}};
  });
}

}  // namespace ds::cli
