#include "data/shards/shar_shard.h"

#include "data/manifests/lhotse_manifest.h"
#include "data/shards/recordings_by_stem.h"
#include "data/shards/shard_rows.h"

namespace ds::data {

void read_shar_shard(const Source& shard, const ManifestOptions& options, const RowSink& sink) {
  RecordingsByStem recordings(shard.path, options);
  int64_t cuts = 0;
  const RowSink take = [&](ManifestRow row) {
    recordings.join(std::string(row.audio), row);
    sink(std::move(row));
  };
  LhotseReader lhotse(shard.companion, options, take, /*is_shar=*/true);
  try {
    TextStream text(shard.companion);
    for_each_json_record(text, [&](const JsonRecord& record) {
      ++cuts;
      if (!record.fields.has("supervisions") || !lhotse.take(record))
        sink({.line = record.line,
              .problem = record.problem.empty() ? "it is no cut with supervisions" : record.problem});
    });
  } catch (const Error& error) {
    sink(row_of_damage(shard.companion, error, cuts));
  }
  recordings.finish(sink);
}

}  // namespace ds::data
