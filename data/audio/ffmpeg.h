// FFmpeg's libraries. They bring a hundred others, so they are loaded only for a file that needs them.
#pragma once

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libavutil/opt.h>
#include <libswresample/swresample.h>
}

#include <memory>
#include <string>

#include "common/shared_library.h"

// FFmpeg 5.1 brought AVChannelLayout. Ubuntu 22.04 has 4.4.
#define DS_FFMPEG_HAS_LAYOUTS (LIBAVUTIL_VERSION_INT >= AV_VERSION_INT(57, 28, 100))

namespace ds::data {

#if LIBAVFORMAT_VERSION_MAJOR >= 59
using InputFormat = const AVInputFormat;
using SideDataSize = size_t;
#else
using InputFormat = AVInputFormat;
using SideDataSize = int;
#endif

// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member
#define DS_FFMPEG_FUNCTION(name) decltype(&::name) name = library.function<decltype(&::name)>(#name)

struct Ffmpeg {
  Ffmpeg();

  std::string message(int error) const;

  bool host_uses_it;
  SharedLibrary library;  // libavformat, through which the symbols of the others are found
  DS_FFMPEG_FUNCTION(av_add_index_entry);
  DS_FFMPEG_FUNCTION(av_codec_is_decoder);
  DS_FFMPEG_FUNCTION(av_codec_iterate);
  DS_FFMPEG_FUNCTION(av_frame_alloc);
  DS_FFMPEG_FUNCTION(av_frame_free);
  DS_FFMPEG_FUNCTION(av_free);
  DS_FFMPEG_FUNCTION(av_log_set_level);
  DS_FFMPEG_FUNCTION(av_malloc);
  DS_FFMPEG_FUNCTION(av_opt_set);
  DS_FFMPEG_FUNCTION(av_packet_alloc);
  DS_FFMPEG_FUNCTION(av_packet_free);
  DS_FFMPEG_FUNCTION(av_packet_get_side_data);
  DS_FFMPEG_FUNCTION(av_packet_unref);
  DS_FFMPEG_FUNCTION(av_probe_input_buffer2);
  DS_FFMPEG_FUNCTION(av_read_frame);
  DS_FFMPEG_FUNCTION(av_seek_frame);
  DS_FFMPEG_FUNCTION(av_strerror);
  DS_FFMPEG_FUNCTION(avcodec_alloc_context3);
  DS_FFMPEG_FUNCTION(avcodec_find_decoder);
  DS_FFMPEG_FUNCTION(avcodec_free_context);
  DS_FFMPEG_FUNCTION(avcodec_get_name);
  DS_FFMPEG_FUNCTION(avcodec_open2);
  DS_FFMPEG_FUNCTION(avcodec_parameters_to_context);
  DS_FFMPEG_FUNCTION(avcodec_receive_frame);
  DS_FFMPEG_FUNCTION(avcodec_send_packet);
  DS_FFMPEG_FUNCTION(avformat_alloc_context);
  DS_FFMPEG_FUNCTION(avformat_close_input);
  DS_FFMPEG_FUNCTION(avformat_find_stream_info);
  DS_FFMPEG_FUNCTION(avformat_open_input);
  DS_FFMPEG_FUNCTION(avio_alloc_context);
  DS_FFMPEG_FUNCTION(avio_context_free);
  DS_FFMPEG_FUNCTION(swr_convert);
  DS_FFMPEG_FUNCTION(swr_free);
  DS_FFMPEG_FUNCTION(swr_get_out_samples);
  DS_FFMPEG_FUNCTION(swr_init);
#if DS_FFMPEG_HAS_LAYOUTS
  DS_FFMPEG_FUNCTION(av_channel_layout_default);
  DS_FFMPEG_FUNCTION(swr_alloc_set_opts2);
#else
  DS_FFMPEG_FUNCTION(av_get_default_channel_layout);
  DS_FFMPEG_FUNCTION(swr_alloc_set_opts);
#endif
};

#undef DS_FFMPEG_FUNCTION

// Throws, naming the package, if it is not installed.
const Ffmpeg& ffmpeg();

struct FfmpegFree {
  void operator()(AVCodecContext* codec) const { ffmpeg().avcodec_free_context(&codec); }
  void operator()(AVFormatContext* format) const { ffmpeg().avformat_close_input(&format); }
  void operator()(AVFrame* frame) const { ffmpeg().av_frame_free(&frame); }
  void operator()(AVPacket* packet) const { ffmpeg().av_packet_free(&packet); }
  void operator()(SwrContext* converter) const { ffmpeg().swr_free(&converter); }
  void operator()(AVIOContext* io) const {
    ffmpeg().av_free(io->buffer);
    ffmpeg().avio_context_free(&io);
  }
};

template <class T>
using FfmpegPointer = std::unique_ptr<T, FfmpegFree>;

template <class T>
T* allocated(T* pointer) {
  if (pointer == nullptr) throw std::bad_alloc();
  return pointer;
}

}  // namespace ds::data
