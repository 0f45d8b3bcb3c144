#include "engine/infer/recognize.h"

#include <algorithm>
#include <cmath>

#include "data/text/unicode.h"
#include "engine/decode/greedy.h"
#include "engine/runner/gather.h"
#include "engine/runner/message.h"
#include "kernels/base/cpu/cpu_stream.h"

namespace ds {

std::string spell(const data::Labels& labels, std::span<const int32_t> symbols) {
  return data::normalize_text(labels.decode(symbols));
}

std::vector<std::vector<Hypothesis>> search_output(Context& ctx, const Model& model, const NetworkOutput& output,
                                                   std::span<const float> frames, const DecodeOptions& options) {
  const Network& network = model.network();
  const data::Labels& labels = model.labels();
  std::function<std::unique_ptr<StepDecoder>()> start_decoder;
  if (network.has_decoder()) start_decoder = [&] { return network.start_decoding(ctx, output.encoded); };
  const auto count_words = [&labels](std::span<const int32_t> symbols) {
    const std::string text = spell(labels, symbols);
    return text.empty() ? 0 : 1 + static_cast<int32_t>(std::count(text.begin(), text.end(), ' '));
  };
  decltype(DecodeInput::parallel_for) parallel_for;
  if (auto* cpu = dynamic_cast<kernels::CpuStream*>(&ctx.stream()))
    parallel_for = [cpu](int64_t count, const auto& task) { cpu->parallel_for(count, task); };
  return decode(options, {.layout = *output.frames.layout(),
                          .classes = labels.size(),
                          .blank = labels.blank(),
                          .start = labels.start(),
                          .end = labels.end(),
                          .ctc_log_probs = network.has_ctc() ? frames : std::span<const float>(),
                          .has_ctc = network.has_ctc(),
                          .start_decoder = start_decoder,
                          .count_words = count_words,
                          .repeats_start = network.repeats_start(),
                          .parallel_for = parallel_for});
}

std::vector<Recognition> recognize(Stream& stream, const Model& model, const data::Batch& batch,
                                   const DecodeOptions& options, const Targets* targets) {
  Context ctx = model.context(stream, Mode::inference);
  const Network& network = model.network();
  const data::Labels& labels = model.labels();
  const NetworkOutput output = model.forward(ctx, batch, targets);
  const HostOutput host = download_output(stream, network, output, targets);
  const auto hypotheses = search_output(ctx, model, output, host.frames, options);

  const Layout& layout = *output.frames.layout();
  const int64_t width = output.frames.cols();
  std::vector<Recognition> results(layout.count());
  for (int32_t i = 0; i < layout.count(); ++i) {
    for (const Hypothesis& hypothesis : hypotheses[i]) {
      results[i].texts.push_back(spell(labels, hypothesis.symbols));
      results[i].scores.push_back(hypothesis.score);
      results[i].symbols.push_back(hypothesis.symbols);
    }
    const auto frames = std::span(host.frames).subspan(layout.offset(i) * width, layout.length(i) * width);
    Recognition::Facts& facts = results[i].facts;
    facts.finite = std::none_of(frames.begin(), frames.end(), [](float x) { return std::isnan(x); });
    facts.capped = hypotheses[i].front().capped;
    facts.loss = host.losses[i];
    if (network.has_ctc()) {
      facts.frames = layout.length(i);
      facts.blank_frames = decode_greedy(frames, labels.size(), labels.blank()).blank_frames;
    }
    if (!host.hits.empty()) {
      facts.teacher_forced_hits = static_cast<int32_t>(host.hits[i]);
      facts.teacher_forced_steps = network.teacher_forced_steps(targets->layout->length(i));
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
