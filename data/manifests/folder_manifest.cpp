#include "data/manifests/folder_manifest.h"

#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include "common/strings.h"
#include "common/text_file.h"
#include "data/audio/folder.h"
#include "data/kaldi/table.h"
#include "data/manifests/paths.h"
#include "data/manifests/timed_manifest.h"
#include "data/text/written_transcript.h"
#include "data/timed/pairs.h"

namespace ds::data {
namespace {

namespace fs = std::filesystem;

// Sorted, because the order of a listing differs between file systems. Hidden names are left out.
struct Listing {
  std::set<std::string> files, folders;

  explicit Listing(const fs::path& folder) {
    try {
      for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
        std::error_code reported_on_reading;
        std::string name = entry.path().filename().string();
        if (!name.starts_with('.')) (entry.is_directory(reported_on_reading) ? folders : files).insert(std::move(name));
      }
    } catch (const fs::filesystem_error& error) {
      fail("cannot list the folder {}: {}", folder.string(), error.code().message());
    }
  }
};

// Where deepspeech.pytorch keeps the transcripts of this folder's audio, or an empty path.
fs::path txt_for_wav(const fs::path& folder) {
  std::error_code unreachable;
  std::string path = (fs::absolute(folder, unreachable).lexically_normal() / "").string();
  const size_t at = path.rfind("/wav/");
  if (at == std::string::npos) return {};
  return fs::is_directory(path.replace(at, 5, "/txt/"), unreachable) ? path : "";
}

class FolderReader {
 public:
  FolderReader(const fs::path& root, const ManifestOptions& options, const RowSink& sink)
      : root_(root), options_(options), sink_(sink), timed_pairs_(root, options, sink) {}

  // `part` is relative to the root. Links are followed, to each folder once.
  void read(const fs::path& part) {
    std::error_code reported_on_listing;
    if (!seen_.insert(fs::canonical(root_ / part, reported_on_listing)).second) return;
    const Listing listing(root_ / part);
    read_files(part, listing.files);
    for (const std::string& name : listing.folders) read(part / name);
  }

  bool found_any() const { return found_any_; }

 private:
  using Rows = std::map<std::string, ManifestRow>;

  // LibriSpeech's ids are SPEAKER-CHAPTER-NUMBER.
  Rows read_transcript_lists(const fs::path& part, const std::set<std::string>& files) const {
    Rows rows;
    for (const std::string& name : files) {
      if (!without_gz(name).string().ends_with(".trans.txt")) continue;
      const std::string file = root_ / part / name, text = read_text_file(file);
      for (const TableLine& line : table_lines(text)) {
        const std::string id(line.key);
        const size_t dash = id.find('-');
        ManifestRow row{.file = file,
                        .line = line.number,
                        .id = id,
                        .text = std::string(line.value),
                        .speaker = dash == std::string::npos ? "" : id.substr(0, dash)};
        if (rows.try_emplace(id, row).second) continue;
        row.problem = fmt::format("it repeats the key of line {}", rows.at(id).line);
        sink_(std::move(row));
      }
    }
    return rows;
  }

  static std::string text_file_beside(const std::string& stem, const std::set<std::string>& files) {
    for (const std::string_view ending : kTranscriptEndings) {
      if (std::string name = std::string(stem).append(ending); files.contains(name) && !names_timed_text(name))
        return name;
    }
    return "";
  }

  // Returns false if the row's audio has no timed transcript, or a choice of them, which is then the row's problem.
  bool read_cues(const fs::path& part, const TimedFiles& timed, ManifestRow& row) {
    std::string transcript;
    try {
      transcript = timed.of(fs::path(row.audio).stem().string());
    } catch (const Error& error) {
      row.problem = error.what();
      found_any_ = true;
    }
    if (transcript.empty()) return false;
    timed_pairs_.read(row.audio, part / transcript);
    found_any_ = true;
    return true;
  }

  void read_files(const fs::path& part, const std::set<std::string>& files) {
    Rows listed = read_transcript_lists(part, files);
    const fs::path text_folder = txt_for_wav(root_ / part);
    const TimedFiles timed(root_ / part, files);
    std::map<std::string, std::string> audio_of;  // by stem
    for (const std::string& name : files) {
      if (!names_audio(name)) continue;
      const std::string stem = fs::path(name).stem().string();
      // Such as a video beside the sound that was taken from it.
      const bool has_plain_twin = files.contains(stem + ".wav") || files.contains(stem + ".flac");
      if (has_plain_twin && name != stem + ".wav" && name != stem + ".flac") continue;
      const fs::path under_txt = text_folder.empty() ? "" : transcript_named(text_folder / stem);
      std::error_code unreachable;
      ManifestRow row{.audio = part / name};
      if (const auto [first, is_new] = audio_of.try_emplace(stem, name); !is_new) {
        row.problem = fmt::format("{} has the name of {}, which is used in its place", name, first->second);
      } else if (auto line = listed.extract(stem)) {
        row = std::move(line.mapped());
      } else if (const std::string beside = text_file_beside(stem, files); !beside.empty()) {
        row.text_file = part / beside;
      } else if (!fs::exists(under_txt, unreachable) && read_cues(part, timed, row)) {
        continue;
      } else if (!under_txt.empty()) {
        row.text_file = under_txt;
      } else if (options_.needs_text && row.problem.empty()) {
        row.problem = fmt::format("{} has no transcript, such as {}.txt beside it", (part / name).string(), stem);
      }
      row.audio = part / name;
      found_any_ = found_any_ || row.problem.empty();
      sink_(std::move(row));
    }
    for (auto& [id, row] : listed) {
      if (options_.needs_speech) row.problem = "no audio file beside it has that name";
      found_any_ = true;
      sink_(std::move(row));
    }
  }

  const fs::path& root_;
  const ManifestOptions& options_;
  const RowSink& sink_;
  TimedPairReader timed_pairs_;
  std::set<fs::path> seen_;
  bool found_any_ = false;
};

std::string advice_on_manifests(const std::set<std::string>& files) {
  constexpr int kMostNamed = 8;
  std::string names;
  int count = 0;
  for (const std::string& name : files) {
    const std::string extension = ascii_lower(without_gz(name).extension().string());
    const bool may_be_one = extension == ".tsv" || extension == ".csv" || extension == ".json" || extension == ".jsonl";
    if (may_be_one && ++count <= kMostNamed) names += (count == 1 ? "" : ", ") + name;
  }
  return count == 0 ? "" : fmt::format(". Name a manifest in it instead: {}{}", names, count > kMostNamed ? "..." : "");
}

}  // namespace

void read_folder_manifest(const fs::path& folder, const ManifestOptions& options, const RowSink& sink) {
  FolderReader reader(folder, options, sink);
  reader.read({});
  if (reader.found_any()) return;
  fail("{} is a folder with no wav.scp, no feats.scp and no audio{}{}", folder.string(),
       options.needs_text ? " with transcripts in .txt, .srt, .vtt, .TextGrid or .eaf files" : "",
       advice_on_manifests(Listing(folder).files));
}

}  // namespace ds::data
