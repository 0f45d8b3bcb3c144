#include "data/audio/sound_file.h"

#include <algorithm>

namespace ds::data {

SoundFile::SoundFile(const ByteSource& bytes, SF_INFO format, int64_t offset, int64_t shown_bytes)
    : bytes_(bytes), cursor_(bytes, offset), shown_bytes_(shown_bytes), format_(format) {
  static SF_VIRTUAL_IO callbacks{
      .get_filelen = [](void* self) -> sf_count_t { return static_cast<SoundFile*>(self)->shown_bytes_; },
      .seek = [](sf_count_t to, int whence, void* self) -> sf_count_t {
        return static_cast<SoundFile*>(self)->cursor_.seek(to, whence);
      },
      .read = [](void* to, sf_count_t count, void* self) -> sf_count_t {
        auto& file = *static_cast<SoundFile*>(self);
        const int64_t left = std::max<int64_t>(file.shown_bytes_ - file.cursor_.offset(), 0);
        return left == 0 ? 0 : file.cursor_.read(to, std::min<int64_t>(count, left), /*waits_for_all=*/true);
      },
      .tell = [](void* self) -> sf_count_t { return static_cast<SoundFile*>(self)->cursor_.offset(); }};
  sound_.reset(sf_open_virtual(&callbacks, SFM_READ, &format_, this));
  cursor_.check();
}

std::unique_ptr<SoundFile> SoundFile::open(const ByteSource& bytes) {
  if (const std::optional<WavData> data = find_wav_data(bytes)) return open_wav(bytes, *data);
  // libsndfile is shown nothing else, because its MP3 decoder prints on our host's standard error.
  const std::string mark = bytes.read(0, 4);
  if (bytes.is_pipe() || (mark != "fLaC" && mark != "NIST" && mark != "FORM")) return nullptr;
  auto file = std::make_unique<SoundFile>(bytes, SF_INFO{}, 0, bytes.size());
  if (!file->sound_) return nullptr;
  // libsndfile 1.0 reports no error for a FLAC that is cut short. With no length to check against, FFmpeg must read it.
  if (file->is_flac() && !file->declares_length() &&
      std::string_view(sf_version_string()).starts_with("libsndfile-1.0."))
    return nullptr;
  if (mark == "NIST") require_whole_sphere(bytes, file->format_.frames);
  return file;
}

std::unique_ptr<SoundFile> SoundFile::open_bare(const ByteSource& bytes, SF_INFO format, int64_t offset) {
  auto file = std::make_unique<SoundFile>(bytes, format, offset, bytes.size() - offset);
  return file->sound_ ? std::move(file) : nullptr;
}

std::unique_ptr<SoundFile> SoundFile::open_wav(const ByteSource& bytes, const WavData& data) {
  require_whole_wav(bytes, data);
  const bool is_as_declared = !bytes.is_pipe() && !wav_runs_on(bytes, data);
  auto file = std::make_unique<SoundFile>(bytes, SF_INFO{}, 0, bytes.is_pipe() ? data.offset : bytes.size());
  SF_INFO format = file->format_;
  constexpr int kMp3 = 0x0082;  // SF_FORMAT_MPEG_LAYER_III, which libsndfile names from 1.1
  if (!file->sound_ || (format.format & SF_FORMAT_SUBMASK) == kMp3) return nullptr;
  if (is_as_declared) return file;
  if (sf_current_byterate(file->sound_.get()) % (format.samplerate * format.channels) != 0) return nullptr;  // ADPCM
  const int order = (format.format & SF_FORMAT_ENDMASK) == SF_ENDIAN_BIG ? SF_ENDIAN_BIG : SF_ENDIAN_LITTLE;
  format.format = SF_FORMAT_RAW | (format.format & SF_FORMAT_SUBMASK) | order;
  file = open_bare(bytes, format, data.offset);
  if (file && bytes.is_pipe() && data.size) file->doubted_ = data;
  return file;
}

int64_t SoundFile::read(float* frames, int64_t count) {
  if (doubted_) {
    const int64_t frame_bytes = sf_current_byterate(sound_.get()) / format_.samplerate;
    if (const int64_t left = *doubted_->size / frame_bytes - position_; left > 0) {
      count = std::min(count, left);
    } else if (wav_runs_on(bytes_, *doubted_)) {
      doubted_.reset();
    } else {
      return 0;
    }
  }
  const int64_t got = sf_readf_float(sound_.get(), frames, count);
  cursor_.check();
  if (sf_error(sound_.get()) != SF_ERR_NO_ERROR) throw Irregular(sf_strerror(sound_.get()));
  position_ += got;
  if (got == 0) require_end_as_declared();
  return got;
}

void SoundFile::require_end_as_declared() const {
  constexpr int64_t kRoomForTags = 4096;
  if (declares_length() && position_ < format_.frames) throw Irregular("it holds less audio than it declares");
  if (is_flac() && cursor_.offset() + kRoomForTags < cursor_.size()) throw Irregular("it holds more than it declares");
}

int64_t SoundFile::seek(int64_t frame) {
  if (format_.seekable == SF_FALSE) return 0;
  position_ = std::clamp<int64_t>(format_.frames - 1, 0, frame);
  // A FLAC that was cut from a longer one still numbers its frames as that did.
  if ((is_flac() && sf_seek(sound_.get(), 0, SEEK_SET) != 0) || sf_seek(sound_.get(), position_, SEEK_SET) != position_)
    throw Irregular("its samples are not where it declares");
  return position_;
}

std::optional<int64_t> SoundFile::count_frames() {
  if (!declares_length()) return std::nullopt;
  if (is_flac()) {
    std::vector<float> last(format_.channels);
    seek(format_.frames - 1);
    read(last.data(), 1);
    require_end_as_declared();
  }
  return format_.frames;
}

}  // namespace ds::data
