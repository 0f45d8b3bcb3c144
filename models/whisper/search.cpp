#include "models/whisper/search.h"

#include <algorithm>
#include <deque>
#include <map>
#include <optional>

#include "common/profile.h"
#include "data/text/unicode.h"
#include "models/whisper/loudness.h"
#include "models/whisper/token_times.h"

namespace ds::whisper {
namespace {

// A stretch that is still to be read.
struct Job {
  Stretch stretch;
  int cuts = 0;                     // that were made around it for speech that was left out
  std::optional<Impression> whole;  // of the stretch that it was cut from

  Frames frames() const { return {stretch.first / kStride, (stretch.end + kStride - 1) / kStride}; }
};

bool is_punctuation(const std::string& text) {
  return std::ranges::all_of(data::code_points(text),
                             [](char32_t c) { return data::kind_of(c) == data::CharacterKind::punctuation; });
}

// The search of one batch.
class Hearing {
 public:
  Hearing(Context& ctx, const Parts& parts, const Request& request, const SearchInput& input, bool wants_frames)
      : ctx_(ctx),
        parts_(parts),
        request_(request),
        input_(input),
        wants_frames_(wants_frames),
        found_(input.layout().count()),
        loudness_(Loudness::of_batch(ctx.stream(), input.features)) {}

  std::vector<NBest> run() {
    constexpr size_t kWindowsAtOnce = 4;
    constexpr int32_t kShortestSpeech = 5;  // in input frames
    const Layout& utterances = *input_.features.layout();
    std::vector<Job> first(utterances.count());
    for (int32_t u = 0; u < utterances.count(); ++u) {
      const bool is_no_speech = loudness_[u].is_constant() || utterances.length(u) < kShortestSpeech + kTrailingFrames;
      if (is_no_speech && request_.falls_back()) continue;
      const bool fits = utterances.length(u) <= parts_.encoder.window_frames() + kTrailingFrames;
      if (fits) first[u].stretch = {u, 0, std::min(utterances.length(u), parts_.encoder.window_frames())};
      if (!fits) queue_in_windows({u, 0, utterances.length(u)});
    }
    read(first, input_.encoded);
    while (!waiting_.empty()) {
      std::vector<Job> jobs;
      std::vector<Stretch> stretches;
      for (; !waiting_.empty() && jobs.size() < kWindowsAtOnce; waiting_.pop_front())
        stretches.push_back(jobs.emplace_back(waiting_.front()).stretch);
      read(jobs, parts_.encoder(ctx_, input_.features, stretches));
    }
    std::vector<NBest> results(found_.size());
    std::ranges::transform(found_, results.begin(), joined);
    return results;
  }

 private:
  using ByFirstFrame = std::map<int32_t, NBest>;

  static NBest joined(ByFirstFrame& parts) {
    if (parts.size() == 1) return std::move(parts.begin()->second);
    NBest whole{.hypotheses = {{}}, .no_speech = 1};
    Hypothesis& best = whole.hypotheses[0];
    for (const auto& [first, part] : parts) {
      const Hypothesis& own = part.hypotheses[0];
      best.tokens.insert(best.tokens.end(), own.tokens.begin(), own.tokens.end());
      best.score += own.score;
      best.capped = best.capped || own.capped;
      whole.temperature = std::max(whole.temperature, part.temperature);
      whole.no_speech = std::min(whole.no_speech, part.no_speech);
      whole.finite = whole.finite && part.finite;
      if (whole.language.code.empty() || part.language.certainty > whole.language.certainty)
        whole.language = part.language;
    }
    return whole;
  }

  void queue_in_windows(Stretch rest) {
    const int32_t window = parts_.encoder.window_frames();
    while (rest.size() > window) {
      const int32_t first = rest.first / kStride, size = window / kStride;
      const int32_t cut = kStride * loudness_[rest.utterance].quietest(
                                        {first + size / 2, first + std::min(size, rest.size() / kStride - size / 4)});
      waiting_.push_back({{rest.utterance, std::exchange(rest.first, cut), cut}});
    }
    waiting_.push_back({rest});
  }

  // `encoded` has a sequence for each job. Those with no frames are passed over.
  void read(std::span<const Job> jobs, const Var& encoded) {
    std::vector<int32_t> windows;
    for (int32_t i = 0; i < std::ssize(jobs); ++i) {
      if (jobs[i].stretch.size() > 0) windows.push_back(i);
    }
    if (windows.empty()) return;
    const Sources sources = parts_.decoder.project(ctx_, encoded);
    std::vector<Impression> impressions = first_impressions(ctx_, parts_, sources, windows);
    for (size_t k = 0; k < windows.size(); ++k) {
      const Impression told = request_.language != kNoToken ? Impression{request_.language}
                                                            : jobs[windows[k]].whole.value_or(impressions[k]);
      impressions[k] = {told.language, told.certainty, impressions[k].no_speech};
    }
    std::vector<Reading> readings = read_with_fallback(ctx_, parts_, sources, request_, windows, impressions);

    std::vector<TextToTime> texts;
    std::vector<size_t> place_of_text(windows.size(), SIZE_MAX);
    for (size_t k = 0; k < windows.size(); ++k) {
      const Job& job = jobs[windows[k]];
      if (readings[k].hypotheses.empty() || readings[k].hypotheses[0].tokens.empty() ||
          !(wants_frames_ || may_cut(job)))
        continue;
      std::vector<int32_t> text = readings[k].hypotheses[0].symbols();
      std::erase_if(text, [&](int32_t id) { return !parts_.tokens.is_text(id); });
      std::vector<int32_t> prefix = parts_.tokens.prefix(impressions[k].language, request_.task, /*timestamps=*/false);
      place_of_text[k] = texts.size();
      texts.push_back({windows[k], job.frames().size(), std::move(prefix), std::move(text)});
    }
    const std::vector<std::vector<int32_t>> starts = token_starts(ctx_, parts_, sources, texts);
    for (size_t k = 0; k < windows.size(); ++k) {
      std::vector<int32_t> own = place_of_text[k] == SIZE_MAX ? std::vector<int32_t>() : starts[place_of_text[k]];
      const Job& job = jobs[windows[k]];
      for (int32_t& start : own) start += job.frames().first;
      conclude(job, impressions[k], std::move(readings[k]), own);
    }
  }

  bool may_cut(const Job& job) const {
    constexpr int kMostCuts = 3;
    return request_.falls_back() && job.cuts < kMostCuts && job.frames().size() >= 5 * kFramesPerSecond;
  }

  // No token lasts for seconds of sound, so there the text has passed over speech. So it has after its last timestamp.
  std::optional<int32_t> cut_for_missed_speech(const Job& job, const Hypothesis& best,
                                               std::span<const int32_t> starts) const {
    constexpr int32_t kLongestToken = 2 * kFramesPerSecond, kShortestPart = 2 * kFramesPerSecond,
                      kReach = kFramesPerSecond;
    const Loudness& loudness = loudness_[job.stretch.utterance];
    const Frames all = job.frames(), inner{all.first + kShortestPart, all.end - kShortestPart};
    const auto near = [&](int32_t frame) {
      frame = std::clamp(frame, inner.first, inner.end - 1);
      return loudness.quietest({std::max(frame - kReach, inner.first), std::min(frame + kReach, inner.end)});
    };
    for (size_t i = 0; i < starts.size(); ++i) {
      const Frames span{i == 0 ? all.first : starts[i], i + 1 < starts.size() ? starts[i + 1] : all.end};
      if (loudness.loud_among(span) >= kLongestToken) return near(span.first >= inner.first ? span.first : span.end);
    }
    const auto stamp = std::ranges::find_if(best.tokens.rbegin(), best.tokens.rend(),
                                            [&](const Token& token) { return parts_.tokens.is_timestamp(token.id); });
    if (stamp != best.tokens.rend()) {
      const int32_t last = std::min(all.first + stamp->id - parts_.tokens.first_timestamp, all.end);
      if (loudness.loud_among({last, all.end}) >= kFramesPerSecond / 2) return near(last);
    }
    return best.capped ? std::optional(near((all.first + all.end) / 2)) : std::nullopt;
  }

  // A token's turn includes any pause beside it, which its frames leave out.
  void set_frames(const Job& job, std::span<const int32_t> starts, std::vector<Token>& tokens) const {
    const int32_t* start = starts.data();
    int32_t earliest = job.frames().first;
    for (Token& token : tokens) {
      if (!parts_.tokens.is_text(token.id)) continue;
      const bool is_silent = is_punctuation(parts_.labels.decode({&token.id, 1}));
      const Frames sound =
          is_silent ? Frames{std::max(earliest - 1, job.frames().first), std::max(earliest, job.frames().first + 1)}
                    : loudness_[job.stretch.utterance].main_sound({start[0], start[1]});
      token.first_frame = sound.first;
      token.end_frame = earliest = sound.end;
      ++start;
    }
  }

  // `starts` is empty if the text was not timed.
  void conclude(const Job& job, const Impression& impression, Reading reading, std::span<const int32_t> starts) {
    const auto [utterance, first, end] = job.stretch;
    if (const auto cut = may_cut(job) && !starts.empty() ? cut_for_missed_speech(job, reading.hypotheses[0], starts)
                                                         : std::nullopt) {
      for (const Stretch part : {Stretch{utterance, first, kStride * *cut}, Stretch{utterance, kStride * *cut, end}})
        waiting_.push_back({part, job.cuts + 1, impression});
      return;
    }
    NBest& result = found_[utterance][first] = {.hypotheses = std::move(reading.hypotheses),
                                                .temperature = reading.temperature,
                                                .no_speech = impression.no_speech};
    result.finite = !result.hypotheses.empty();
    if (!result.finite) result.hypotheses.emplace_back();
    if (!starts.empty()) set_frames(job, starts, result.hypotheses[0].tokens);
    if (result.hypotheses[0].tokens.empty()) return;
    if (parts_.tokens.is_english_only) result.language = {"en"};
    if (parts_.tokens.has_languages())
      result.language = {parts_.tokens.languages[impression.language - parts_.tokens.start - 1], impression.certainty};
  }

  Context& ctx_;
  const Parts& parts_;
  const Request& request_;
  const SearchInput& input_;
  bool wants_frames_;
  std::vector<ByFirstFrame> found_;
  std::vector<Loudness> loudness_;
  std::deque<Job> waiting_;
};

Whisper::Task task_of(const Parts& parts, const std::string& wanted) {
  if (wanted.empty()) return parts.options.task;
  if (wanted == "transcribe") return Whisper::Task::transcribe;
  if (wanted != "translate") fail<UsageError>("--task must be transcribe or translate, not \"{:.40}\"", wanted);
  if (!parts.tokens.has_languages()) fail<UsageError>("--task translate needs a multilingual Whisper");
  return Whisper::Task::translate;
}

std::vector<int32_t> prompt_of(const Parts& parts, const std::string& text) {
  if (!data::is_utf8(text)) fail<UsageError>("--prompt is not UTF-8");
  if (data::normalize_text(text).empty()) return {};
  if (parts.tokens.previous == kNoToken)
    fail<UsageError>("--prompt needs Whisper's own tokens, and this model has other labels");
  std::vector<int32_t> ids = parts.labels.encode(data::normalize_text(text)).value_or(std::vector<int32_t>());
  if (const int32_t room = parts.decoder.most_tokens() / 2 - 1; std::ssize(ids) > room)
    fail<UsageError>(
        "--prompt has {} tokens, and Whisper takes {}; shorten it, or give long lists of names to --boost-file",
        ids.size(), room);
  return ids;
}

}  // namespace

WhisperSearch::WhisperSearch(const Parts& parts, const DecodeOptions& options)
    : parts_(parts),
      request_{options,
               parts.tokens.language_token(options.prompting.language.empty() ? parts.options.language
                                                                              : options.prompting.language),
               task_of(parts, options.prompting.task), prompt_of(parts, options.prompting.prompt)} {
  if (options.ctc_weight_in_use() > 0)
    fail<UsageError>("--ctc-weight {} needs a model that was trained with a CTC loss; give --ctc-weight 0",
                     options.ctc_weight);
  if (options.prompting.timestamps && !parts.tokens.has_timestamps())
    fail<UsageError>("--timestamps needs Whisper's own tokens, and this model has other labels");
}

std::vector<NBest> WhisperSearch::run(Context& ctx, SearchInput& input, const SearchRequest& request) const {
  const profile::Span span("decode");
  return Hearing(ctx, parts_, request_, input, request.wants_frames).run();
}

std::unique_ptr<LiveSearch> WhisperSearch::start_live(double /*frame_seconds*/) const {
  fail<UsageError>("Whisper hears a whole window at once, so it cannot search a stream");
}

void WhisperSearch::warn_about_unused(const Settings& given, const Warn& warn) const {
  for (const char* name : {"search", "penalty", "maxlenratio", "minlenratio", "c-weight", "cutoff-prob"}) {
    if (given.contains(name))
      warn(fmt::format("--{} has no effect on Whisper, whose search has rules of its own", name));
  }
  if (given.contains("cutoff-top-n") && !request_.options.asks_for_guidance())
    warn("--cutoff-top-n has no effect on Whisper without boosts or a language model");
  const bool is_turbo = parts_.options.encoder_layers == 32 && parts_.options.decoder_layers == 4;
  if (is_turbo && request_.task == Whisper::Task::translate && parts_.options.task != request_.task)
    warn("large-v3-turbo was not trained to translate, and will mostly transcribe; take large-v3 or medium");
}

}  // namespace ds::whisper
