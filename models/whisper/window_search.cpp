#include "models/whisper/window_search.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/decode/guide.h"
#include "engine/ops/log_softmax.h"
#include "engine/ops/rearrange.h"
#include "engine/ops/top_k.h"
#include "models/whisper/timestamp_rules.h"

namespace ds::whisper {
namespace {

constexpr int kSampledAmong = 50;

struct Row {
  int32_t window;  // of the attempt
  Hypothesis hypothesis;
  Guide::State guided;
  double log_prob = 0;
};

struct Candidate {
  int32_t parent;
  Token token;
  double score, rank;
};

// Without what a guide has added.
double log_prob_of(const Hypothesis& hypothesis) {
  double sum = 0;
  for (const Token& token : hypothesis.tokens) sum += token.log_prob;
  return sum;
}

double tokens_in(const Hypothesis& hypothesis) {
  return static_cast<double>(std::max<size_t>(hypothesis.tokens.size(), 1));
}

class WindowBeams {
 public:
  WindowBeams(Context& ctx, const Parts& parts, const Sources& sources, const DecodeOptions& options,
              const Attempt& attempt)
      : ctx_(ctx),
        parts_(parts),
        options_(options),
        attempt_(attempt),
        width_(attempt.temperature == 0 && options.decoder == ds::Decoder::beam ? options.beam_width : 1),
        guide_(options),
        steps_(ctx, parts.decoder, sources),
        finished_(attempt.windows.size()) {}

  std::vector<Reading> run() {
    const int64_t room = parts_.decoder.most_tokens() - std::ssize(attempt_.prefixes.at(0));
    const int64_t limit = options_.greedy_steps > 0 ? std::min<int64_t>(options_.greedy_steps, room) : room;
    Var hidden = feed_prefixes(), mask = banned(/*first=*/true);
    for (int64_t step = 1; !rows_.empty(); ++step) {
      advance(candidates(log_softmax(ctx_, add_bias(ctx_, parts_.decoder.logits(ctx_, hidden), mask))), step == limit);
      if (step == 1) mask = banned(/*first=*/false);
      if (!rows_.empty()) hidden = steps_(parents_, symbols_);
    }
    std::vector<Reading> readings(finished_.size());
    std::ranges::transform(finished_, readings.begin(),
                           [this](std::vector<Hypothesis>& all) { return ranked(std::move(all)); });
    return readings;
  }

 private:
  bool may_end() const { return options_.greedy_steps == 0 && !options_.runs_to_limit; }

  Var feed_prefixes() {
    Var hidden;
    parents_ = attempt_.windows;
    for (size_t place = 0; place < attempt_.prefixes[0].size(); ++place) {
      symbols_.clear();
      for (const std::vector<int32_t>& prefix : attempt_.prefixes) symbols_.push_back(prefix[place]);
      hidden = steps_(parents_, symbols_);
      std::iota(parents_.begin(), parents_.end(), 0);
    }
    for (const int32_t window : parents_) rows_.push_back({window, {}, guide_.start()});
    return hidden;
  }

  Var banned(bool first) const {
    const SpecialTokens& tokens = parts_.tokens;
    std::vector<float> mask(tokens.classes);
    const auto ban = [&](int32_t id) { mask[id] = static_cast<float>(kImpossible); };
    for (int32_t id = 0; id < tokens.classes; ++id) {
      if (!tokens.is_text(id) && !(id == tokens.end && may_end()) &&
          !(options_.prompting.timestamps && tokens.is_timestamp(id)))
        ban(id);
    }
    std::ranges::for_each(parts_.options.suppress_tokens, ban);
    if (first) std::ranges::for_each(parts_.options.begin_suppress_tokens, ban);
    return Var(Tensor::from_host(ctx_.stream(), {tokens.classes}, mask));
  }

  // Those of each row follow each other. Only the best few tokens of text come to the host.
  std::vector<Candidate> candidates(const Var& log_probs) {
    const SpecialTokens& tokens = parts_.tokens;
    const bool timed = options_.prompting.timestamps;
    const Var text = timed ? slice_columns(ctx_, log_probs, 0, tokens.end) : log_probs;
    const int wanted = std::max({width_ > 1 ? width_ + 1 : 1, guide_.has_effect() ? options_.cutoff_top_n : 0,
                                 attempt_.temperature > 0 ? kSampledAmong : 0});
    const int64_t k = std::min<int64_t>(wanted, text.cols()), others = timed ? tokens.classes - tokens.end : 0;
    std::vector<float> rest(rows_.size() * others);
    if (timed) slice_columns(ctx_, log_probs, tokens.end, others).value().download<float>(ctx_.stream(), rest);
    const Favourites best = top_k(ctx_, text, k).to_host(ctx_.stream());

    std::vector<Candidate> all;
    for (int32_t r = 0; r < std::ssize(rows_); ++r) {
      std::vector<Token> next;
      for (int64_t i = r * k; i < (r + 1) * k && best.columns[i] >= 0; ++i)
        next.push_back({.id = best.columns[i], .log_prob = best.values[i]});
      if (timed && !next.empty())
        next = allowed_with_timestamps(tokens, rows_[r].hypothesis.tokens, std::move(next),
                                       std::span(rest).subspan(r * others, others));
      for (const Token& token : next) all.push_back(scored(r, token));
    }
    return all;
  }

  // Gumbel's noise makes the highest rank a sample. It depends on nothing of the batch.
  Candidate scored(int32_t parent, const Token& token) {
    const Row& row = rows_[parent];
    double gain = token.log_prob;
    if (guide_.has_effect())
      gain += (token.id == parts_.tokens.end ? guide_.at_end(row.guided) : guided(row, token).score) - row.guided.score;
    const double score = row.hypothesis.score + gain;
    if (attempt_.temperature == 0) return {parent, token, score, score};
    Random random(RandomKey(std::lround(100 * attempt_.temperature)) / std::ssize(row.hypothesis.tokens) / token.id);
    return {parent, token, score, gain / attempt_.temperature - std::log(-std::log(random.uniform(1e-12, 1)))};
  }

  Guide::State guided(const Row& row, const Token& token) {
    return guide_.has_effect() && parts_.tokens.is_text(token.id) ? guide_.after(row.guided, token.id) : row.guided;
  }

  double log_prob_after(const Candidate& next) const { return rows_[next.parent].log_prob + next.token.log_prob; }

  // A window is done when it has as many finished hypotheses as the beam is wide. Those that skip words reach a boosted
  // phrase sooner, and would fill it. So the network's own favourite keeps a place, for as long as it leads.
  void advance(std::vector<Candidate> all, bool is_last) {
    std::vector<Row> next;
    parents_.clear();
    symbols_.clear();
    for (auto first = all.begin(), end = first; first != all.end(); first = end) {
      const int32_t window = rows_[first->parent].window;
      end =
          std::find_if(first, all.end(), [&](const Candidate& other) { return rows_[other.parent].window != window; });
      std::stable_sort(first, end, [](const Candidate& a, const Candidate& b) { return a.rank > b.rank; });
      const bool keeps_favourite = guide_.has_effect() && width_ > 1;
      if (keeps_favourite) {
        const auto favourite =
            std::ranges::max_element(first, end, {}, [this](const Candidate& each) { return log_prob_after(each); });
        std::rotate(first, favourite, favourite + 1);
      }
      std::vector<Hypothesis>& finished = finished_[window];
      const size_t before = next.size();
      const auto has_room = [&] { return std::cmp_less(std::max(next.size() - before, finished.size()), width_); };
      for (auto best = first; best != end && (best == first || has_room()); ++best) {
        Row row{window, rows_[best->parent].hypothesis, guided(rows_[best->parent], best->token),
                log_prob_after(*best)};
        row.hypothesis.tokens.push_back(best->token);
        row.hypothesis.score = best->score;
        const bool ends = best->token.id == parts_.tokens.end;
        row.hypothesis.capped =
            !ends &&
            (is_last || (may_end() && options_.prompting.fallback && looping_tokens(row.hypothesis.tokens) > 0));
        if (ends || row.hypothesis.capped) {
          finished.push_back(std::move(row.hypothesis));
          continue;
        }
        next.push_back(std::move(row));
        parents_.push_back(best->parent);
        symbols_.push_back(best->token.id);
      }
      const auto trails = [&](const Hypothesis& done) { return log_prob_of(done) < next[before].log_prob; };
      if (std::cmp_less(finished.size(), width_) ||
          (keeps_favourite && next.size() > before && std::ranges::all_of(finished, trails)))
        continue;
      next.resize(before);
      parents_.resize(before);
      symbols_.resize(before);
    }
    rows_ = std::move(next);
  }

  // A loop's tokens are all likely, so any hypothesis that has ended by itself comes first. What a guide adds is
  // divided by one length for all, or a bonus would count for more in a text that has lost words.
  Reading ranked(std::vector<Hypothesis> all) const {
    double length = 0;
    for (const Hypothesis& one : all) length += tokens_in(one) / static_cast<double>(all.size());
    std::ranges::stable_sort(all, std::greater(), [length](const Hypothesis& one) {
      return std::pair(!one.capped, log_prob_of(one) / tokens_in(one) + (one.score - log_prob_of(one)) / length);
    });
    all.resize(std::min<size_t>(all.size(), options_.nbest));
    const int64_t repeats =
        !all.empty() && all[0].capped && may_end() && options_.prompting.fallback ? looping_tokens(all[0].tokens) : 0;
    if (repeats > 0) all[0].tokens.resize(all[0].tokens.size() - repeats);
    return {std::move(all), repeats > 0};
  }

  Context& ctx_;
  const Parts& parts_;
  const DecodeOptions& options_;
  const Attempt& attempt_;
  int width_;
  Guide guide_;
  Decoder::Steps steps_;
  std::vector<Row> rows_;
  std::vector<int32_t> parents_, symbols_;  // of the rows
  std::vector<std::vector<Hypothesis>> finished_;
};

}  // namespace

std::vector<Impression> first_impressions(Context& ctx, const Parts& parts, const Sources& sources,
                                          std::span<const int32_t> windows) {
  const SpecialTokens& tokens = parts.tokens;
  std::vector<Impression> impressions(windows.size());
  if (tokens.no_speech == kNoToken || windows.empty()) return impressions;
  Decoder::Steps steps(ctx, parts.decoder, sources);
  const Var log_probs =
      log_softmax(ctx, parts.decoder.logits(ctx, steps(windows, std::vector(windows.size(), tokens.start))));
  const int32_t first = tokens.start + 1, count = tokens.no_speech + 1 - first;
  const std::vector<float> all = slice_columns(ctx, log_probs, first, count).value().to_host(ctx.stream());
  for (size_t i = 0; i < windows.size(); ++i) {
    const std::span<const float> row = std::span(all).subspan(i * count, count),
                                 languages = row.first(tokens.languages.size());
    impressions[i].no_speech = std::exp(row.back());
    if (languages.empty()) continue;
    const auto best = std::ranges::max_element(languages);
    double mass = 0;
    for (const float log_prob : languages) mass += std::exp(log_prob - *best);
    impressions[i].language = first + static_cast<int32_t>(best - languages.begin());
    impressions[i].certainty = 1 / mass;
  }
  return impressions;
}

double Reading::mean_log_prob() const { return log_prob_of(hypotheses.at(0)) / tokens_in(hypotheses[0]); }

std::vector<Reading> read_windows(Context& ctx, const Parts& parts, const Sources& sources,
                                  const DecodeOptions& options, const Attempt& attempt) {
  return attempt.windows.empty() ? std::vector<Reading>() : WindowBeams(ctx, parts, sources, options, attempt).run();
}

int64_t looping_tokens(std::span<const Token> tokens) {
  constexpr int64_t kFewestTokens = 40, kFewestTimes = 4;
  const int64_t size = std::ssize(tokens);
  for (int64_t period = 1; period * kFewestTimes <= size; ++period) {
    int64_t repeated = 0;
    while (repeated + period < size && tokens[size - 1 - repeated].id == tokens[size - 1 - repeated - period].id)
      ++repeated;
    if (repeated + period >= std::max(kFewestTokens, kFewestTimes * period)) return repeated;
  }
  return 0;
}

}  // namespace ds::whisper
