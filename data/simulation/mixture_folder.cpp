#include "data/simulation/mixture_folder.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <cstdlib>
#include <deque>

#include "common/file.h"

namespace ds::data {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 6> kMixtureLists = {"segments", "utt2spk", "spk2utt",
                                                           "reco2dur", "rttm",    "wav.scp"};

// Another file would be lost with the old audio, or be read as a part of the new directory.
void require_only_mixtures(const fs::path& folder) {
  const auto refuse = [&](const fs::path& other) {
    fail("{} holds {}, which no simulation wrote; give a new or empty folder", folder.string(),
         other.lexically_relative(folder).string());
  };
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (name == "wav" && !entry.is_symlink()) {
      for (const fs::directory_entry& audio : fs::directory_iterator(entry)) {
        if (!audio.is_regular_file() || audio.path().extension() != ".wav" ||
            !audio.path().filename().string().starts_with(kMixturePrefix))
          refuse(audio);
      }
    } else if (!name.starts_with('.') && std::count(kMixtureLists.begin(), kMixtureLists.end(), name) == 0) {
      refuse(entry);
    }
  }
}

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
    is_new_ = fs::create_directories(folder);
    require_only_mixtures(folder);
    folder_ = fs::canonical(folder);  // Kaldi's tools start relative paths at the working directory
    std::string name = folder_ / "unfinished-XXXXXX";
    if (::mkdtemp(name.data()) == nullptr) throw fs::filesystem_error("", {errno, std::generic_category()});
    unfinished_ = name;
    fs::create_directory(unfinished_ / "wav");
  } catch (const fs::filesystem_error& error) {
    fail("cannot create {}: {}", folder.string(), error.code().message());
  }
}

MixtureFolder::~MixtureFolder() {
  std::error_code unreported;  // a failure that led here matters more
  fs::remove_all(unfinished_, unreported);
  if (is_new_) fs::remove(folder_, unreported);  // only if it is empty
}

void MixtureFolder::add(const std::string& id, const Mixture& mixture) {
  const fs::path audio = "wav/" + id + ".wav";
  File::create(unfinished_ / audio).write(as_wav(mixture.samples, sample_rate_));
  index_ += fmt::format("{} {}\n", id, (folder_ / audio).string());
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
  const std::array<std::string_view, kMixtureLists.size()> texts = {segments,   utt2spk, spk2utt,
                                                                    durations_, rttm_,   index_};
  std::deque<AtomicFile> lists;
  for (size_t i = 0; i < texts.size(); ++i) lists.emplace_back(folder_ / kMixtureLists[i]).write(texts[i]);
  // All is on the disk by now, so only renaming is left to fail.
  if (fs::exists(folder_ / "wav")) fs::rename(folder_ / "wav", unfinished_ / "replaced");
  fs::rename(unfinished_ / "wav", folder_ / "wav");
  for (AtomicFile& list : lists) list.commit();
}

}  // namespace ds::data
