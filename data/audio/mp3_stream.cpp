#include "data/audio/mp3_stream.h"

#include <mpg123.h>

#include <new>

namespace ds::data {

void Mp3Stream::Delete::operator()(mpg123_handle* decoder) const { mpg123_delete(decoder); }

std::unique_ptr<Mp3Stream> Mp3Stream::open(const SF_VIRTUAL_IO& io, void* file, SF_INFO& format) {
  auto stream = std::make_unique<Mp3Stream>();
  stream->io_ = io;
  stream->file_ = file;
  stream->decoder_.reset(mpg123_new(nullptr, nullptr));
  mpg123_handle* decoder = stream->decoder_.get();
  if (decoder == nullptr) throw std::bad_alloc();

  const auto read_bytes = [](void* handle, void* bytes, size_t count) -> ssize_t {
    const auto& self = *static_cast<Mp3Stream*>(handle);
    return self.io_.read(bytes, static_cast<sf_count_t>(count), self.file_);
  };
  const auto seek_bytes = [](void* handle, off_t offset, int whence) -> off_t {
    const auto& self = *static_cast<Mp3Stream*>(handle);
    return self.io_.seek(offset, whence, self.file_);
  };
  mpg123_param(decoder, MPG123_FLAGS, MPG123_QUIET | MPG123_FORCE_FLOAT | MPG123_GAPLESS | MPG123_NO_FRANKENSTEIN, 0);
  mpg123_replace_reader_handle(decoder, read_bytes, seek_bytes, nullptr);
  long rate = 0;
  if (mpg123_open_handle(decoder, stream.get()) != MPG123_OK ||
      mpg123_getformat(decoder, &rate, &stream->channels_, nullptr) != MPG123_OK)
    return nullptr;

  const off_t length = mpg123_length(decoder);
  format = {.frames = length < 0 ? SF_COUNT_MAX : length,
            .samplerate = static_cast<int>(rate),
            .channels = stream->channels_,
            .format = SF_FORMAT_MPEG | SF_FORMAT_MPEG_LAYER_III,
            .seekable = SF_TRUE};
  return stream;
}

bool Mp3Stream::seek(int64_t frame) { return mpg123_seek(decoder_.get(), frame, SEEK_SET) == frame; }

int64_t Mp3Stream::read(float* frames, int64_t count) {
  const size_t frame_bytes = channels_ * sizeof(float);
  size_t bytes = 0;
  switch (mpg123_read(decoder_.get(), frames, count * frame_bytes, &bytes)) {
    case MPG123_OK:
    case MPG123_DONE: damage_ = nullptr; break;
    case MPG123_NEW_FORMAT: damage_ = "its sample rate or its channels change"; break;
    default: damage_ = mpg123_strerror(decoder_.get());
  }
  return static_cast<int64_t>(bytes / frame_bytes);
}

}  // namespace ds::data
