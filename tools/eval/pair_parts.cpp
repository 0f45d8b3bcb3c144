#include "tools/eval/pair_parts.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>

#include "common/strings.h"

namespace ds::cli {
namespace {

using Part = const data::TranscriptLine*;
using Channels = std::map<std::string, Parts>;

double middle_of(Part part) { return (part->start + part->end) / 2; }

// A and B are other names for 1 and 2.
Channels channels_of(const Parts& parts) {
  Channels channels;
  for (const Part part : parts) {
    const std::string name = ascii_lower(part->channel);
    channels[name == "a" ? "1" : name == "b" ? "2" : name].push_back(part);
  }
  return channels;
}

// Where the files name their channels differently, as when one counts from 0, those of as many pair up in order.
Channels with_names_of(const Channels& said, Channels heard, const RecordingText& references,
                       const RecordingText& hypotheses) {
  const auto stranger =
      std::find_if(heard.begin(), heard.end(), [&](const auto& one) { return !said.contains(one.first); });
  if (stranger == heard.end()) return heard;
  if (said.size() != heard.size()) {
    const Part part = stranger->second.front();
    fail("{} line {}: {} has no such channel for \"{}\". To score the channels as one text, give --merge-channels.",
         hypotheses.file->path, part->line, references.file->path, part->id);
  }
  Channels renamed;
  auto name = said.begin();
  for (auto& channel : heard) renamed[name++->first] = std::move(channel.second);
  return renamed;
}

// As in sclite, a word goes to the first segment that ends after its middle, or else to the last.
std::vector<Parts> words_by_segment(const Parts& segments, const Parts& words) {
  std::vector<Parts> dealt(segments.size());
  size_t segment = 0;
  for (const Part word : words) {
    while (segment + 1 < segments.size() && middle_of(word) >= segments[segment]->end) ++segment;
    dealt[segment].push_back(word);
  }
  return dealt;
}

// Nothing unless each of `heard` has the times of a segment. Of several such, one of the same speaker is taken.
std::optional<std::vector<Parts>> twins_by_segment(const Parts& segments, const Parts& heard) {
  constexpr double kRounding = 0.0051;
  std::vector<Parts> dealt(segments.size());
  for (const Part part : heard) {
    std::optional<size_t> twin;
    size_t i = std::partition_point(segments.begin(), segments.end(),
                                    [&](Part segment) { return segment->start < part->start - kRounding; }) -
               segments.begin();
    for (; i < segments.size() && segments[i]->start <= part->start + kRounding; ++i) {
      const bool fits = dealt[i].empty() && std::abs(segments[i]->end - part->end) <= kRounding;
      if (fits && (!twin || segments[i]->speaker == part->speaker)) twin = i;
    }
    if (!twin) return std::nullopt;
    dealt[*twin].push_back(part);
  }
  return dealt;
}

// Leaves out what was heard in ignored segments alone.
Parts outside_ignored(const Parts& segments, Parts heard) {
  if (std::none_of(segments.begin(), segments.end(), [](Part segment) { return segment->ignored; })) return heard;
  std::erase_if(heard, [&](Part part) {
    const auto is_in_one = [&](bool ignored) {
      return std::any_of(segments.begin(), segments.end(), [&](Part segment) {
        return segment->ignored == ignored && segment->start <= middle_of(part) && middle_of(part) < segment->end;
      });
    };
    return is_in_one(true) && !is_in_one(false);
  });
  return heard;
}

TextPair as_one_utterance(const std::string& id, const Parts& said, const Parts& heard) {
  const auto first = std::find_if(said.begin(), said.end(), [](Part part) { return !part->ignored; });
  const Part lead = first == said.end() ? said.front() : *first;
  const bool has_one_speaker =
      std::all_of(said.begin(), said.end(), [&](Part part) { return part->ignored || part->speaker == lead->speaker; });
  return {id, has_one_speaker ? lead->speaker : "", joined_text(said), joined_text(heard), lead->line};
}

void require_times_beside_ignored(const RecordingText& said, const RecordingText& heard) {
  const auto ignored = std::find_if(said.parts.begin(), said.parts.end(), [](Part part) { return part->ignored; });
  if (ignored != said.parts.end() && !heard.parts.empty() && !heard.file->has_times) {
    fail(
        "{} line {}: this segment is to be ignored, but {} has no times to tell its words by. Give the hypotheses as "
        "CTM or STM, or count those words as inserted with --score-ignored-segments.",
        said.file->path, (*ignored)->line, heard.file->path);
  }
}

}  // namespace

Parts in_order_of_time(Parts parts) {
  std::stable_sort(parts.begin(), parts.end(), [](Part a, Part b) { return a->start < b->start; });
  return parts;
}

std::string joined_text(const Parts& parts) {
  std::string text;
  for (const Part part : parts) text += (text.empty() || part->text.empty() ? "" : " ") + part->text;
  return text;
}

Parts hypothesis_to_score(const RecordingText& said, const RecordingText& heard, const EvalOptions& options) {
  if (options.score_ignored_segments) return heard.parts;
  require_times_beside_ignored(said, heard);
  return outside_ignored(said.parts, heard.parts);
}

std::vector<TextPair> pair_parts(const std::string& id, const RecordingText& said, const RecordingText& heard,
                                 const EvalOptions& options, const Warn& warn) {
  using enum data::TranscriptFormat;
  const Parts references = in_order_of_time(said.parts), hypotheses = in_order_of_time(heard.parts);
  const bool skips_ignored = !options.score_ignored_segments;
  if (skips_ignored) require_times_beside_ignored(said, heard);

  std::vector<TextPair> pairs;
  const auto add_whole = [&](const std::string& name, const Parts& segments, const Parts& words) {
    if (skips_ignored && std::all_of(segments.begin(), segments.end(), [](Part part) { return part->ignored; })) return;
    pairs.push_back(as_one_utterance(name, segments, skips_ignored ? outside_ignored(segments, words) : words));
  };
  const Channels said_on = channels_of(references);
  Channels heard_on = channels_of(hypotheses);
  if (options.merge_channels || said_on.contains("") || heard_on.contains("")) {
    add_whole(id, references, hypotheses);
    return pairs;
  }

  heard_on = with_names_of(said_on, std::move(heard_on), said, heard);
  for (const auto& [channel, segments] : said_on) {
    const Parts& words = heard_on[channel];
    const std::string name = said_on.size() > 1 ? fmt::format("{}-{}", id, segments.front()->channel) : id;
    if (words.empty() && !hypotheses.empty() && !joined_text(segments).empty()) {
      const std::string problem = fmt::format("{} line {}: {} has nothing on this channel of \"{}\"", said.file->path,
                                              segments.front()->line, heard.file->path, id);
      constexpr const char* kRemedy = "If the channels were mixed, give --merge-channels.";
      if (options.skips.strict) fail("{}. {}", problem, kRemedy);
      warn(fmt::format("{}, so its words count as deleted. {}", problem, kRemedy));
    }
    std::optional<std::vector<Parts>> dealt;
    if (said.file->format == stm && heard.file->format == ctm) dealt = words_by_segment(segments, words);
    if (said.file->format == stm && heard.file->format == stm) dealt = twins_by_segment(segments, words);
    if (!dealt) {
      add_whole(name, segments, words);
      continue;
    }
    for (size_t i = 0; i < segments.size(); ++i) {
      if (skips_ignored && segments[i]->ignored) continue;
      const std::string times = fmt::format("-{:.2f}-{:.2f}", segments[i]->start, segments[i]->end);
      pairs.push_back(as_one_utterance(segments.size() > 1 ? name + times : name, {segments[i]}, (*dealt)[i]));
    }
  }
  return pairs;
}

}  // namespace ds::cli
