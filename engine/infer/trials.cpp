#include "engine/infer/trials.h"

#include <map>

#include "engine/infer/recognize.h"
#include "engine/runner/message.h"
#include "engine/runner/out_of_memory.h"
#include "engine/runner/shared_loader.h"

namespace ds {
namespace {

// Returns whether the network's output was free of NaN.
bool try_on_batch(Stream& stream, const Model& model, const data::Corpus& corpus, const data::Batch& batch,
                  std::span<const DecodeOptions> decodings, const data::TextRules& rules,
                  std::vector<ErrorCounts>& errors) {
  Context ctx = model.context(stream, Mode::inference);
  SearchInput input = search_input(ctx, model.forward(ctx, batch, nullptr));
  const SearchRequest request{.count_words = word_counter(model.labels())};
  bool finite = true;
  // Neighbouring weights mostly give the same text.
  std::vector<std::map<std::vector<int32_t>, ErrorCounts>> known(batch.indices.size());
  for (size_t trial = 0; trial < decodings.size(); ++trial) {
    const std::vector<NBest> found = as_recognizer(model.network()).search(decodings[trial])->run(ctx, input, request);
    for (size_t i = 0; i < found.size(); ++i) {
      finite = finite && found[i].finite;
      const auto [entry, is_new] = known[i].try_emplace(found[i].hypotheses.front().symbols());
      if (is_new) {
        entry->second =
            count_errors(rules.apply(corpus[batch.indices[i]].text), rules.apply(spell(model.labels(), entry->first)));
      }
      errors[trial] += entry->second;
    }
  }
  return finite;
}

}  // namespace

Trials try_decodings(Communicator& ranks, const Model& model, const data::Corpus& corpus,
                     const EvaluationOptions& options, std::span<const DecodeOptions> decodings,
                     const std::function<void(const data::Batch&)>& on_batch) {
  const data::TextRules rules = options.text ? *options.text : scoring_rules(model);
  Trials trials{.errors = std::vector<ErrorCounts>(decodings.size())};
  const data::Planner planner = planner_of(corpus, model, options);
  SharedLoader loader(ranks, planner, data::BatchSource{.corpus = corpus, .features = model.features()},
                      options.loader);
  while (const std::optional<SharedBatch> batch = loader.next()) {
    std::vector<ErrorCounts> mine(decodings.size());
    bool finite = true;
    naming_clips_if_out_of_memory(corpus, batch->mine.indices, [&] {
      finite = try_on_batch(ranks.stream(), model, corpus, batch->mine, decodings, rules, mine);
    });
    for (const std::vector<ErrorCounts>& of_rank : from_each_rank(ranks, mine)) {
      for (size_t trial = 0; trial < decodings.size(); ++trial) trials.errors[trial] += of_rank[trial];
    }
    for (const int is_finite : from_each_rank<int>(ranks, finite ? 1 : 0))
      trials.finite = trials.finite && is_finite != 0;
    trials.utterances += std::ssize(batch->whole.indices);
    on_batch(batch->whole);
  }
  return trials;
}

}  // namespace ds
