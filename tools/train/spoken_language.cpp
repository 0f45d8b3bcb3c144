#include "tools/train/spoken_language.h"

#include "engine/infer/language_vote.h"
#include "engine/infer/recognize.h"
#include "models/open/open_model.h"

namespace ds::cli {

std::string spoken_language(const std::string& location, const data::Corpus& corpus, int threads) {
  constexpr int64_t kClips = 7;
  const std::unique_ptr<Stream> stream = kernels::open_stream(Device::cpu(), {.threads = threads});
  const std::unique_ptr<Model> model = open_model(location, *stream, {.precision = Precision::int8});
  const DecodeOptions one_step{.greedy_steps = 1, .prompting = {.language = "auto"}};
  LanguageVote vote;
  std::vector<std::pair<int64_t, SpokenLanguage>> heard;
  const int64_t count = std::min(kClips, corpus.size());
  for (int64_t i = 0; i < count; ++i) {
    const int64_t index = (2 * i + 1) * corpus.size() / (2 * count);
    const data::Batch batch = data::load_batch({.corpus = corpus, .features = model->features()}, {&index, 1});
    if (batch.indices.empty()) continue;
    vote.add(heard.emplace_back(index, recognize(*stream, *model, batch, one_step).front().language).second,
             batch.audio_seconds);
  }
  for (const auto& [index, language] : heard) {
    if (language.code.empty() || language.code == vote.winner() || vote.overrules(language)) continue;
    fail<UsageError>(
        "most clips sound like {}, but {} like {}. Give the --language of all, --train-languages for each manifest, or "
        "a language column",
        vote.winner(), corpus[index].where(), language.code);
  }
  return vote.winner();
}

}  // namespace ds::cli
