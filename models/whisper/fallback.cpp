#include "models/whisper/fallback.h"

#include <algorithm>
#include <numeric>

#include "common/gzip.h"

namespace ds::whisper {
namespace {

// OpenAI's thresholds.
constexpr double kLeastMeanLogProb = -1, kMostCompression = 2.4, kMostNoSpeech = 0.6;
constexpr int kTemperatures = 5;

// The worst first.
enum class Verdict { repeats, unsure, sound, no_speech };

bool echoes(std::vector<int32_t> text, const SpecialTokens& tokens, std::span<const int32_t> prompt) {
  constexpr size_t kFewestTokens = 4;
  std::erase_if(text, [&](int32_t id) { return !tokens.is_text(id); });
  return text.size() >= kFewestTokens && !std::ranges::search(prompt, text).empty();
}

Verdict judge(const Parts& parts, const Reading& reading, const Impression& impression,
              std::span<const int32_t> prompt) {
  const std::vector<int32_t> ids = reading.hypotheses[0].symbols();
  const std::string text = parts.labels.bytes_of(ids);
  const bool is_unsure = reading.mean_log_prob() < kLeastMeanLogProb;
  if (is_unsure && impression.no_speech > kMostNoSpeech) return Verdict::no_speech;
  if (reading.loops || echoes(ids, parts.tokens, prompt) ||
      static_cast<double>(text.size()) > kMostCompression * static_cast<double>(compressed_size(text)))
    return Verdict::repeats;
  return is_unsure ? Verdict::unsure : Verdict::sound;
}

}  // namespace

std::vector<Reading> read_with_fallback(Context& ctx, const Parts& parts, const Sources& sources,
                                        const Request& request, std::span<const int32_t> windows,
                                        std::span<const Impression> impressions) {
  std::vector<Reading> best(windows.size());
  std::vector<Verdict> verdicts(windows.size());
  std::vector<size_t> open(windows.size());
  std::iota(open.begin(), open.end(), 0);
  const auto try_with = [&](std::span<const int32_t> prompt, double temperature) {
    Attempt attempt{.temperature = temperature};
    for (const size_t i : open) {
      attempt.windows.push_back(windows[i]);
      std::vector<int32_t>& prefix = attempt.prefixes.emplace_back(
          parts.tokens.prefix(impressions[i].language, request.task, request.options.prompting.timestamps));
      prefix.insert(prefix.begin(), prompt.begin(), prompt.end());
      if (!prompt.empty()) prefix.insert(prefix.begin(), parts.tokens.previous);
    }
    std::vector<Reading> readings = read_windows(ctx, parts, sources, request.options, attempt);
    for (size_t k = 0; k < open.size(); ++k) {
      const size_t i = open[k];
      const bool is_judged = request.falls_back() && !readings[k].hypotheses.empty();
      const Verdict verdict = is_judged ? judge(parts, readings[k], impressions[i], prompt) : Verdict::sound;
      if (is_judged && !best[i].hypotheses.empty() &&
          std::pair(verdict, readings[k].mean_log_prob()) <= std::pair(verdicts[i], best[i].mean_log_prob()))
        continue;
      best[i] = std::move(readings[k]);
      best[i].temperature = temperature;
      verdicts[i] = verdict;
    }
    std::erase_if(open, [&](size_t i) { return verdicts[i] >= Verdict::sound; });
  };
  const double first = request.options.prompting.temperature;
  if (!request.prompt.empty()) try_with(request.prompt, first);
  try_with({}, first);
  for (int step = 1; step <= kTemperatures; ++step) {
    if (const double next = static_cast<double>(step) / kTemperatures; next > first) try_with({}, next);
  }

  for (size_t i = 0; i < best.size(); ++i) {
    if (verdicts[i] == Verdict::no_speech) best[i] = {.hypotheses = {{}}};
    if (verdicts[i] == Verdict::repeats) best[i].hypotheses[0].capped = true;
  }
  return best;
}

}  // namespace ds::whisper
