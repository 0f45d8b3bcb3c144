#include "data/audio/media_file.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "data/audio/codec.h"
#include "data/audio/level.h"
#include "data/audio/restarts.h"

namespace ds::data {
namespace {

// In seconds. A clip of the usual length is decoded in one go.
constexpr int64_t kFirstRestart = 30, kBetweenRestarts = 10, kAfterFailedRestart = 2;

// A fresh decoder that listens in for a second, to learn whether it can take over.
struct Relief {
  Codec codec;
  Restart restart;
  int64_t frames_heard = 0;
  double energy = 0, error = 0;  // of the second half

  void hear(const AVPacket& packet, std::span<const float> expected) {
    std::vector<float> samples;
    codec.decode(&packet, samples);
    ++restart.packets;
    restart.energy = data::energy(samples);
    frames_heard += std::ssize(expected) / codec.format().channels;
    if (frames_heard < codec.format().sample_rate / 2) return;
    if (samples.size() != expected.size()) error = INFINITY;
    for (size_t i = 0; i < std::min(samples.size(), expected.size()); ++i) samples[i] -= expected[i];
    energy += data::energy(expected);
    error += data::energy(samples);
  }
  bool is_ready() const { return frames_heard >= codec.format().sample_rate; }
  // Within 20 dB. In silence, any two decoders would agree.
  bool agrees() const { return 100 * error < energy; }
};

class MediaFile : public FrameReader {
 public:
  explicit MediaFile(const ByteSource& bytes) : bytes_(bytes) { start(); }

  int sample_rate() const override { return codec_->format().sample_rate; }
  int channels() const override { return codec_->format().channels; }

  int64_t read(float* frames, int64_t count) override {
    while (taken_ == held_.size() && !ended_) {
      held_.clear();
      taken_ = 0;
      decode_packet();
    }
    if (const int64_t zeros = std::min(silence_, count); zeros > 0) {
      std::fill_n(frames, zeros * channels(), 0.0F);
      silence_ -= zeros;
      return zeros;
    }
    if (taken_ == held_.size()) require_whole();
    const size_t values = std::min<size_t>(count * channels(), held_.size() - taken_);
    std::copy_n(held_.data() + taken_, values, frames);
    taken_ += values;
    return static_cast<int64_t>(values) / channels();
  }

  int64_t seek(int64_t frame) override {
    restarts_ = Restarts::of(bytes_);
    const std::vector<Restart> near = restarts_->before(frame);
    if (near.empty()) return 0;
    // A demuxer needs a few packets to find its feet, and may miss its mark, as in a chained Ogg.
    if (near.size() == 2) demuxer_->jump(near.front().first);
    for (int attempt = 0; attempt < 2; ++attempt) {
      if (resume_at(near.back())) return frames_;
      start();
    }
    return 0;
  }

  // Large corpora come as MP3 and Ogg, whose packets say how much they hold.
  std::optional<int64_t> count_frames() override {
    const bool is_mp3 = demuxer_->is("mp3");
    if ((!is_mp3 && !demuxer_->is("ogg")) || bytes_.is_pipe()) return std::nullopt;
    while (frames_ < sample_rate() / 10 && !ended_) decode_packet();  // past the encoder's delay
    const auto frames_in = [&](int64_t ticks) { return std::llround(demuxer_->seconds(ticks) * sample_rate()); };
    while (const AVPacket* packet = demuxer_->next()) {
      if (packet->pts != end_time_ || packet->duration <= 1) return std::nullopt;
      end_time_ += packet->duration;
      sound_ticks_ += packet->duration;
      frames_ += frames_in(packet->duration) - (is_mp3 ? padding_in(*packet) : 0);
    }
    const bool is_as_declared = !is_mp3 || demuxer_->seconds(sound_ticks_) == demuxer_->declared_seconds();
    return is_as_declared && !ended_ && !demuxer_->broke_off() ? std::optional(frames_) : std::nullopt;
  }

 private:
  static int64_t padding_in(const AVPacket& packet) {
    SideDataSize size = 0;
    const uint8_t* skips = ffmpeg().av_packet_get_side_data(&packet, AV_PKT_DATA_SKIP_SAMPLES, &size);
    return static_cast<int64_t>(integer_at(std::string_view(reinterpret_cast<const char*>(skips), size), 4, 4));
  }

  void start() {
    codec_.reset();
    held_.clear();
    frames_ = sound_ticks_ = silence_ = 0;
    ended_ = false;
    demuxer_.emplace(bytes_);
    while (held_.empty() && !ended_) decode_packet();
    if (held_.empty() && (codec_ || demuxer_->broke_off())) fail("{} is damaged or cut short", bytes_.name());
    if (held_.empty()) fail("{} has a header but no samples", bytes_.name());
    first_fault_.reset();  // a recording of a broadcast starts inside a frame
    next_restart_ = kFirstRestart * sample_rate();
  }

  void decode_packet() {
    const AVPacket* packet = demuxer_->next();
    ended_ = packet == nullptr;
    if (ended_ && !codec_) return;
    // Only by now may the demuxer know the encoding.
    if (!codec_) codec_.emplace(demuxer_->track(), FrameFormat(), bytes_.name());
    const size_t before = held_.size();
    const bool is_sound = codec_->decode(packet, held_);
    if (!is_sound || (ended_ && (demuxer_->broke_off() || codec_->last_was_partial())))
      first_fault_ = first_fault_.value_or(frames_);
    const std::span<const float> made = std::span(held_).subspan(before);
    if (!ended_ && !made.empty()) keep_time(*packet);
    frames_ += made.empty() ? 0 : std::ssize(made) / channels();
    if (ended_) return;
    if (is_sound) sound_ticks_ += packet->duration;
    if (packet->pts != AV_NOPTS_VALUE) end_time_ = packet->pts + packet->duration;
    if (frames_ > 0 && next_restart_ > 0 && !bytes_.is_pipe()) prepare_restart(*packet, made);
    last_byte_ = packet->pos;
  }

  // A video's sound may start late, and a call's recorder writes nothing in a pause. Subtitles must not come early.
  void keep_time(const AVPacket& packet) {
    constexpr double kLeastGap = 0.25;
    if (demuxer_->framing() != Demuxer::Framing::indexed || packet.pts == AV_NOPTS_VALUE) return;
    const double due = demuxer_->seconds(packet.pts) - demuxer_->start_seconds();
    // A few bytes must not be able to claim days.
    const double believable = 3600 + static_cast<double>(bytes_.size()) / 100;
    if (due < seconds(frames_) + kLeastGap || due > believable) return;
    silence_ = std::llround(due * sample_rate()) - frames_;
    frames_ += silence_;
  }

  void prepare_restart(const AVPacket& packet, std::span<const float> made) {
    if (!relief_) {
      const bool can_be_found = packet.pos > last_byte_ && packet.dts != AV_NOPTS_VALUE;
      if (frames_ < next_restart_ || !can_be_found) return;
      relief_ = Relief{fresh_codec(), {.first = {packet.pos, packet.dts, packet.size}}};
    }
    relief_->hear(packet, made);
    if (!relief_->is_ready()) return;
    next_restart_ = frames_ + kAfterFailedRestart * sample_rate();
    if (relief_->agrees()) {
      relief_->restart.frame = frames_;
      relief_->restart.sound_ticks = sound_ticks_;
      if (restarts_) restarts_->add(relief_->restart);
      take_over(std::move(relief_->codec), relief_->restart);
    }
    relief_.reset();
  }

  bool resume_at(const Restart& restart) {
    const AVPacket* packet = demuxer_->next();
    while (packet != nullptr && packet->pos < restart.first.byte) packet = demuxer_->next();
    if (packet == nullptr || packet->pos != restart.first.byte || packet->size != restart.first.size) return false;
    Codec codec = fresh_codec();
    for (int heard = 0; heard < restart.packets; ++heard) {
      if (heard > 0 && (packet = demuxer_->next()) == nullptr) return false;
      held_.clear();
      codec.decode(packet, held_);
    }
    if (energy(held_) != restart.energy) return false;
    held_.clear();
    silence_ = 0;
    last_byte_ = packet->pos;
    take_over(std::move(codec), restart);
    return true;
  }

  Codec fresh_codec() const { return {demuxer_->track(), codec_->format(), bytes_.name()}; }

  void take_over(Codec codec, const Restart& restart) {
    codec_ = std::move(codec);
    frames_ = restart.frame;
    sound_ticks_ = restart.sound_ticks;
    next_restart_ = frames_ + kBetweenRestarts * sample_rate();
  }

  // Tags between frames look like faults, and a file that was cut from a longer one may keep its length. It takes both
  // to show damage.
  void require_whole() const {
    constexpr double kRounding = 0.001, kMostPadding = 0.5;
    const std::optional<double> declared = demuxer_->declared_seconds();
    const double held = std::max(seconds(frames_), demuxer_->seconds(sound_ticks_));
    const Demuxer::Framing framing = demuxer_->framing();
    if (first_fault_ && (declared ? held + kRounding < *declared : framing != Demuxer::Framing::loose))
      fail("{} is damaged or cut short near {:.2f} s", bytes_.name(), seconds(*first_fault_));
    if (framing == Demuxer::Framing::indexed && std::max(held, demuxer_->seconds(end_time_)) + kMostPadding < declared)
      fail("{} is damaged or cut short: it declares {:.2f} s but holds {:.2f} s", bytes_.name(), *declared, held);
  }

  double seconds(int64_t frames) const { return static_cast<double>(frames) / sample_rate(); }

  const ByteSource& bytes_;
  std::optional<Demuxer> demuxer_;
  std::optional<Codec> codec_;
  std::vector<float> held_;
  size_t taken_ = 0;
  int64_t silence_ = 0;  // frames that are due before `held_`
  bool ended_ = false;

  int64_t frames_ = 0;                     // decoded, those in `held_` included
  int64_t sound_ticks_ = 0;                // the length of the packets that had no fault, in the track's time base
  int64_t end_time_ = 0, last_byte_ = -1;  // of the last packet
  std::optional<int64_t> first_fault_;

  std::shared_ptr<Restarts> restarts_;  // only for a reader that seeks
  std::optional<Relief> relief_;
  int64_t next_restart_ = 0;
};

}  // namespace

std::unique_ptr<FrameReader> open_media_file(const ByteSource& bytes) { return std::make_unique<MediaFile>(bytes); }

}  // namespace ds::data
