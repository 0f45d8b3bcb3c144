#include "data/audio/codec.h"

#include "common/error.h"
#include "data/audio/limits.h"

namespace ds::data {
namespace {

#if DS_FFMPEG_HAS_LAYOUTS
int channels_of(const auto& source) { return source.ch_layout.nb_channels; }

SwrContext* new_converter(const AVFrame& frame, FrameFormat wanted) {
  AVChannelLayout from, to;
  ffmpeg().av_channel_layout_default(&from, channels_of(frame));
  ffmpeg().av_channel_layout_default(&to, wanted.channels);
  SwrContext* converter = nullptr;
  ffmpeg().swr_alloc_set_opts2(&converter, &to, AV_SAMPLE_FMT_FLT, wanted.sample_rate, &from,
                               static_cast<AVSampleFormat>(frame.format), frame.sample_rate, 0, nullptr);
  return converter;
}
#else
int channels_of(const auto& source) { return source.channels; }

SwrContext* new_converter(const AVFrame& frame, FrameFormat wanted) {
  const auto layout = ffmpeg().av_get_default_channel_layout;
  SwrContext* converter = allocated(ffmpeg().swr_alloc_set_opts(
      nullptr, layout(wanted.channels), AV_SAMPLE_FMT_FLT, wanted.sample_rate, layout(frame.channels),
      static_cast<AVSampleFormat>(frame.format), frame.sample_rate, 0, nullptr));
  // Not every count has a layout.
  ffmpeg().av_opt_set(converter, "ich", std::to_string(frame.channels).c_str(), 0);
  ffmpeg().av_opt_set(converter, "och", std::to_string(wanted.channels).c_str(), 0);
  return converter;
}
#endif

}  // namespace

Codec::Codec(const AVStream& track, FrameFormat format, const std::string& name)
    : format_(format), frame_(allocated(ffmpeg().av_frame_alloc())) {
  const AVCodecParameters& given = *track.codecpar;
  const AVCodec* decoder = ffmpeg().avcodec_find_decoder(given.codec_id);
  if (decoder == nullptr) {
    fail("{} has sound in an encoding that FFmpeg cannot decode ({}, tag 0x{:04X})", name,
         ffmpeg().avcodec_get_name(given.codec_id), given.codec_tag);
  }
  context_.reset(allocated(ffmpeg().avcodec_alloc_context3(decoder)));
  int status = ffmpeg().avcodec_parameters_to_context(context_.get(), &given);
  context_->pkt_timebase = track.time_base;
  if (given.codec_id == AV_CODEC_ID_FLAC) context_->err_recognition = AV_EF_CRCCHECK | AV_EF_EXPLODE;
  if (status >= 0) status = ffmpeg().avcodec_open2(context_.get(), decoder, nullptr);
  if (status < 0) fail("{} cannot be read as {} audio ({})", name, decoder->name, ffmpeg().message(status));
}

bool Codec::decode(const AVPacket* packet, std::vector<float>& samples) {
  const bool is_mp3 = packet != nullptr && context_->codec_id == AV_CODEC_ID_MP3;
  if (is_mp3) context_->bit_rate = 0;  // the decoder then gives this frame's
  bool is_sound = ffmpeg().avcodec_send_packet(context_.get(), packet) >= 0;
  int status = 0;
  while ((status = ffmpeg().avcodec_receive_frame(context_.get(), frame_.get())) >= 0) {
    is_sound = follow_format(samples) && is_sound;
    convert(frame_.get(), samples);
  }
  if (packet == nullptr) convert(nullptr, samples);
  if (is_mp3 && context_->sample_rate > 0)
    last_was_partial_ = packet->size < context_->frame_size * context_->bit_rate / 8 / context_->sample_rate;
  is_sound = is_sound && (status == AVERROR(EAGAIN) || status == AVERROR_EOF);
  if (is_sound || (context_->codec_id != AV_CODEC_ID_AMR_NB && context_->codec_id != AV_CODEC_ID_AMR_WB))
    return is_sound;
  // Phones send no speech frames in a pause. FFmpeg refuses what they do send, and would drop that time.
  constexpr int kAmrFramesPerSecond = 50;
  if (format_.channels == 0) format_ = {context_->sample_rate, channels_of(*context_)};
  samples.resize(samples.size() + static_cast<size_t>(format_.sample_rate / kAmrFramesPerSecond * format_.channels));
  return true;
}

bool Codec::follow_format(std::vector<float>& samples) {
  const int rate = frame_->sample_rate, channels = channels_of(*frame_);
  if (converter_ && converted_ == std::tuple(frame_->format, rate, channels)) return true;
  convert(nullptr, samples);
  converter_.reset();
  if (format_.channels == 0) format_ = {rate, channels};
  if (rate != format_.sample_rate && (rate < kMinSampleRate || rate > kMaxSampleRate)) return false;
  converter_.reset(new_converter(*frame_, format_));
  if (converter_ && ffmpeg().swr_init(converter_.get()) < 0) converter_.reset();
  converted_ = {frame_->format, rate, channels};
  return converter_ != nullptr;
}

void Codec::convert(const AVFrame* frame, std::vector<float>& samples) {
  if (!converter_) return;
  const int count = frame != nullptr ? frame->nb_samples : 0;
  const int room = std::max(ffmpeg().swr_get_out_samples(converter_.get(), count), 1);
  const size_t before = samples.size(), channels = format_.channels;
  samples.resize(before + room * channels);
  auto* to = reinterpret_cast<uint8_t*>(&samples[before]);
  auto** from = frame != nullptr ? const_cast<const uint8_t**>(frame->extended_data) : nullptr;
  samples.resize(before + std::max(ffmpeg().swr_convert(converter_.get(), &to, room, from, count), 0) * channels);
}

}  // namespace ds::data
