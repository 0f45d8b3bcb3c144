#include "data/batching/front_end.h"

#include <algorithm>

#include "common/parallel_for.h"
#include "data/features/cmvn_accumulator.h"
#include "data/kaldi/archive.h"

namespace ds::data {

CorpusOptions corpus_options(const FeatureOptions& features, int threads, const Pipes* pipes) {
  return {.sample_rate = features.sample_rate,
          .threads = threads,
          .prefers_features = !features.takes_audio(),
          .frame_seconds = static_cast<double>(std::max(features.stride_samples(), 1)) / features.sample_rate,
          .pipes = pipes};
}

std::string why_unreadable(const Utterance& utterance, const FeatureExtractor& features) {
  const bool takes_audio = features.options().takes_audio();
  if (!utterance.is_ready()) {
    if (takes_audio) return "";
    return fmt::format(
        "{} is audio, but the model takes only ready features of width {}, from a data.json or a feats.scp",
        utterance.audio, features.raw_width());
  }
  const int width = takes_audio ? features.width() : features.raw_width();
  if (utterance.width == width) return "";
  return fmt::format("the features in {} have width {}, but the model takes {}", utterance.features, utterance.width,
                     width);
}

void skip_unreadable(Corpus& corpus, const FeatureExtractor& features) {
  if (corpus.empty()) return;
  const auto why = [&](const Utterance& utterance) { return why_unreadable(utterance, features); };
  if (std::none_of(corpus.begin(), corpus.end(), [&](const Utterance& utterance) { return why(utterance).empty(); }))
    fail("no row suits the model. The first is {}", Skipped{corpus[0], why(corpus[0])}.message());
  corpus.skip_if(why);
}

Corpus read_corpus_for(const FeatureExtractor& features, const std::vector<std::string>& manifests, int threads,
                       const Warn& warn, const Pipes* pipes) {
  Corpus corpus = Corpus::read(manifests, corpus_options(features.options(), threads, pipes), warn);
  skip_unreadable(corpus, features);
  return corpus;
}

int frames_of(const Utterance& utterance, const FeatureExtractor& features) {
  if (!why_unreadable(utterance, features).empty()) return 0;
  return is_finished(utterance, features) ? utterance.frames : features.frames(length_of(utterance));
}

std::vector<float> read_ready_features(const Utterance& utterance) {
  Matrix<float> matrix = read_matrix<float>(MatrixPlace::parse(utterance.features));
  if (matrix.size != MatrixSize{utterance.frames, utterance.width}) {
    fail("{} has changed since the manifest was read: it had {} by {} values and has {} by {}", utterance.features,
         utterance.frames, utterance.width, matrix.size.rows, matrix.size.columns);
  }
  return std::move(matrix.values);
}

Cmvn measure_cmvn(Corpus& corpus, const FeatureExtractor& features, int threads) {
  CmvnAccumulator totals(features.raw_width());
  std::vector<std::string> problems(corpus.size());
  parallel_for(corpus.size(), threads, [&](int64_t index) {
    const Utterance& utterance = corpus[index];
    if (is_finished(utterance, features)) return;
    try {
      totals.add(utterance.is_ready() ? read_ready_features(utterance)
                                      : features.raw(read_samples(utterance, corpus.sample_rate())));
    } catch (const Error& error) {
      problems[index] = error.what();
    }
  });
  if (!corpus.empty() && std::count(problems.begin(), problems.end(), "") == 0)
    fail("no row can be read. The first is {}", Skipped{corpus[0], problems[0]}.message());
  auto problem = problems.begin();
  corpus.skip_if([&](const Utterance& /*utterance*/) { return std::move(*problem++); });
  return totals.result();
}

Cmvn read_cmvn(const std::string& path, int width) {
  const Matrix<double> matrix = read_matrix<double>(MatrixPlace::parse(path));
  if (matrix.size != MatrixSize{2, width + 1}) {
    fail("{} holds {} by {} values, but the statistics of features of width {} are 2 by {}", path, matrix.size.rows,
         matrix.size.columns, width, width + 1);
  }
  try {
    return Cmvn::from_kaldi(matrix.values);
  } catch (const Error& error) {
    fail("{}: {}", path, error.what());
  }
}

}  // namespace ds::data
