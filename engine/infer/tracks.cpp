#include "engine/infer/tracks.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace ds {

using ChannelKind = ChannelChoice::Kind;

std::vector<Track> tracks_of(const data::AudioSource& recording, ChannelChoice choice) try {
  if (choice.kind == ChannelKind::mix || choice.kind == ChannelKind::one) return {lone_track_of(recording, choice)};
  std::vector<int> channels;
  if (choice.kind == ChannelKind::each) {
    channels.resize(data::probe_audio(recording).channels);
    std::iota(channels.begin(), channels.end(), 0);
  } else {
    const data::ChannelMeter meter = data::measure_channels(recording);
    channels = meter.separate_channels();
    if (channels.empty()) return {{recording.only(meter.audible_channel())}};
  }
  std::vector<Track> tracks;
  tracks.reserve(channels.size());
  for (const int channel : channels) tracks.push_back({recording.only(channel), channel});
  return tracks;
} catch (const Error& error) {
  throw data::BadAudio(error.what());
}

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

TrackCutter::TrackCutter(const std::vector<Track>& tracks, int sample_rate, data::CutRules rules) {
  rules.keeps_clips_whole = tracks.size() == 1;  // or each side of a short call would be one long turn
  for (const Track& track : tracks) lanes_.emplace_back(track, sample_rate, rules);
}

bool TrackCutter::finished() const {
  return std::all_of(lanes_.begin(), lanes_.end(),
                     [](const Lane& lane) { return !lane.waiting && lane.cutter.finished(); });
}

std::optional<data::Piece> TrackCutter::next() {
  Lane* earliest = nullptr;
  for (Lane& lane : lanes_) {
    if (!lane.waiting && !lane.cutter.finished() && !(lane.waiting = lane.cutter.next())) return std::nullopt;
    if (lane.waiting && (earliest == nullptr || lane.waiting->sound_start < earliest->waiting->sound_start))
      earliest = &lane;
  }
  if (earliest == nullptr) return std::nullopt;
  earliest->waiting->channel = earliest->channel;
  return std::exchange(earliest->waiting, std::nullopt);
}

double TrackCutter::seconds() const {
  double least = INFINITY;
  for (const Lane& lane : lanes_) least = std::min(least, lane.waiting ? lane.waiting->start : lane.cutter.seconds());
  return least;
}

}  // namespace ds
