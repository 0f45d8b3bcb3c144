#include "tools/data/check_report.h"

#include <nlohmann/json.hpp>
#include <utility>

#include "common/strings.h"
#include "data/text/unicode.h"
#include "tools/cli/console.h"

namespace ds::cli {
namespace {

using CheckJson = nlohmann::ordered_json;

// "16000 Hz (940 rows), 8000 Hz (8 rows)"
std::string tally_text(const std::map<int, int64_t>& tally, std::string_view unit) {
  std::string text;
  for (const auto& [value, rows] : tally)
    text += fmt::format("{}{}{} ({})", text.empty() ? "" : ", ", value, unit, counted(rows, "row"));
  return text;
}

class CheckLines {
 public:
  void add(std::string_view line) { text += printable(line) + '\n'; }
  // Nothing for an empty value.
  void add(std::string_view label, std::string_view value) {
    if (!value.empty()) add(fmt::format("  {:<14}{}", label, value));
  }

  std::string text;
};

void add_figures(const CheckedManifest& manifest, CheckLines& lines) {
  const data::Survey& survey = manifest.survey;
  const data::Corpus& corpus = survey.corpus;
  const std::string silent = survey.silent.empty() ? "" : fmt::format(", {} silent", survey.silent.size());
  lines.add("rows", fmt::format("{} usable, {} bad{}", corpus.size(), corpus.skipped().size(), silent));
  if (corpus.empty()) return;
  const data::Survey::Durations& spread = survey.durations;
  lines.add("hours", fmt::format("{:.3f} ({})", corpus.seconds() / 3600, spoken_duration(corpus.seconds())));
  lines.add("durations", fmt::format("shortest {:.2f} s, median {:.2f} s, 95% up to {:.2f} s, longest {:.2f} s",
                                     spread.shortest, spread.median, spread.percentile_95, spread.longest));
  lines.add("sample rates", tally_text(survey.sample_rates, " Hz"));
  lines.add("channels", tally_text(survey.channels, ""));
  lines.add("features", tally_text(survey.feature_widths, " wide"));
  if (survey.speakers > 0) lines.add("speakers", std::to_string(survey.speakers));
  if (manifest.has_text && survey.empty_transcripts > 0)
    lines.add("empty texts", counted(survey.empty_transcripts, "row"));
}

void add_channel_notes(const data::Survey& survey, CheckLines& lines) {
  if (!survey.channel_notes) return;
  for (const int64_t index : survey.channel_notes->cancelling)
    lines.add("out of phase", survey.corpus[index].where() + " has channels that cancel; the loudest is used");
  for (const int64_t index : survey.channel_notes->separate)
    lines.add("two voices", survey.corpus[index].where() + " has a voice on each channel, but gives no channel");
}

// A character that the first manifest lacks would be no label of a model that is trained on that.
void add_alphabet(const CheckedManifest& manifest, const CheckedManifest& first, CheckLines& lines) {
  constexpr size_t kLineBytes = 80;
  const data::Survey& survey = manifest.survey;
  if (survey.alphabet.empty()) return;
  lines.add("alphabet", counted(std::ssize(survey.alphabet), "character"));
  std::string line;
  for (const auto& [character, uses] : survey.alphabet) {
    line += fmt::format("{}{:>21} {:<7}", line.empty() ? "" : " ", data::describe_character(character), uses.count);
    if (line.size() <= kLineBytes) continue;
    lines.add(line);
    line.clear();
  }
  if (!line.empty()) lines.add(line);
  for (const auto& [character, uses] : survey.alphabet) {
    if (!first.has_text || first.survey.alphabet.contains(character)) continue;
    lines.add("new character", fmt::format("{} is not in {}; first in {}", data::describe_character(character),
                                           first.name, survey.corpus[uses.first_index].where()));
  }
}

CheckJson row_json(const data::Utterance& row) {
  return {{"id", row.id}, {"manifest", row.manifest}, {"line", row.line}};
}

CheckJson tally_json(const std::map<int, int64_t>& tally) {
  CheckJson json = CheckJson::object();
  for (const auto& [value, rows] : tally) json[std::to_string(value)] = rows;
  return json;
}

CheckJson manifest_json(const CheckedManifest& manifest) {
  const data::Survey& survey = manifest.survey;
  CheckJson skipped = CheckJson::array(), silent = CheckJson::array(), alphabet = CheckJson::object();
  for (const data::Skipped& row : survey.corpus.skipped())
    skipped.emplace_back(row_json(row.utterance))["reason"] = row.reason;
  for (const int64_t index : survey.silent) silent.push_back(row_json(survey.corpus[index]));
  for (const auto& [character, uses] : survey.alphabet) alphabet[data::to_utf8(character)] = uses.count;
  CheckJson cancelling = CheckJson::array(), separate = CheckJson::array();
  if (const std::optional<data::ChannelNotes>& notes = survey.channel_notes) {
    for (const int64_t index : notes->cancelling) cancelling.push_back(row_json(survey.corpus[index]));
    for (const int64_t index : notes->separate) separate.push_back(row_json(survey.corpus[index]));
  }
  const data::Survey::Durations& spread = survey.durations;
  return {
      {"manifest", manifest.name},
      {"usable", survey.corpus.size()},
      {"skipped", skipped},
      {"silent", silent},
      {"cancelling_channels", cancelling},
      {"separate_channels", separate},
      {"hours", survey.corpus.seconds() / 3600},
      {"durations",
       {{"min", spread.shortest}, {"median", spread.median}, {"p95", spread.percentile_95}, {"max", spread.longest}}},
      {"sample_rates", tally_json(survey.sample_rates)},
      {"channels", tally_json(survey.channels)},
      {"feature_widths", tally_json(survey.feature_widths)},
      {"speakers", survey.speakers},
      {"empty_texts", manifest.has_text ? survey.empty_transcripts : 0},
      {"alphabet", alphabet}};
}

}  // namespace

std::string CheckReport::text() const {
  CheckLines lines;
  for (const CheckedManifest& manifest : manifests) {
    const data::Corpus& corpus = manifest.survey.corpus;
    lines.add(manifest.name);
    for (const data::Skipped& row : corpus.skipped()) lines.add("bad row", row.message());
    for (const int64_t index : manifest.survey.silent)
      lines.add("silent", corpus[index].where() + " is digital silence: every sample is zero");
    add_channel_notes(manifest.survey, lines);
    add_figures(manifest, lines);
    add_alphabet(manifest, manifests.front(), lines);
    if (manifests.size() > 1) lines.add("");
  }
  for (const Overlap& overlap : overlaps) {
    const CheckedManifest &later = manifests[overlap.manifest], &earlier = manifests[overlap.earlier];
    lines.add(fmt::format("audio shared by {} and {}: {}", later.name, earlier.name,
                          counted(std::ssize(overlap.rows), "row")));
    for (const data::SharedAudio& pair : overlap.rows)
      lines.add(fmt::format("  {} and {}", later.survey.corpus[pair.index].where(),
                            earlier.survey.corpus[pair.other_index].where()));
  }
  if (manifests.size() > 1 && overlaps.empty()) lines.add("no audio is shared between the manifests");
  return lines.text;
}

std::string CheckReport::json() const {
  CheckJson all = CheckJson::array(), shared = CheckJson::array();
  for (const CheckedManifest& manifest : manifests) all.push_back(manifest_json(manifest));
  for (const Overlap& overlap : overlaps) {
    for (const data::SharedAudio& pair : overlap.rows) {
      shared.push_back({{"row", row_json(manifests[overlap.manifest].survey.corpus[pair.index])},
                        {"also", row_json(manifests[overlap.earlier].survey.corpus[pair.other_index])}});
    }
  }
  return CheckJson{{"manifests", all}, {"shared", shared}}.dump(-1, ' ', false, CheckJson::error_handler_t::replace) +
         '\n';
}

}  // namespace ds::cli
