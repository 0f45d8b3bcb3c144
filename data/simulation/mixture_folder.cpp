#include "data/simulation/mixture_folder.h"

#include <algorithm>
#include <cmath>

#include "common/file.h"

namespace ds::data {
namespace {

namespace fs = std::filesystem;

// Mono, 16 bits.
std::string as_wav(std::span<const float> samples, int sample_rate) {
  const auto size = static_cast<uint32_t>(2 * samples.size());
  std::string bytes;
  bytes.reserve(44 + size);
  const auto put = [&bytes](int width, std::initializer_list<int64_t> values) {
    for (const int64_t value : values) {
      for (int i = 0; i < width; ++i) bytes += static_cast<char>(value >> (8 * i));
    }
  };
  bytes += "RIFF";
  put(4, {36 + size});
  bytes += "WAVEfmt ";
  put(4, {16});
  put(2, {/*PCM*/ 1, /*channels*/ 1});
  put(4, {sample_rate, /*bytes a second*/ 2 * sample_rate});
  put(2, {/*bytes a sample*/ 2, /*bits*/ 16});
  bytes += "data";
  put(4, {size});
  for (const float sample : samples) put(2, {std::clamp<int64_t>(std::lrint(sample * 32768), -32768, 32767)});
  return bytes;
}

}  // namespace

MixtureFolder::MixtureFolder(const fs::path& folder, int sample_rate) : sample_rate_(sample_rate) {
  try {
    if (fs::exists(folder) && !fs::is_empty(folder))
      fail("{} is not empty; remove it or choose another folder", folder.string());
    is_new_ = !fs::exists(folder);
    fs::create_directories(folder / "wav");
    folder_ = fs::canonical(folder);  // Kaldi's tools start relative paths at the working directory
  } catch (const fs::filesystem_error& error) {
    fail("cannot create {}: {}", folder.string(), error.code().message());
  }
}

MixtureFolder::~MixtureFolder() {
  if (finished_) return;
  std::error_code unreported;  // the failure that led here matters more
  for (const std::string& name : written_) fs::remove_all(folder_ / name, unreported);
  if (is_new_) fs::remove(folder_, unreported);
}

void MixtureFolder::add(const std::string& id, const Mixture& mixture) {
  const fs::path audio = folder_ / "wav" / (id + ".wav");
  File::create(audio).write(as_wav(mixture.samples, sample_rate_));
  index_ += fmt::format("{} {}\n", id, audio.string());
  durations_ += fmt::format("{} {}\n", id, static_cast<double>(mixture.samples.size()) / sample_rate_);
  rttm_ += as_rttm(id, mixture.turns);
  for (const Turn& turn : mixture.turns)
    segments_[fmt::format("{}_{}_{:07.0f}_{:07.0f}", turn.speaker, id, 100 * turn.start, 100 * turn.end)] = {id, turn};
}

void MixtureFolder::finish() {
  std::string segments, utt2spk, spk2utt;
  std::map<std::string, std::string> utterances_of;
  for (const auto& [id, segment] : segments_) {
    segments += fmt::format("{} {} {:.3f} {:.3f}\n", id, segment.recording, segment.turn.start, segment.turn.end);
    utt2spk += fmt::format("{} {}\n", id, segment.turn.speaker);
    utterances_of[segment.turn.speaker] += ' ' + id;
  }
  for (const auto& [speaker, utterances] : utterances_of) spk2utt += fmt::format("{}{}\n", speaker, utterances);
  write("segments", segments);
  write("utt2spk", utt2spk);
  write("spk2utt", spk2utt);
  write("reco2dur", durations_);
  write("rttm", rttm_);
  write("wav.scp", index_);
  finished_ = true;
}

void MixtureFolder::write(const std::string& name, std::string_view bytes) {
  written_.push_back(name);
  AtomicFile file(folder_ / name);
  file.write(bytes);
  file.commit();
}

}  // namespace ds::data
