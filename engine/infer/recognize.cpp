#include "engine/infer/recognize.h"

#include <algorithm>

#include "data/text/unicode.h"
#include "engine/runner/gather.h"
#include "engine/runner/message.h"

namespace ds {

std::string spell(const data::Labels& labels, std::span<const int32_t> symbols) {
  return data::normalize_text(labels.decode(symbols));
}

CountWords word_counter(const data::Labels& labels) {
  return [&labels](std::span<const int32_t> symbols) {
    const std::string text = spell(labels, symbols);
    return text.empty() ? 0 : 1 + static_cast<int32_t>(std::count(text.begin(), text.end(), ' '));
  };
}

std::vector<Recognition> recognize(Stream& stream, const Model& model, const data::Batch& batch,
                                   const DecodeOptions& options, const Targets* targets) {
  Context ctx = model.context(stream, Mode::inference);
  const data::Labels& labels = model.labels();
  const RecognitionNetwork& network = as_recognizer(model.network());
  const NetworkOutput output = model.forward(ctx, batch, targets);
  const HostOutput host = download_output(stream, network, output, targets);
  SearchInput input = search_input(ctx, output);
  const std::vector<NBest> found = network.search(options)->run(ctx, input, {.count_words = word_counter(labels)});

  std::vector<Recognition> results(found.size());
  for (int32_t i = 0; i < std::ssize(found); ++i) {
    Recognition& result = results[i];
    for (const Hypothesis& hypothesis : found[i].hypotheses) {
      result.texts.push_back(spell(labels, result.symbols.emplace_back(hypothesis.symbols())));
      result.scores.push_back(hypothesis.score);
    }
    result.language = found[i].language;
    result.facts = {.frames = found[i].frames,
                    .blank_frames = found[i].blank_frames,
                    .finite = found[i].finite,
                    .capped = found[i].hypotheses.front().capped,
                    .loss = host.losses[i]};
    if (!host.hits.empty()) {
      result.facts.teacher_forced_hits = static_cast<int32_t>(host.hits[i]);
      result.facts.teacher_forced_steps = output.forced_steps->length(i);
    }
  }
  return results;
}

std::vector<Recognition> recognize(Communicator& ranks, const Model& model, const SharedBatch& batch,
                                   const DecodeOptions& options, const Targets* targets) {
  Message mine;
  for (const Recognition& result : recognize(ranks.stream(), model, batch.mine, options, targets))
    mine.put(result.texts).put(result.scores).put(result.symbols).put(result.facts);
  std::vector<Message> of_rank = mine.exchange(ranks);
  std::vector<Recognition> results;
  results.reserve(batch.owners.size());
  for (const int owner : batch.owners) {
    Message& m = of_rank[owner];
    results.push_back({m.take<std::vector<std::string>>(), m.take<std::vector<double>>(),
                       m.take<std::vector<std::vector<int32_t>>>(), m.take<Recognition::Facts>()});
  }
  return results;
}

}  // namespace ds
