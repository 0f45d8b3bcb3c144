#include "tools/client/scoring_formats.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/rounding.h"
#include "data/diarization/turns.h"
#include "tools/cli/console.h"
#include "tools/client/cues.h"
#include "tools/client/voices.h"

namespace ds::cli {
namespace {

using dsengine::Transcript;
using dsengine::Word;

constexpr const char* kNoSpeaker = "unknown";

struct Segment {
  std::string speaker, text;
  int channel = 1;
  double start = 0, end = 0;
};

// sclite wants one channel after another, and counts them from 1.
std::vector<Word> by_channel(std::vector<Word> words) {
  std::stable_sort(words.begin(), words.end(), [](const Word& a, const Word& b) { return a.channel < b.channel; });
  return words;
}
int channel_of(const Word& word) { return std::max(word.channel, 0) + 1; }

std::string speaker_field(const std::string& voice) { return printable(data::as_field(voice)); }

// A recording with no words has an empty segment, so that a scorer does not take it for missing.
std::vector<Segment> segments_of(const Transcript& transcript, double seconds) {
  if (transcript.words.empty()) return {{.speaker = kNoSpeaker, .end = seconds}};
  const Voices voices(transcript);
  const std::vector<Word> words = by_channel(transcript.words);
  std::vector<Segment> segments;
  for (const std::span<const Word> run : runs_of(words, kPauseBetweenCuesSeconds)) {
    const std::string voice = voices.of(run.front());
    segments.push_back(
        {voice.empty() ? kNoSpeaker : voice, text_of(run), channel_of(run.front()), run.front().start, run.back().end});
  }
  return segments;
}

}  // namespace

std::string as_ctm(const Transcript& transcript, const Recorded& recording) {
  const Voices voices(transcript);
  std::string text;
  for (const Word& word : by_channel(transcript.words)) {
    text += fmt::format("{} {} {:.3f} {:.3f} {} {:.3f}", printable(recording.id), channel_of(word),
                        to_thousandths(word.start), to_thousandths(word.end) - to_thousandths(word.start),
                        printable(word.text), word.confidence);
    // NIST's form for meetings goes on with the kind of token and its speaker.
    text += word.speaker < 0 ? "\n" : fmt::format(" lex {}\n", speaker_field(voices.of(word)));
  }
  return text;
}

std::string as_stm(const Transcript& transcript, const Recorded& recording) {
  std::string text;
  for (const Segment& segment : segments_of(transcript, recording.seconds)) {
    // A first word such as <unk> would be read as the segment's label, unless it has one.
    const char* before_text = segment.text.empty() ? "" : segment.text.starts_with('<') ? " <o> " : " ";
    text +=
        fmt::format("{} {} {} {:.3f} {:.3f}{}{}\n", printable(recording.id), segment.channel,
                    speaker_field(segment.speaker), segment.start, segment.end, before_text, printable(segment.text));
  }
  return text;
}

std::vector<std::string> seglst_segments(const Transcript& transcript, const Recorded& recording) {
  const std::vector<Segment> segments = segments_of(transcript, recording.seconds);
  std::vector<std::string> objects;
  objects.reserve(segments.size());
  for (const Segment& segment : segments) {
    objects.push_back(
        fmt::format(R"({{"session_id":{},"speaker":{},"start_time":{:.3f},"end_time":{:.3f},"words":{}}})",
                    json_string(recording.id), json_string(segment.speaker), segment.start, segment.end,
                    json_string(segment.text)));
  }
  return objects;
}

std::string as_seglst(const std::vector<std::string>& segments) {
  return fmt::format("[\n{}\n]\n", fmt::join(segments, ",\n"));
}

}  // namespace ds::cli
