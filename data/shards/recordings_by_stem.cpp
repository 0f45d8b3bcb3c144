#include "data/shards/recordings_by_stem.h"

#include <algorithm>

#include "common/strings.h"
#include "data/shards/shard_rows.h"

namespace ds::data {

RecordingsByStem::RecordingsByStem(std::filesystem::path shard, const ManifestOptions& options)
    : shard_(std::move(shard)), options_(options) {
  if (options.needs_speech) contents_ = read_tar_shard(shard_, /*probes=*/true);
  is_used_.resize(contents_.recordings.size());
  for (size_t i = 0; i < is_used_.size(); ++i) {
    std::string_view name = contents_.recordings[i].audio;
    if (name.starts_with("./")) name.remove_prefix(2);
    places_.try_emplace(std::string(name.substr(0, name.rfind('.'))), i);
  }
}

void RecordingsByStem::join(const std::string& stem, ManifestRow& row) {
  if (!options_.needs_speech) return;
  row.audio = member_label(shard_, stem + ".audio");
  if (const auto place = places_.find(stem); place != places_.end()) {
    is_used_[place->second] = true;
    copy_member(contents_.recordings[place->second], row);
  } else {
    row.note_problem(Error(fmt::format("{} has no recording named {:.200}{}", shard_.string(), stem,
                                       contents_.damage ? " that can be read" : "")));
  }
}

void RecordingsByStem::finish(const RowSink& sink) {
  if (contents_.damage) sink(std::move(*contents_.damage));
  const auto unused = std::ranges::find(is_used_, false);
  if (unused == is_used_.end()) return;
  options_.warn(fmt::format("{}: no row gives a text for {}, such as {:.200}", shard_.string(),
                            counted(std::ranges::count(is_used_, false), "recording"),
                            contents_.recordings[unused - is_used_.begin()].audio));
}

}  // namespace ds::data
