#include "data/shards/source.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <regex>
#include <set>

#include "common/file.h"
#include "common/path_pattern.h"
#include "common/strings.h"
#include "common/text_file.h"
#include "data/audio/folder.h"
#include "data/manifests/kaldi_manifest.h"
#include "data/shards/nemo_shard.h"
#include "data/text/written_transcript.h"

namespace ds::data {
namespace {

namespace fs = std::filesystem;
using Kind = Source::Kind;

bool is_there(const fs::path& path) {
  std::error_code unreachable;
  return fs::exists(path, unreachable);
}

bool names_tar(const fs::path& path) { return without_gz(path).extension() == ".tar" || path.extension() == ".tgz"; }

// "000012" for FIELD.000012.tar or cuts.000012.jsonl.gz.
std::string shar_number(const fs::path& path) {
  const std::string number = without_gz(path).stem().extension().string();
  return number.size() > 1 && number.find_first_not_of("0123456789", 1) == std::string::npos ? number.substr(1) : "";
}

// The shard of a Shar that this is one of the files of.
std::optional<Source> shar_of(const fs::path& path) {
  const std::string number = shar_number(path);
  if (number.empty()) return std::nullopt;
  const Source shard{Kind::shar, path.parent_path() / fmt::format("recording.{}.tar", number),
                     plain_or_gz(path.parent_path() / fmt::format("cuts.{}.jsonl", number))};
  const bool is_shar = names_tar(path) ? is_there(shard.companion) : path == shard.companion && is_there(shard.path);
  return is_shar ? std::optional(shard) : std::nullopt;
}

std::optional<Source> shard_of(const fs::path& path) {
  if (path.extension() == ".parquet") return Source{Kind::parquet, path};
  if (std::optional<Source> shar = shar_of(path)) return shar;
  if (!names_tar(path)) return std::nullopt;
  const fs::path manifest = nemo_manifest_of(path);
  return Source{manifest.empty() ? Kind::webdataset : Kind::nemo, path, manifest};
}

bool is_metadata(const fs::path& path) {
  constexpr size_t kOpeningBytes = 4096;
  if (path.filename() != "metadata.csv" && path.filename() != "metadata.jsonl") return false;
  static const std::regex kColumn("file[ _-]name", std::regex::icase);
  return std::regex_search(std::string(TextStream(path).peek(kOpeningBytes)), kColumn);
}

class FolderSearch {
 public:
  explicit FolderSearch(const fs::path& folder) { has_transcripts_ = !walk(folder); }

  // None if it is a folder of recordings with transcripts, or has nothing that we know.
  std::vector<Source> sources() const {
    return has_transcripts_ ? std::vector<Source>() : has_audio_ ? lists_ : shards_;
  }

 private:
  // Returns false at the first transcript of a recording.
  bool walk(const fs::path& folder) {
    std::error_code reported_on_reading;
    if (!seen_.insert(fs::canonical(folder, reported_on_reading)).second) return true;
    std::set<fs::path> files, folders;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, reported_on_reading)) {
      if (!entry.path().filename().string().starts_with('.'))
        (entry.is_directory(reported_on_reading) ? folders : files).insert(entry.path());
    }
    if (std::ranges::any_of(files, [&](const fs::path& file) { return is_transcribed(file, files); })) return false;
    for (const fs::path& file : files) add(file);
    const fs::path whole_set = nemo_manifest_in(folder);
    if (files.contains(whole_set)) shards_.push_back({Kind::nemo_strays, whole_set, folder});
    return std::ranges::all_of(folders, [&](const fs::path& inner) { return walk(inner); });
  }

  static bool is_transcribed(const fs::path& file, const std::set<fs::path>& files) {
    const std::string stem = fs::path(file).replace_extension();
    const auto is_beside = [&](std::string_view ending) { return files.contains(std::string(stem).append(ending)); };
    return without_gz(file).string().ends_with(".trans.txt") ||
           (names_audio(file) && std::ranges::any_of(kTranscriptEndings, is_beside));
  }

  void add(const fs::path& file) {
    has_audio_ = has_audio_ || names_audio(file);
    if (is_metadata(file)) lists_.push_back({Kind::manifest, file});
    if (file.filename() == "metadata.parquet") lists_.push_back({Kind::parquet, file});
    if (std::optional<Source> shard = shard_of(file)) {
      shards_.push_back(std::move(*shard));
    } else if (file.filename().string().starts_with("cuts.") && !shar_number(file).empty()) {
      shards_.push_back({Kind::manifest, file});  // its tar is missing, or its cuts name files
    }
  }

  std::set<fs::path> seen_;
  std::vector<Source> shards_, lists_;
  bool has_audio_ = false, has_transcripts_ = false;
};

// Training on a whole download would learn its test set too.
void require_one_split(const fs::path& folder, const std::vector<Source>& sources) {
  static const std::regex kSplit(
      R"((?:^|[^a-z])(?:(train|training)|(dev|val|valid|validation)|(test|testing|eval))(?![a-z]))");
  std::map<size_t, std::string> examples;
  for (const Source& source : sources) {
    const std::string name = source.path.lexically_relative(folder), lower = ascii_lower(name);
    std::smatch split;
    if (!std::regex_search(lower, split, kSplit)) continue;
    examples.try_emplace(split[1].matched ? 1 : split[2].matched ? 2 : 3, name);
  }
  if (examples.size() < 2) return;
  fail(
      "{} holds several splits, such as {} and {}. Name the one that you mean, by its folder or a pattern such as "
      "'*train*'",
      folder.string(), examples.begin()->second, examples.rbegin()->second);
}

std::vector<Source> sources_at(const fs::path& path) {
  if (std::error_code unreachable; fs::is_directory(path, unreachable)) {
    std::vector<Source> found;
    if (!is_kaldi_directory(path, {.needs_speech = false})) found = FolderSearch(path).sources();
    require_one_split(path, found);
    return found.empty() ? std::vector<Source>{{Kind::manifest, path}} : found;
  }
  if (std::optional<Source> shard = shard_of(path)) return {std::move(*shard)};
  if (std::vector<Source> shards = nemo_shards_of(path); !shards.empty()) return shards;
  return {{Kind::manifest, path}};
}

}  // namespace

std::vector<Source> sources_of(const std::string& name) {
  std::vector<Source> sources;
  std::set<fs::path> seen;  // a Shar's shard has several files, and a pattern may match them all
  for (const fs::path& path : expand_pattern(name)) {
    for (Source& source : sources_at(path)) {
      if (seen.insert(source.path).second) sources.push_back(std::move(source));
    }
  }
  return sources;
}

}  // namespace ds::data
