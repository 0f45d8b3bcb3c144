#include "data/diarization/conversations.h"

#include <algorithm>
#include <bit>
#include <set>

#include "common/parallel_for.h"
#include "common/strings.h"
#include "data/audio/audio_file.h"
#include "data/audio/resample.h"
#include "data/diarization/conversation_manifest.h"
#include "data/manifests/row_channel.h"

namespace ds::data {
namespace {

std::vector<AudioInfo> probe_all(std::vector<ConversationRow>& rows, int threads) {
  std::vector<AudioInfo> infos(rows.size());
  parallel_for(std::ssize(rows), threads, [&](int64_t i) {
    try {
      if (!rows[i].problem.empty()) return;
      infos[i] = probe_audio(rows[i].audio);
      channel_named(rows[i].channel, infos[i].channels, rows[i].audio);  // throws if it is not there
    } catch (const Error& error) {
      rows[i].problem = error.what();
    }
  });
  return infos;
}

}  // namespace

Conversations Conversations::read(const std::vector<std::string>& manifests, int sample_rate, int threads,
                                  const Warn& warn, const Uem* uem, const Pipes* pipes) {
  constexpr double kOverrun = 0.5;  // seconds by which turns may outlast their audio without a remark
  std::vector<ConversationRow> rows;
  for (const std::string& manifest : manifests) {
    for (ConversationRow& row : read_conversation_manifest(manifest, uem, warn, pipes, threads))
      rows.push_back(std::move(row));
  }
  const std::vector<AudioInfo> infos = probe_all(rows, threads);

  Conversations all;
  all.recordings_ = Corpus(sample_rate);
  std::vector<Annotation> annotations;
  int64_t converted = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    ConversationRow& row = rows[i];
    const AudioInfo& info = infos[i];
    Utterance recording{.id = row.id, .audio = row.audio, .manifest = row.file, .line = row.line};
    if (row.problem.empty()) {
      recording.samples = resampled_length(info.samples, info.sample_rate, sample_rate);
      recording.file_rate = info.sample_rate;
      recording.file_channels = info.channels;
      recording.channel =
          static_cast<int16_t>(channel_named(row.channel, info.channels, row.audio).value_or(kAudibleMix));
      converted += info.sample_rate != sample_rate || (info.channels > 1 && recording.channel < 0) ? 1 : 0;
      if (const double end = extent_of(row.annotation.turns).end; end > info.seconds() + kOverrun)
        warn(fmt::format("{} lasts {:.2f} s, but has turns until {:.2f} s", recording.where(), info.seconds(), end));
    }
    all.recordings_.add(recording, row.problem);
    annotations.push_back(std::move(row.annotation));
  }
  if (converted > 0) warn(fmt::format("audio is converted to {} Hz mono: {}", sample_rate, counted(converted, "file")));
  all.annotations_ = std::make_shared<const std::vector<Annotation>>(std::move(annotations));
  return all;
}

std::vector<Interval> Conversations::spans_to_learn(const Utterance& recording) const {
  std::vector<Interval> spans = annotation(recording).spans, joined;
  if (spans.empty()) return {{0, static_cast<double>(recording.samples) / recordings_.sample_rate()}};
  std::ranges::sort(spans, {}, &Interval::start);
  for (const Interval& span : spans) {
    if (joined.empty() || span.start > joined.back().end) joined.push_back(span);
    joined.back().end = std::max(joined.back().end, span.end);
  }
  return joined;
}

uint64_t Conversations::fingerprint() const {
  RandomKey hash(0);
  const auto add = [&hash](double start, double end) {
    hash = hash / std::bit_cast<uint64_t>(start) / std::bit_cast<uint64_t>(end);
  };
  for (const Utterance& recording : recordings_) {
    for (const Turn& turn : annotation(recording).turns) {
      hash = hash / turn.speaker;
      add(turn.start, turn.end);
    }
    for (const Interval& span : annotation(recording).spans) add(span.start, span.end);
  }
  return hash.bits();
}

void Conversations::check_uem(bool strict, std::string_view consequence, const Warn& warn) const {
  for (const Utterance& recording : recordings_) {
    const std::string& uem = annotation(recording).missing_from;
    if (uem.empty()) continue;
    if (strict) fail("{} is not in {}", recording.where(), uem);
    warn(fmt::format("{} is not in {}, so {}", recording.where(), uem, consequence));
  }
}

std::string Conversations::excess_speakers(const Utterance& recording, int most) const {
  const auto speakers = std::ssize(speakers_of(annotation(recording).turns));
  return speakers <= most ? "" : fmt::format("{} speakers talk in it, but the model has {}", speakers, most);
}

void Conversations::skip_with_more_speakers_than(int most) {
  recordings_.skip_if([&](const Utterance& recording) { return excess_speakers(recording, most); });
}

// A DER over a few words is noise, and would choose the model by chance.
Split Conversations::split_without_quiet(HoldOut how) const {
  const auto speech_in = [this](const Utterance& recording) {
    double seconds = 0;
    for (const Turn& turn : annotation(recording).turns) seconds += turn.end - turn.start;
    return seconds;
  };
  std::vector<double> amounts;
  for (const Utterance& recording : recordings_) amounts.push_back(speech_in(recording));
  std::ranges::sort(amounts);
  const double least = amounts[(amounts.size() - 1) / 2] / 2;
  Corpus talkative = recordings_;
  talkative.skip_if([&](const Utterance& recording) { return speech_in(recording) < least ? "quiet" : ""; });
  if (talkative.size() < 2) return {};
  how.fraction *= static_cast<double>(recordings_.size()) / static_cast<double>(talkative.size());

  std::set<int64_t> positions;
  for (const int64_t row : rows_to_hold_out(talkative, how)) positions.insert(talkative[row].position);
  Split split;
  for (int64_t row = 0; row < recordings_.size(); ++row) {
    if (positions.contains(recordings_[row].position)) split.rows.push_back(row);
  }
  return split;
}

Conversations Conversations::hold_out(HoldOut how) {
  if (recordings_.size() < 2)
    fail("a validation set cannot be held out of {}", counted(recordings_.size(), "recording"));
  if (how.is_default && !how.settled) how.settled = split_without_quiet(how);
  Conversations part;
  part.recordings_ = recordings_.hold_out(how);
  part.annotations_ = annotations_;
  return part;
}

}  // namespace ds::data
