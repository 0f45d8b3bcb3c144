#include "data/corpus/part_maker.h"

#include <algorithm>
#include <cmath>

#include "data/audio/resample.h"
#include "data/corpus/row_code.h"
#include "data/manifests/paths.h"
#include "data/text/unicode.h"

namespace ds::data {
namespace {

// An id that the manifest does not give is the audio file's path, less its extension.
std::string long_id(const ProbedRow& item) {
  const ManifestRow& row = item.row;
  std::string id = row.id.empty() ? std::filesystem::path(row.audio).replace_extension().string() : row.id;
  if (id.empty() || id.ends_with('/') || !is_utf8(id)) return fmt::format("line-{}", row.line);
  if (!row.id.empty() || !item.segment) return id;
  if (item.channel) id += fmt::format("-ch{}", *item.channel);
  return !item.is_shortened && (row.start > 0 || row.end) ? fmt::format("{}@{}", id, row.start) : id;
}

void set_audio(const ProbedRow& item, int sample_rate, Utterance& utterance) {
  const AudioInfo& info = item.info;
  utterance.segment = item.segment;
  if (item.row.stored) utterance.member = item.row.stored->member;
  utterance.file_rate = info.sample_rate;
  utterance.file_channels = static_cast<int16_t>(info.channels);
  utterance.channel = static_cast<int16_t>(item.channel.value_or(kAudibleMix));
  utterance.samples =
      resampled_length(item.segment ? item.segment->count : info.samples, info.sample_rate, sample_rate);
}

void notice_audio(const ProbedRow& item, const std::string& manifest, int sample_rate, AudioNotices& notices) {
  const ManifestRow& row = item.row;
  const AudioInfo& info = item.info;
  const auto place = [&] { return row.line > 0 ? fmt::format("{} line {}", manifest, row.line) : item.audio; };
  if (info.sample_rate != sample_rate)
    notices.resampled.count([&] { return fmt::format("{} ({} Hz)", place(), info.sample_rate); });
  if (item.is_shortened)
    notices.shortened.count([&] { return fmt::format("{} ({} of {:.2f} s)", place(), *row.end, info.seconds()); });
  if (item.is_cut_out) notices.cut_out.count(place);
  if (row.end && *row.end > info.seconds() + kTimeRounding) notices.cut.count(place);
  if (info.channels > 1 && !item.channel)
    notices.mixed_down.count([&] { return fmt::format("{} ({} channels)", place(), info.channels); });
  if (row.seconds && std::abs(*row.seconds - info.seconds()) > kDurationTolerance)
    notices.wrong_duration.count(
        [&] { return fmt::format("{} ({} against {:.2f} s)", place(), *row.seconds, info.seconds()); });
}

void list_files(const ProbedRow& item, std::vector<std::string>& files) {
  if (!item.row.text_file.empty()) files.push_back(resolve_path(item.row.text_file, item.row.base));
  if (item.row.stored) return;
  for (const std::string& place : {item.audio, item.features}) {
    if (place.empty()) continue;
    files.push_back(place);
    if (const std::string_view archive = archive_of(place); archive != place) files.emplace_back(archive);
  }
}

}  // namespace

void AudioNotices::add(const AudioNotices& later) {
  for (const auto notice : {&AudioNotices::resampled, &AudioNotices::mixed_down, &AudioNotices::wrong_duration,
                            &AudioNotices::shortened, &AudioNotices::cut_out, &AudioNotices::cut})
    (this->*notice).add(later.*notice);
}

void AudioNotices::report(int sample_rate, const Warn& warn) const {
  for (const std::string& text :
       {resampled.text(fmt::format("audio is resampled to {} Hz", sample_rate)),
        mixed_down.text("channels are averaged to mono"),
        wrong_duration.text("the duration column disagrees with the audio, whose own length is used"),
        shortened.text("the duration is shorter than the audio, so only that much is used, as in NeMo"),
        cut_out.text("a file has just the length of its segment, so it is taken to be cut already, and used whole"),
        cut.text("a segment ends after its recording, and is cut there")}) {
    if (!text.empty()) warn(text);
  }
}

MadePart make_part(std::span<const ProbedRow> rows, const Source& source, const CorpusOptions& options) {
  MadePart part{.facts = {.rows = std::ssize(rows)}};
  RowEncoder encoder;
  for (const ProbedRow& item : rows) {
    const ManifestRow& row = item.row;
    const std::string id = long_id(item);
    const std::string& manifest = row.file.empty() ? source.lister().native() : row.file;
    Utterance utterance{.id = id,
                        .audio = row.stored ? std::string_view() : item.audio,
                        .text = row.text,
                        .speaker = row.speaker,
                        .manifest = row.file,
                        .line = row.line,
                        .content = item.content,
                        .language = row.language,
                        .token_ids = row.token_ids,
                        .tokens = row.tokens,
                        .token_classes = row.token_classes};
    if (!row.problem.empty()) {
      part.facts.problems.push_back({encoder.size(), row.problem});
      part.is_lasting = part.is_lasting && !row.problem_may_pass;
    } else if (item.features.empty()) {
      set_audio(item, options.sample_rate, utterance);
      notice_audio(item, manifest, options.sample_rate, part.facts.notices);
    } else {
      utterance.features = item.features;
      utterance.frames = item.size.rows;
      utterance.width = item.size.columns;
      utterance.samples = item.size.rows * std::llround(options.frame_seconds * options.sample_rate);
    }
    encoder.add({utterance, row.id.empty()});
    list_files(item, part.files);
  }
  part.rows = encoder.finish();
  std::ranges::sort(part.files);
  part.files.erase(std::unique(part.files.begin(), part.files.end()), part.files.end());
  // Files that are all missing may be found from another working folder.
  if (!source.is_shard() && part.facts.problems.size() == rows.size()) part.is_lasting = false;
  return part;
}

}  // namespace ds::data
