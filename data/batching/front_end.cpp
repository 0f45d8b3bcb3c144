#include "data/batching/front_end.h"

#include <algorithm>
#include <mutex>

#include "common/parallel_for.h"
#include "data/features/cmvn_accumulator.h"
#include "data/kaldi/archive.h"

namespace ds::data {
namespace {

struct Measured {
  std::string cmvn;
  std::map<int64_t, std::string> problems;

  static auto fields(auto& self) { return std::tie(self.cmvn, self.problems); }
};

}  // namespace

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
  const Skipped first{corpus[0], why(corpus[0])};
  corpus.skip_if({"matching rows to the features", key_of(features)}, why);
  if (corpus.empty()) fail("no row suits the model. The first is {}", first.message());
}

Corpus read_corpus_for(const FeatureExtractor& features, const std::vector<std::string>& manifests, int threads,
                       const Warn& warn, const Pipes* pipes, OnProgress progress) {
  CorpusOptions options = corpus_options(features.options(), threads, pipes);
  options.progress = std::move(progress);
  Corpus corpus = Corpus::read(manifests, options, warn);
  skip_unreadable(corpus, features);
  return corpus;
}

RandomKey key_of(const FeatureExtractor& features) {
  return RandomKey(features.raw_width()) / packed(settings_of(features.options()));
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
  constexpr int64_t kEnoughRows = 100'000, kRowsInRun = 100;
  const int64_t stride = corpus.summary().in_shards > 0 ? std::max<int64_t>(corpus.size() / kEnoughRows, 1) : 1;
  const auto problem_of = [&](int64_t index, CmvnAccumulator& totals) -> std::string {
    const Utterance utterance = corpus[index];
    try {
      if (is_finished(utterance, features)) return "";
      totals.add(utterance.is_ready() ? read_ready_features(utterance)
                                      : features.raw(read_samples(utterance, corpus.sample_rate())));
      return "";
    } catch (const Error& error) {
      return error.what();
    }
  };
  const auto measure = [&] {
    CmvnAccumulator totals(features.raw_width());
    Measured measured;
    std::mutex mutex;
    parallel_for(corpus.size(), threads, [&](int64_t index) {
      const std::string problem = index / kRowsInRun % stride == 0 ? problem_of(index, totals) : "";
      if (problem.empty()) return;
      const std::lock_guard lock(mutex);
      measured.problems[index] = problem;
    });
    if (!corpus.empty() && std::ssize(measured.problems) == corpus.size())
      fail("no row can be read. The first is {}", Skipped{corpus[0], measured.problems[0]}.message());
    measured.cmvn = totals.result().text();
    return measured;
  };
  const auto still_fail = [&](const Measured& measured) {
    CmvnAccumulator unused(features.raw_width());
    return std::ranges::none_of(measured.problems,
                                [&](const auto& row) { return problem_of(row.first, unused).empty(); });
  };
  const Measured measured = corpus.remembered({"measuring features", key_of(features)}, measure, still_fail);
  corpus.skip(measured.problems);
  return Cmvn::from_text(measured.cmvn);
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
