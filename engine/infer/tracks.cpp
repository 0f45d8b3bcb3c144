#include "engine/infer/tracks.h"

#include <algorithm>
#include <utility>

#include "data/audio/audio_file.h"
#include "data/audio/decoder.h"

namespace ds {
namespace {

using ChannelKind = ChannelChoice::Kind;

// The words are given one channel after another. Nobody's are parted before they pause.
std::vector<TimedWord> turn_by_turn(std::span<const TimedWord> words) {
  constexpr double kPauseSeconds = 0.5;
  std::vector<std::span<const TimedWord>> turns;
  for (size_t first = 0, end = 1; first < words.size(); ++end) {
    if (end < words.size() && words[end].channel == words[first].channel &&
        words[end].start - words[end - 1].end < kPauseSeconds)
      continue;
    turns.push_back(words.subspan(first, end - first));
    first = end;
  }
  std::stable_sort(turns.begin(), turns.end(), [](auto a, auto b) { return a[0].start < b[0].start; });
  std::vector<TimedWord> ordered;
  for (const auto turn : turns) {
    const bool is_new_voice = ordered.empty() || ordered.back().channel != turn[0].channel;
    const auto first = ordered.insert(ordered.end(), turn.begin(), turn.end());
    if (is_new_voice) first->joins_previous = false;
  }
  return ordered;
}

std::vector<Track> tracks_of(const data::AudioSource& recording, ChannelChoice choice) try {
  if (choice.kind == ChannelKind::mix || choice.kind == ChannelKind::one) return {lone_track_of(recording, choice)};
  std::shared_ptr<const data::ChannelMeter> meter;
  if (choice.kind == ChannelKind::automatic) {
    meter = std::make_shared<data::ChannelMeter>(data::measure_channels(recording));
    if (!meter->are_separate()) return {{data::audible(recording, *meter)}};
  }
  const int channels = meter ? meter->channels() : data::Decoder(recording).channels();
  std::vector<Track> tracks;
  tracks.reserve(channels);
  for (int channel = 0; channel < channels; ++channel) tracks.push_back({recording.only(channel), channel, meter});
  return tracks;
} catch (const Error& error) {
  throw data::BadAudio(error.what());
}

Transcript join_tracks(std::span<Transcript> parts, std::span<const Track> tracks, int nbest) {
  for (size_t i = 0; i < parts.size(); ++i) {
    if (parts[i].failure) return std::move(parts[i]);
    for (TimedWord& word : parts[i].words) word.channel = tracks[i].channel;
    if (!tracks[i].meter) continue;
    // A model hears the other side's echo however far it is turned down, so its words are removed instead.
    const auto is_leak = tracks[i].meter->leak_test(tracks[i].channel);
    std::erase_if(parts[i].words, [&](const TimedWord& word) { return is_leak(word.start, word.end); });
  }
  Transcript whole = std::move(parts[0]);
  if (parts.size() == 1) return whole;
  for (size_t i = 1; i < parts.size(); ++i) whole.append(std::move(parts[i]), nbest);
  whole.words = turn_by_turn(whole.words);
  std::string& text = whole.readings[0].text = "";
  for (const TimedWord& word : whole.words) text += text.empty() || word.joins_previous ? word.text : ' ' + word.text;
  return whole;
}

}  // namespace

Track lone_track_of(const data::AudioSource& recording, ChannelChoice choice) {
  if (choice.kind == ChannelKind::each)
    fail<UsageError>("--channels each is for transcribing; to align or score a recording, give auto, mix or a number");
  if (choice.kind == ChannelKind::mix) return {recording.only(data::kPlainMix)};
  if (choice.kind == ChannelKind::one) return {recording.only(choice.channel), choice.channel};
  try {
    return {data::audible(recording)};
  } catch (const Error& error) {
    throw data::BadAudio(error.what());
  }
}

std::vector<Transcript> transcribe_tracks(Transcriber transcriber, std::span<const data::AudioSource> recordings,
                                          ChannelChoice choice) {
  std::vector<Transcript> transcripts(recordings.size());
  std::vector<std::vector<Track>> tracks(recordings.size());
  std::vector<data::AudioSource> sources;
  std::vector<size_t> owners;  // the recording of each source
  for (size_t i = 0; i < recordings.size(); ++i) {
    try {
      tracks[i] = tracks_of(recordings[i], choice);
    } catch (const data::BadAudio&) {
      transcripts[i].failure = std::current_exception();
    }
    for (const Track& track : tracks[i]) sources.push_back(track.source);
    owners.resize(sources.size(), i);
  }
  const auto first_of = [&](size_t recording) -> size_t {
    return std::lower_bound(owners.begin(), owners.end(), recording) - owners.begin();
  };
  double before = 0, so_far = 0;  // seconds of the recording's earlier tracks, and of this one
  transcriber.on_progress = [&, tell = transcriber.on_progress, last = size_t{0}](size_t source,
                                                                                  double seconds) mutable {
    const size_t recording = owners[source];
    if (std::exchange(last, source) != source) before = source == first_of(recording) ? 0 : before + so_far;
    so_far = seconds;
    tell(recording, (before + seconds) / static_cast<double>(tracks[recording].size()));
  };
  transcriber.on_text = [&, tell = transcriber.on_text](size_t source, const std::string& more) {
    if (tracks[owners[source]].size() == 1) tell(owners[source], more);
  };
  std::vector<Transcript> parts = transcriber.transcribe(sources);
  for (size_t i = 0; i < recordings.size(); ++i) {
    if (tracks[i].empty()) continue;
    transcripts[i] =
        join_tracks(std::span(parts).subspan(first_of(i), tracks[i].size()), tracks[i], transcriber.decoding.nbest);
  }
  return transcripts;
}

}  // namespace ds
