#include "data/audio/sound_file.h"

#include <limits>
#include <mutex>
#include <shared_mutex>

#include "data/audio/conversion.h"

namespace ds::data {

SoundFile::SoundFile(const AudioSource& source)
    : file_(source), bare_rate_(source.bare_rate()), container_(bare_rate_ ? Container() : inspect_container(file_)) {
  const std::string name = source.name();
  if (file_.size() == 0) fail("{} is empty", name);
  if (!container_.unsupported.empty()) {
    fail("{} is {}, which is not supported; convert it with: {}", name, container_.unsupported,
         conversion_command(name));
  }
  if (container_.cut_short) fail("{} is cut short: it holds less audio than it declares", name);

  // libsndfile keeps the cause of a failed open in a global, so a failure is repeated with no other open under way.
  static std::shared_mutex opening;
  if (const std::shared_lock together(opening); try_open()) return;
  const std::unique_lock alone(opening);
  if (try_open()) return;
  if (container_.is_mp3 || sf_error(nullptr) == SF_ERR_UNRECOGNISED_FORMAT)
    fail("{} is not audio in any known format", name);
  fail("{} cannot be read as audio ({})", name, sf_strerror(nullptr));
}

bool SoundFile::try_open() {
  static SF_VIRTUAL_IO callbacks{
      .get_filelen = [](void* self) -> sf_count_t { return static_cast<SoundFile*>(self)->file_.size(); },
      .seek = [](sf_count_t offset, int whence, void* self) -> sf_count_t {
        return static_cast<SoundFile*>(self)->seek_bytes(offset, whence);
      },
      .read = [](void* bytes, sf_count_t count, void* self) -> sf_count_t {
        return static_cast<SoundFile*>(self)->read_bytes(static_cast<char*>(bytes), count);
      },
      .tell = [](void* self) -> sf_count_t { return static_cast<SoundFile*>(self)->offset_; }};
  offset_ = 0;
  format_ = {};
  if (bare_rate_) format_ = {.samplerate = *bare_rate_, .channels = 1, .format = SF_FORMAT_RAW | SF_FORMAT_FLOAT};
  if (container_.is_mp3) {
    mp3_ = Mp3Stream::open(callbacks, this, format_);
  } else {
    sound_.reset(sf_open_virtual(&callbacks, SFM_READ, &format_, this));
  }
  if (read_failure_) std::rethrow_exception(read_failure_);
  return sound_ != nullptr || mp3_ != nullptr;
}

int64_t SoundFile::read(float* frames, int64_t count) {
  const int64_t got = mp3_ ? mp3_->read(frames, count) : sf_readf_float(sound_.get(), frames, count);
  if (read_failure_) std::rethrow_exception(read_failure_);
  return got;
}

const char* SoundFile::damage() const {
  if (mp3_) return mp3_->damage();
  return sf_error(sound_.get()) == SF_ERR_NO_ERROR ? nullptr : sf_strerror(sound_.get());
}

int64_t SoundFile::seek_bytes(int64_t offset, int whence) {
  const int64_t origin = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? offset_ : file_.size();
  if (offset < -origin || offset > std::numeric_limits<int64_t>::max() / 2 - origin) return -1;
  return offset_ = origin + offset;
}

int64_t SoundFile::read_bytes(char* bytes, int64_t count) noexcept {
  int64_t got = 0;
  try {
    got = file_.read(offset_, bytes, count);
  } catch (...) {
    read_failure_ = std::current_exception();
  }
  for (const auto& [place, shown] : container_.mended) {
    const int64_t at = place - offset_;
    for (int64_t i = std::max<int64_t>(at, 0); i < std::min(at + std::ssize(shown), got); ++i) bytes[i] = shown[i - at];
  }
  offset_ += got;
  return got;
}

}  // namespace ds::data
