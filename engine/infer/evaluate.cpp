#include "engine/infer/evaluate.h"

#include <algorithm>
#include <cmath>

#include "data/text/written_form.h"
#include "engine/infer/recognize.h"
#include "engine/runner/out_of_memory.h"
#include "engine/runner/shared_loader.h"

namespace ds {
namespace {

ScoredUtterance scored(const data::Utterance& utterance, const Recognition& result, bool spelt,
                       const data::TextRules& rules) {
  ScoredUtterance scored{.id = std::string(utterance.id),
                         .reference = rules.apply(utterance.text),
                         .hypothesis = rules.apply(result.text()),
                         .capped = result.facts.capped,
                         .set = utterance.set,
                         .speaker = std::string(utterance.speaker)};
  if (spelt && std::isfinite(result.facts.loss)) scored.loss = result.facts.loss;
  return scored;
}

std::vector<Alternative> alternatives_of(const Recognition& result, const data::Labels& labels) {
  std::vector<Alternative> list(result.texts.size());
  for (size_t n = 0; n < list.size(); ++n) {
    list[n] = {.text = result.texts[n], .score = result.scores[n]};
    for (const int32_t id : result.symbols[n]) list[n].tokens.push_back(labels.symbols()[id]);
  }
  return list;
}

// This rank's share of the whole batch's targets.
Targets own_targets(const SharedBatch& batch, int rank) {
  const Targets whole = targets_of(batch.whole);
  std::vector<int32_t> lengths, labels;
  for (int32_t i = 0; i < whole.layout->count(); ++i) {
    if (batch.owners[i] != rank) continue;
    const std::span<const int32_t> own = whole.of(i);
    lengths.push_back(whole.layout->length(i));
    labels.insert(labels.end(), own.begin(), own.end());
  }
  return {make_layout(std::move(lengths)), std::move(labels)};
}

}  // namespace

std::vector<bool> spell_references(const data::Corpus& corpus, const data::Labels& labels,
                                   const data::TextRules& written, data::Batch& batch) {
  std::vector<bool> spelt;
  for (const int64_t index : batch.indices) {
    data::Utterance utterance = corpus[index];
    std::string text = labels.normalize(utterance.text);
    if (!labels.unknown_characters(text).empty()) text = written.apply(text);
    utterance.text = text;
    std::optional<std::vector<int>> target;
    try {
      target = data::target_of(utterance, labels);
    } catch (const Error& error) {
      // Characters that are not labels are reported for the whole corpus.
      if (utterance.token_ids && labels.spec().units == data::Units::dictionary)
        batch.warnings.push_back(fmt::format("{} has no loss: {}", utterance.where(), error.what()));
    }
    batch.add_target(target.value_or(std::vector<int>()));
    spelt.push_back(target.has_value());
  }
  return spelt;
}

data::Planner planner_of(const data::Corpus& corpus, const Model& model, const EvaluationOptions& options) {
  if (options.planner != nullptr) return *options.planner;
  return {corpus, data::measure_of(corpus, model.features(), model.labels(), options.batches), options.batches};
}

void Evaluation::add(ScoredUtterance utterance) {
  utterance.errors = count_errors(utterance.reference, utterance.hypothesis);
  errors += utterance.errors;
  utterances.push_back(std::move(utterance));
}

Scores Evaluation::scores() const {
  const auto percent = [](const char* name, int64_t part, int64_t whole) {
    return Figure{name, 100 * static_cast<double>(part), static_cast<double>(whole)};
  };
  const auto rate = [&](const char* name, const EditCounts& counts) {
    return percent(name, counts.errors(), std::max<int64_t>(counts.reference_length, 1));
  };
  Scores scores{.errors = {rate("wer", errors.words), rate("cer", errors.characters)},
                .utterances = std::ssize(utterances),
                .finite = nonfinite == 0};
  for (const ScoredUtterance& utterance : utterances) {
    scores.loss.total += utterance.loss.value_or(0);
    scores.loss.count += utterance.loss ? 1 : 0;
    scores.capped += utterance.capped ? 1 : 0;
  }
  if (frames > 0) scores.others.push_back(percent("blank_percent", blank_frames, frames));
  if (teacher_forced_steps > 0)
    scores.others.push_back(percent(kTeacherForcedAccuracy, teacher_forced_hits, teacher_forced_steps));
  return scores;
}

Evaluation evaluate(Communicator& ranks, const Model& model, const data::Corpus& corpus,
                    const EvaluationOptions& options, const std::function<void(const data::Batch&)>& on_batch) {
  const data::TextRules rules = options.text ? *options.text : scoring_rules(model);
  const data::TextRules written = data::written_form(model.labels());
  Evaluation evaluation;
  std::vector<std::optional<ScoredUtterance>> in_order(corpus.size());
  const data::Planner planner = planner_of(corpus, model, options);
  SharedLoader loader(ranks, planner, data::BatchSource{.corpus = corpus, .features = model.features()},
                      options.loader);
  while (std::optional<SharedBatch> batch = loader.next()) {
    // A reference that cannot be spelt is scored all the same, but has no loss.
    const std::vector<bool> spelt = spell_references(corpus, model.labels(), written, batch->whole);
    const Targets targets = own_targets(*batch, ranks.rank());
    std::vector<Recognition> results;
    naming_clips_if_out_of_memory(corpus, batch->mine.indices,
                                  [&] { results = recognize(ranks, model, *batch, options.decoding, &targets); });
    for (size_t i = 0; i < results.size(); ++i) {
      const Recognition::Facts& facts = results[i].facts;
      const int64_t index = batch->whole.indices[i];
      ScoredUtterance& utterance = in_order[index].emplace(scored(corpus[index], results[i], spelt[i], rules));
      if (options.lists_nbest) utterance.nbest = alternatives_of(results[i], model.labels());
      evaluation.nonfinite += facts.finite ? 0 : 1;
      evaluation.frames += facts.frames;
      evaluation.blank_frames += facts.blank_frames;
      evaluation.teacher_forced_hits += spelt[i] ? facts.teacher_forced_hits : 0;
      evaluation.teacher_forced_steps += spelt[i] ? facts.teacher_forced_steps : 0;
    }
    on_batch(batch->whole);
  }
  for (std::optional<ScoredUtterance>& utterance : in_order) {
    if (utterance) evaluation.add(std::move(*utterance));
  }
  return evaluation;
}

}  // namespace ds
