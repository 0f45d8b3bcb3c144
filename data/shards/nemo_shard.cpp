#include "data/shards/nemo_shard.h"

#include <algorithm>

#include "common/file.h"
#include "common/strings.h"
#include "data/audio/archive_place.h"
#include "data/manifests/json_manifest.h"
#include "data/manifests/paths.h"
#include "data/shards/recordings_by_stem.h"
#include "data/shards/shard_rows.h"

namespace ds::data {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kOwnManifests = "sharded_manifests";

bool is_regular(const fs::path& path) {
  std::error_code unreachable;
  return fs::is_regular_file(path, unreachable);
}

fs::path nemo_tar(const fs::path& folder, int64_t shard) { return folder / fmt::format("audio_{}.tar", shard); }

std::optional<int64_t> number_of_tar(const fs::path& tar) {
  constexpr std::string_view kPrefix = "audio_";
  const std::string stem = tar.stem();
  return tar.extension() == ".tar" && stem.starts_with(kPrefix) ? parse_index(stem.substr(kPrefix.size()))
                                                                : std::nullopt;
}

bool is_of_one_shard(const fs::path& manifest) { return manifest.parent_path().filename() == kOwnManifests; }

int64_t shard_id_of(std::string_view line) {
  int64_t shard = NemoManifests::kNoShard;
  visit_json_object(line, [&](const JsonRecord& record) {
    if (!record.fields.has("shard_id")) return;
    std::string number(record.fields.any_text("shard_id"));
    if (number.ends_with(".0")) number.resize(number.size() - 2);  // as pandas writes a column that has a gap
    shard = parse_index(number).value_or(shard);
  });
  return shard;
}

template <class Take>
void for_each_line(const fs::path& manifest, const Take& take) {
  TextStream text(manifest);
  for (std::string_view line; text.next_line(line);) {
    if (!trim(line).empty()) take(NemoManifests::Line{text.line_number(), std::string(line)});
  }
}

ManifestRow row_of_line(const NemoManifests::Line& line, const ManifestOptions& options) {
  ManifestRow row{.line = line.number};
  visit_json_object(line.text, [&](const JsonRecord& record) {
    try {
      if (!record.problem.empty()) throw Error(record.problem);
      const std::vector<std::string> keys = record.fields.keys();
      read_flat_row(record.fields, keys, Columns(keys), options, row);
    } catch (const Error& error) {
      row.note_problem(error);
    }
  });
  return row;
}

// A member's ending may differ from its row's, and a recording's later segments are listed as STEM-sub1 and so on.
std::string stem_of_recording(const std::string& listed, const RecordingsByStem& recordings) {
  constexpr std::string_view kMark = "-sub";
  std::string stem = fs::path(listed).replace_extension();
  const size_t mark = stem.rfind(kMark);
  if (recordings.has(stem) || mark == std::string::npos || !parse_index(stem.substr(mark + kMark.size()))) return stem;
  return stem.substr(0, mark);
}

}  // namespace

fs::path nemo_manifest_in(const fs::path& folder) { return plain_or_gz(folder / "tarred_audio_manifest.json"); }

fs::path nemo_manifest_of(const fs::path& tar) {
  const std::optional<int64_t> number = number_of_tar(tar);
  if (!number) return {};
  for (const fs::path& manifest : {tar.parent_path() / kOwnManifests / fmt::format("manifest_{}.json", *number),
                                   nemo_manifest_in(tar.parent_path())}) {
    if (is_regular(manifest)) return manifest;
  }
  return {};
}

std::vector<Source> nemo_shards_of(const fs::path& manifest) {
  constexpr size_t kOpeningBytes = 1 << 16;
  if (!is_regular(manifest) || is_device_or_pipe(manifest)) return {};
  TextStream text(manifest);
  const std::string_view opening = trim(text.peek(kOpeningBytes)), first = opening.substr(0, opening.find('\n'));
  const int64_t shard = first.starts_with('{') ? shard_id_of(first) : NemoManifests::kNoShard;
  if (shard == NemoManifests::kNoShard) return {};
  const std::string audio = row_of_line({1, std::string(first)}, {}).audio;
  const fs::path folder = manifest.parent_path();
  if (is_regular(resolve_path(audio, folder)) || is_regular(resolve_path(audio, {}))) return {};  // they were unpacked
  if (is_of_one_shard(manifest)) return {{Source::Kind::nemo, nemo_tar(folder.parent_path(), shard), manifest}};

  std::vector<Source> shards;
  std::error_code unreachable;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder.empty() ? "." : folder, unreachable)) {
    if (number_of_tar(entry.path())) shards.push_back({Source::Kind::nemo, folder / entry.path().filename(), manifest});
  }
  std::ranges::sort(shards, {}, &Source::path);
  if (!shards.empty()) shards.push_back({Source::Kind::nemo_strays, manifest, folder.empty() ? "." : folder});
  return shards;
}

const std::map<int64_t, NemoManifests::Lines>& NemoManifests::of(const fs::path& manifest) {
  const std::lock_guard lock(mutex_);
  if (const auto known = lines_.find(manifest); known != lines_.end()) return known->second;
  std::map<int64_t, Lines> lines;
  for_each_line(manifest, [&](Line line) {
    const int64_t shard = shard_id_of(line.text);
    lines[shard].push_back(std::move(line));
  });
  return lines_[manifest] = std::move(lines);
}

void read_nemo_shard(const Source& shard, NemoManifests& manifests, const ManifestOptions& options,
                     const RowSink& sink) {
  RecordingsByStem recordings(shard.path, options);
  const auto take = [&](const NemoManifests::Line& line) {
    ManifestRow row = row_of_line(line, options);
    if (!row.audio.empty()) recordings.join(stem_of_recording(row.audio, recordings), row);
    if (!row.is_left_out) sink(std::move(row));
  };
  if (is_of_one_shard(shard.companion)) {
    for_each_line(shard.companion, take);
  } else {
    const std::map<int64_t, NemoManifests::Lines>& all = manifests.of(shard.companion);
    const auto own = all.find(number_of_tar(shard.path).value_or(0));
    if (own != all.end()) std::ranges::for_each(own->second, take);
  }
  recordings.finish(sink);
}

void read_nemo_strays(const Source& strays, NemoManifests& manifests, const RowSink& sink) {
  for (const auto& [shard, lines] : manifests.of(strays.path)) {
    const fs::path tar = nemo_tar(strays.companion, shard);
    if (shard != NemoManifests::kNoShard && is_regular(tar)) continue;
    for (const NemoManifests::Line& line : lines) {
      ManifestRow row = row_of_line(line, {});
      row.note_problem(Error(shard == NemoManifests::kNoShard ? "the row has no number as its \"shard_id\""
                                                              : fmt::format("{} does not exist", tar.string())));
      sink(std::move(row));
    }
  }
}

}  // namespace ds::data
