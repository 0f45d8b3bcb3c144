#include "models/whisper/network.h"

#include <array>

#include "engine/nn/teacher_forcing.h"
#include "engine/ops/cross_entropy.h"
#include "models/whisper/search.h"

namespace ds {

using namespace whisper;

WhisperNetwork::WhisperNetwork(const Scope& scope, const Whisper& options, const NetworkEnds& ends)
    : parts_{options, *ends.labels, SpecialTokens(*ends.labels, options.is_multilingual),
             Encoder(scope / "encoder", options, ends.feature_width),
             whisper::Decoder(scope.stepwise() / "decoder", options, ends)} {
  const SpecialTokens& tokens = parts_.tokens;
  if (options.task == Whisper::Task::translate && !tokens.has_languages())
    fail<UsageError>("--task translate needs a multilingual Whisper");
  const int32_t language = tokens.language_token(options.language), english = tokens.start + 1;
  prefix_ = tokens.prefix(language == kNoToken ? english : language, options.task, /*timestamps=*/false);
}

std::string WhisperNetwork::why_unfit(int32_t input_frames, std::span<const int32_t> target) const {
  if (input_frames == 0) return "the clip is shorter than one frame";
  if (input_frames > window_frames() + kTrailingFrames)
    return fmt::format(
        "the clip lasts {:g} s, and Whisper hears {:g} s at once; split it into rows with a start and an end",
        (input_frames - kTrailingFrames) / 100.0, window_frames() / 100.0);
  const int64_t room = parts_.decoder.most_tokens() - std::ssize(prefix_);
  if (std::ssize(text_of(target)) > room)
    return fmt::format("the text has {} tokens, and Whisper's {} leave room for {}; split the clip and its text",
                       text_of(target).size(), parts_.decoder.most_tokens(), room);
  return "";
}

std::vector<int32_t> WhisperNetwork::prefix_of(std::span<const int32_t> target) const {
  const SpecialTokens& tokens = parts_.tokens;
  if (target.empty() || !tokens.is_language(target[0])) return prefix_;
  return tokens.prefix(target[0], parts_.options.task, /*timestamps=*/false);
}

std::span<const int32_t> WhisperNetwork::text_of(std::span<const int32_t> target) const {
  return !target.empty() && parts_.tokens.is_language(target[0]) ? target.subspan(1) : target;
}

// A text that starts with a rare character has its space as a token of its own, which no search may start with.
std::span<const int32_t> WhisperNetwork::as_it_is_written(std::span<const int32_t> target) const {
  const std::span<const int32_t> text = text_of(target);
  const std::vector<int>& banned = parts_.options.begin_suppress_tokens;
  return !text.empty() && std::ranges::count(banned, text[0]) > 0 ? text.subspan(1) : text;
}

// The mean over all that follows the start: the rest of the prefix, the text and the end.
std::vector<LossTerm> WhisperNetwork::loss_terms(const Targets& global_batch) const {
  size_t tokens = 0;
  for (int32_t u = 0; u < global_batch.layout->count(); ++u)
    tokens += prefix_.size() + as_it_is_written(global_batch.of(u)).size();
  return {{"attention", 1 / static_cast<double>(std::max<size_t>(tokens, 1))}};
}

NetworkOutput WhisperNetwork::forward(Context& ctx, const Var& features, const Targets* targets) const {
  const Layout& utterances = *features.layout();
  std::vector<Stretch> windows;
  windows.reserve(utterances.count());
  for (int32_t u = 0; u < utterances.count(); ++u) windows.push_back({u, 0, utterances.length(u)});
  NetworkOutput output{.encoded = parts_.encoder(ctx, features, windows), .features = features};
  if (targets == nullptr) return output;

  std::vector<int32_t> inputs, gold, lengths, fitting;
  for (int32_t u = 0; u < utterances.count(); ++u) {
    fitting.push_back(why_unfit(utterances.length(u), targets->of(u)).empty() ? 1 : 0);
    std::vector<int32_t> own = prefix_of(targets->of(u));
    if (fitting.back() != 0) std::ranges::copy(as_it_is_written(targets->of(u)), std::back_inserter(own));
    lengths.push_back(static_cast<int32_t>(own.size()));
    inputs.insert(inputs.end(), own.begin(), own.end());
    gold.insert(gold.end(), own.begin() + 1, own.end());
    gold.push_back(parts_.tokens.end);
  }
  const Var logits = parts_.decoder(ctx, {make_layout(std::move(lengths)), std::move(inputs)}, output.encoded);
  output.losses.push_back(infinite_without_frames(ctx, cross_entropy(ctx, logits, gold), Layout(std::move(fitting))));
  if (ctx.training()) return output;
  output.hits = count_hits(ctx, logits, gold);
  output.forced_steps = logits.layout();
  return output;
}

void WhisperNetwork::warm_up(Context& ctx, const NetworkOutput& output) const {
  const Var silence(Tensor::zeros(ctx.stream(), {2, parts_.options.d_model}), make_layout({2}));
  const Sources sources = parts_.decoder.project(ctx, output.encoded.rows() > 0 ? output.encoded : silence);
  whisper::Decoder::Steps steps(ctx, parts_.decoder, sources);
  // The third step is the first to repeat a graph with new values.
  for (const std::array<int32_t, 2>& parents : {std::array{0, 0}, {1, 0}, {1, 1}})
    parts_.decoder.logits(ctx, steps(parents, std::array{parts_.tokens.start, parts_.tokens.end}));
}

std::unique_ptr<Search> WhisperNetwork::search(const DecodeOptions& options) const {
  return std::make_unique<WhisperSearch>(parts_, options);
}

std::unique_ptr<TextAligner> WhisperNetwork::aligner(int32_t /*space*/) const {
  fail("aligning a text needs a model that was trained with a CTC loss");
}

}  // namespace ds
