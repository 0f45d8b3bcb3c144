#include "tools/serve/live_turn.h"

#include <algorithm>
#include <limits>

#include "tools/client/cues.h"

namespace ds::serve {
namespace {

double mean_log_prob(const dsengine::Transcript& transcript) {
  double sum = 0, tokens = 0;
  for (const dsengine::Word& word : transcript.words) {
    sum += word.log_prob;
    tokens += static_cast<double>(word.tokens.size());
  }
  return tokens > 0 ? sum / tokens : -std::numeric_limits<double>::infinity();
}

}  // namespace

void LiveTurn::keep_last(size_t count) {
  unheard_.erase(unheard_.begin(), unheard_.end() - static_cast<int64_t>(std::min(count, unheard_.size())));
}

void LiveTurn::clear() {
  if (stream_) device_.in_turn([this] { stream_.reset(); });
  unheard_ = std::vector<float>();
  fed_ = told_words_ = 0;
}

void LiveTurn::tell_words(std::span<const dsengine::Word> words) {
  if (words.empty()) return;
  tell_((told_words_ == 0 || words[0].joins_previous ? "" : " ") + cli::text_of(words));
  told_words_ += words.size();
}

void LiveTurn::catch_up(const Work& work, int sample_rate) {
  constexpr size_t kSecondsInTurn = 10;
  if (!streams_) return;
  const std::vector<float> samples = std::exchange(unheard_, {});
  for (std::span<const float> rest = samples; !rest.empty();) {
    const size_t count = std::min(rest.size(), kSecondsInTurn * sample_rate);
    size_t settled = 0;
    dsengine::Transcript partial;
    device_.in_turn([&] {
      if (!stream_) {
        dsengine::Session session = device_.session_for(work);
        stream_.emplace(session, sample_rate);
      }
      stream_->feed(rest.data(), count);
      partial = stream_->partial_from(told_words_, settled);
    });
    tell_words(std::span(partial.words).first(settled - told_words_));
    rest = rest.subspan(count);
    fed_ += count;
  }
}

// A few seconds tell a language poorly. So a turn in another than the usual one is heard in that too, and the likelier
// text is kept.
std::optional<dsengine::Transcript> LiveTurn::hear_whole(Job job) {
  std::optional<dsengine::Transcript> found = device_.run(job);
  if (found && found->error) throw dsengine::Error(*found->error);
  if (!found || found->language.empty()) return found;
  const auto usual = std::ranges::max_element(seconds_by_language_, {}, [](const auto& entry) { return entry.second; });
  if (usual != seconds_by_language_.end() && usual->first != found->language &&
      job.work.settings.emplace("language", usual->first).second) {
    std::optional<dsengine::Transcript> again = device_.run(job);
    if (again && mean_log_prob(*again) > mean_log_prob(*found)) found = std::move(again);
  }
  seconds_by_language_[found->language] += job.audio.seconds();
  return found;
}

std::optional<std::string> LiveTurn::finish(const Work& work, int sample_rate,
                                            const std::function<bool()>& is_abandoned) {
  catch_up(work, sample_rate);
  std::optional<dsengine::Transcript> whole;
  if (stream_) {
    device_.in_turn([&] { whole = std::exchange(stream_, std::nullopt).value().finish(); });
    if (whole) tell_words(std::span(whole->words).subspan(std::min(told_words_, whole->words.size())));
  } else {
    whole = hear_whole({work, dsengine::Audio::from_samples(std::move(unheard_), sample_rate), is_abandoned});
    if (whole && !whole->text.empty()) tell_(whole->text);
  }
  clear();
  return whole ? std::optional(whole->text) : std::nullopt;
}

}  // namespace ds::serve
