#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "common/outputs.h"
#include "common/strings.h"
#include "data/audio/byte_source.h"
#include "data/audio/flac_encoder.h"
#include "data/manifests/pipes.h"
#include "data/shards/shard_folder.h"
#include "engine/infer/skip_report.h"
#include "tools/cli/console.h"
#include "tools/cli/host.h"
#include "tools/cli/progress.h"
#include "tools/data/commands.h"

namespace ds::cli {
namespace {

using Member = data::ShardFolder::File;

struct PackArguments {
  std::vector<std::string> manifests;
  std::string out;
  double shard_mib = 1024;
  int threads = 0;
  data::SkipLimit skips;
  data::Pipes pipes;

  void describe(OptionList& list) {
    list.add("manifest", manifests, "The data to pack, in any format (required)");
    list.add("out", out, "A new folder for the shards (required)");
    list.add("shard-mib", shard_mib, "A shard ends once it holds this many MiB").within(0.001, 1 << 20);
    list.add("threads", threads, "Files that are read at once; 0 is one for each core").within(0, 1024);
    skips.describe(list);
    pipes.describe(list);
  }
};

struct PackedRow {
  std::vector<Member> members;
  std::string problem;
  bool is_scaled = false;
};

// For the formats that are compressed already, and that WebDataset's users can decode. Else "".
std::string ending_to_keep(const data::ByteSource& file) {
  const std::string head = file.read(0, 12);
  if (head.starts_with("fLaC")) return "flac";
  if (head.starts_with("OggS")) return "ogg";
  if (head.ends_with("ftypM4A ")) return "m4a";
  const bool is_mp3_frame = (data::integer_at(head, 0, 2, /*big_endian=*/true) & 0xFFE6) == 0xFFE2;
  return head.starts_with("ID3") || is_mp3_frame ? "mp3" : "";
}

Member audio_member(const data::Utterance& row, bool& is_scaled) {
  if (row.is_ready()) fail("it has features, but a shard holds audio");
  const data::AudioSource source = row.source();
  if (!row.segment) {
    const data::ByteSource file(source);
    if (std::string ending = ending_to_keep(file); !ending.empty())
      return {std::move(ending), file.read(0, file.size())};
  }
  std::vector<float> samples =
      row.segment ? data::read_audio_segment(source, row.file_rate, row.segment->first, row.segment->count)
                  : data::read_audio(source, row.file_rate);
  float peak = 1;
  for (const float sample : samples) peak = std::max(peak, std::abs(sample));
  for (float& sample : samples) sample /= peak;
  is_scaled = peak > 1;
  return {"flac", data::encode_flac(samples, row.file_rate)};
}

PackedRow pack_row(const data::Utterance& row, int sample_rate) try {
  const nlohmann::ordered_json facts = {{"id", row.id},
                                        {"speaker", row.speaker},
                                        {"language", row.language},
                                        {"duration", static_cast<double>(row.samples) / sample_rate}};
  PackedRow packed;
  packed.members = {audio_member(row, packed.is_scaled),
                    {"json", facts.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)},
                    {"txt", std::string(row.text)}};
  return packed;
} catch (const Error& error) {
  return {.problem = error.what()};
}

}  // namespace

void pack_command(const CommandLine& command_line) {
  PackArguments options;
  OptionList list;
  options.describe(list);
  if (!command_line.parse(list, "Writes manifests as WebDataset shards, which are quick to index and to read.")) return;
  if (options.manifests.empty()) fail<UsageError>("--manifest is required");
  if (options.out.empty()) fail<UsageError>("--out is required");
  list.warn_about_unused(warn);

  for (const std::string& manifest : options.manifests) outputs::note_input(manifest);
  outputs::add({.name = "--out", .path = options.out, .kind = outputs::Kind::folder});
  outputs::check_all();
  const data::CorpusOptions reading{.threads = options.threads > 0 ? options.threads : available_cores(),
                                    .pipes = &options.pipes,
                                    .keeps_audio = true,
                                    .progress = show_work};
  const data::Corpus corpus = data::Corpus::read(options.manifests, reading, warn);
  SkipReport skips(options.skips, "the data", corpus, warn);
  skips.add(corpus.skipped());
  outputs::check_all();

  data::ShardFolder folder(options.out, std::llround(options.shard_mib * (1 << 20)));
  // Only one round of rows is in hand at a time.
  std::vector<PackedRow> rows(corpus.round_size());
  int64_t packed = 0, samples = 0, scaled = 0;
  const auto encode = [&](int64_t i) { rows[i % rows.size()] = pack_row(corpus[i], corpus.sample_rate()); };
  corpus.in_parallel("packing", corpus.size(), encode, [&](int64_t i) {
    const PackedRow row = std::move(rows[i % rows.size()]);
    if (!row.problem.empty()) return skips.add({data::Skipped{corpus[i], row.problem}});
    folder.add(row.members);
    ++packed;
    samples += corpus[i].samples;
    scaled += row.is_scaled ? 1 : 0;
  });
  const int64_t shards = folder.finish();
  if (scaled > 0) warn(fmt::format("audio above full scale is turned down to fit FLAC: {}", counted(scaled, "row")));
  print_result(fmt::format("{}: {}, {}, in {}\n", options.out, counted(packed, "utterance"),
                           spoken_duration(static_cast<double>(samples) / corpus.sample_rate()),
                           counted(shards, "shard")));
}

}  // namespace ds::cli
