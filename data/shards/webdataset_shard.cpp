#include "data/shards/webdataset_shard.h"

#include <algorithm>
#include <map>

#include "common/strings.h"
#include "data/manifests/columns.h"
#include "data/manifests/json_records.h"
#include "data/shards/shard_rows.h"
#include "data/shards/tar_shard.h"
#include "data/text/written_transcript.h"

namespace ds::data {
namespace {

// What the members beside a recording say of it.
struct Words {
  std::optional<std::string> text;
  std::string id, speaker, language, problem;
  bool has_recording = false;
};

// "a/b" for "a/b.clean.flac".
std::string key_of(const std::string& name) { return name.substr(0, name.find('.', name.rfind('/') + 1)); }

// Any times in it are those of the recording that the member was cut from.
void read_json_member(std::string_view text, Words& words) {
  visit_json_object(text, [&](const JsonRecord& record) {
    if (!record.problem.empty()) throw Error(record.problem);
    const std::vector<std::string> keys = record.fields.keys();
    const Columns columns(keys);
    const auto take = [&](Column column, auto& field) {
      if (columns.has(column)) field = record.fields.text({keys[columns.index_of(column)].c_str()}).value_or("");
    };
    if (!words.text) take(Column::text, words.text);
    take(Column::id, words.id);
    take(Column::speaker, words.speaker);
    take(Column::language, words.language);
  });
}

void read_words(TarShard& shard, const TarReader::Member& member, std::map<std::string, Words>& all) {
  const std::string key = key_of(member.name), ending = ascii_lower(member.name.substr(key.size()));
  const bool is_text = ending == ".txt" || ending == ".text" || ending == ".transcript" ||
                       ending == ".transcript.txt" || ending == ".lab";
  const bool is_name = ending == ".speaker" || ending == ".language";
  if (!is_text && !is_name && !ending.ends_with(".json")) return;
  Words& words = all[key];
  if (member.size > kMostLineBytes) {
    words.problem = fmt::format("{} is longer than the limit of {} MiB", member.name, kMostLineBytes >> 20);
    return;
  }
  const std::string bytes = shard.read(member);
  try {
    TextStream text(member.name, bytes);
    if (is_text) {
      words.text = read_transcript(text);
    } else if (is_name) {
      (ending == ".speaker" ? words.speaker : words.language) = trim(text.peek(kMostLineBytes));
    } else {
      read_json_member(text.peek(kMostLineBytes), words);
    }
  } catch (const Error& error) {
    words.problem = is_text ? error.what() : fmt::format("{}: {}", member.name, error.what());
  }
}

}  // namespace

void read_webdataset_shard(const std::filesystem::path& path, const ManifestOptions& options, const RowSink& sink) {
  std::map<std::string, Words> all;
  TarContents contents =
      read_tar_shard(path, options.needs_speech,
                     [&](TarShard& shard, const TarReader::Member& member) { read_words(shard, member, all); });
  if (contents.recordings.empty() && all.empty() && !contents.damage)
    contents.damage = row_of_damage(path, Error("it has no member that is named as audio, such as a.flac"), 0);

  for (ManifestRow& row : contents.recordings) {
    const std::string name = row.audio, key = key_of(name);
    Words& words = all[key];
    row.audio = member_label(path, key + ".audio");
    row.id = words.id;
    row.text = words.text.value_or("");
    row.speaker = words.speaker;
    row.language = words.language;
    if (std::exchange(words.has_recording, true))
      row.note_problem(Error(fmt::format("{} has the key of an earlier recording, which is used in its place", name)));
    if (!words.problem.empty()) row.note_problem(Error(words.problem));
    if (options.needs_text && !words.text)
      row.note_problem(
          Error(fmt::format("{0} has no text: there is no {1}.txt, and no {1}.json with a \"text\"", name, key)));
    sink(std::move(row));
  }
  for (const auto& [key, words] : all) {
    if (words.has_recording || !words.text) continue;
    sink({.audio = member_label(path, key + ".audio"),
          .text = *words.text,
          .problem = options.needs_speech ? fmt::format("it has a text but no recording, such as {}.flac", key) : ""});
  }
  if (contents.damage) sink(std::move(*contents.damage));
}

}  // namespace ds::data
