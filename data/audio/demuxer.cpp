#include "data/audio/demuxer.h"

#include <map>
#include <span>
#include <vector>

#include "data/audio/truncation.h"

namespace ds::data {
namespace {

// Formats that hold their own sound. Playlists, manifests and scripts, which name other files, must never be here.
const std::map<std::string_view, Demuxer::Framing>& allowed_formats() {
  static const auto formats = [] {
    std::map<std::string_view, Demuxer::Framing> all;
    for (const char* name : {"aiff", "amr",        "ape", "au", "avi", "caf", "dss", "flac", "flv", "gsm", "ircam",
                             "mxf",  "nistsphere", "ogg", "rm", "shn", "tta", "voc", "w64",  "wav", "wv"})
      all[name] = Demuxer::Framing::strict;
    for (const char* name : {"aac", "ac3", "dts", "eac3", "loas", "mp3", "mpeg", "mpegts"})
      all[name] = Demuxer::Framing::loose;
    for (const char* name : {"asf", "matroska,webm", "mov,mp4,m4a,3gp,3g2,mj2"}) all[name] = Demuxer::Framing::indexed;
    return all;
  }();
  return formats;
}

// So that a look at a video's streams runs none of its pictures through a decoder.
const std::string& audio_decoders() {
  static const std::string names = [] {
    std::string all;
    void* place = nullptr;
    while (const AVCodec* codec = ffmpeg().av_codec_iterate(&place)) {
      if (codec->type == AVMEDIA_TYPE_AUDIO && ffmpeg().av_codec_is_decoder(codec) != 0)
        all += std::string(codec->name) + ',';
    }
    return all;
  }();
  return names;
}

AVIOContext* io_through(ByteCursor& cursor, bool can_seek) {
  constexpr int kBufferBytes = 1 << 15;
  const auto read = [](void* self, uint8_t* to, int count) {
    const int64_t got = static_cast<ByteCursor*>(self)->read(to, count, /*waits_for_all=*/false);
    return got > 0 ? static_cast<int>(got) : AVERROR_EOF;
  };
  const auto seek = [](void* self, int64_t offset, int whence) {
    auto& place = *static_cast<ByteCursor*>(self);
    return whence == AVSEEK_SIZE ? place.size() : place.seek(offset, whence & ~AVSEEK_FORCE);
  };
  auto* buffer = static_cast<uint8_t*>(allocated(ffmpeg().av_malloc(kBufferBytes)));
  return allocated(ffmpeg().avio_alloc_context(buffer, kBufferBytes, /*write_flag=*/0, &cursor, read, nullptr,
                                               can_seek ? +seek : nullptr));
}

}  // namespace

Demuxer::Demuxer(const ByteSource& bytes)
    : bytes_(bytes),
      cursor_(bytes),
      io_(io_through(cursor_, !bytes.is_pipe())),
      packet_(allocated(ffmpeg().av_packet_alloc())) {
  InputFormat* kind = recognise();
  AVFormatContext* format = allocated(ffmpeg().avformat_alloc_context());
  format->pb = io_.get();
  format->io_open = [](AVFormatContext*, AVIOContext**, const char*, int, AVDictionary**) { return AVERROR(EPERM); };
  ffmpeg().av_opt_set(format, "protocol_whitelist", "none", 0);
  ffmpeg().av_opt_set(format, "codec_whitelist", audio_decoders().c_str(), 0);
  const int status = ffmpeg().avformat_open_input(&format, "", kind, nullptr);
  format_.reset(format);
  cursor_.check();
  if (status < 0)
    fail("{} is damaged or cut short: it begins as {}, but cannot be opened", bytes.name(), kind->long_name);
  if (is("ogg") && !bytes.is_pipe()) require_whole_ogg(bytes);
  choose_track();
}

InputFormat* Demuxer::recognise() {
  InputFormat* kind = nullptr;
  const int score = ffmpeg().av_probe_input_buffer2(io_.get(), &kind, "", nullptr, 0, 0);
  cursor_.check();
  constexpr int kGuess = 1;
  if (score <= kGuess) fail("{} is not audio in any known format", bytes_.name());
  const auto allowed = allowed_formats().find(kind->name);
  if (allowed == allowed_formats().end()) {
    fail("{} is not audio in a supported format, but {}", bytes_.name(), kind->long_name);
  }
  framing_ = allowed->second;
  return kind;
}

void Demuxer::choose_track() {
  // FFmpeg is about to fill in lengths that are only estimates.
  std::vector<int64_t> declared_ticks;
  for (const AVStream* stream : std::span(format_->streams, format_->nb_streams))
    declared_ticks.push_back(stream->duration);
  const double file_seconds = static_cast<double>(format_->duration) / AV_TIME_BASE;
  ffmpeg().avformat_find_stream_info(format_.get(), nullptr);
  cursor_.check();
  for (AVStream* stream : std::span(format_->streams, format_->nb_streams)) {
    stream->discard = AVDISCARD_ALL;
    const auto is_default = [](const AVStream* track) { return (track->disposition & AV_DISPOSITION_DEFAULT) != 0; };
    if (stream->codecpar->codec_type != AVMEDIA_TYPE_AUDIO) continue;
    if (track_ == nullptr || (is_default(stream) && !is_default(track_))) track_ = stream;
  }
  if (track_ == nullptr) fail("{} has no sound track", bytes_.name());
  track_->discard = AVDISCARD_DEFAULT;

  declared_ticks.resize(format_->nb_streams);
  const bool is_alone = format_->nb_streams == 1;
  if (bytes_.is_pipe() || (is("asf") && !is_alone)) return;  // there each stream has the length of the longest
  if (is_alone && file_seconds > 0) declared_seconds_ = file_seconds;
  if (const int64_t ticks = declared_ticks[track_->index]; ticks > 0) declared_seconds_ = seconds(ticks);
}

const AVPacket* Demuxer::next() {
  for (;;) {
    ffmpeg().av_packet_unref(packet_.get());
    const int status = ffmpeg().av_read_frame(format_.get(), packet_.get());
    cursor_.check();
    if (status >= 0 && packet_->stream_index == track_->index && packet_->size > 0) return packet_.get();
    if (status >= 0 || status == AVERROR(EAGAIN)) continue;
    if (status != AVERROR_EOF && io_->eof_reached == 0) {
      fail("{} is damaged, or changes its format, near byte {} ({})", bytes_.name(), cursor_.offset(),
           ffmpeg().message(status));
    }
    broke_off_ = broke_off_ || status != AVERROR_EOF;
    return nullptr;
  }
}

void Demuxer::jump(const Place& place) {
  // Such a format has no index, and FFmpeg would build one by reading all that comes before.
  if ((format_->iformat->flags & AVFMT_GENERIC_INDEX) != 0 && !is("ogg"))
    ffmpeg().av_add_index_entry(track_, place.byte, place.time, 0, 0, AVINDEX_KEYFRAME);
  ffmpeg().av_seek_frame(format_.get(), track_->index, place.time, AVSEEK_FLAG_BACKWARD);
}

}  // namespace ds::data
