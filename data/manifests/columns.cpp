#include "data/manifests/columns.h"

#include <algorithm>
#include <utility>

#include "common/strings.h"
#include "data/kaldi/table.h"
#include "data/text/unicode.h"
#include "data/text/written_transcript.h"

namespace ds::data {
namespace {

// Ours, and those of NeMo, Common Voice, Mozilla's DeepSpeech, SpeechBrain and Hugging Face. The earlier are preferred.
constexpr std::pair<std::string_view, Column> kColumnNames[] = {
    // clang-format off
    {"audiofilepath", Column::audio}, {"audiofilename", Column::audio}, {"audio", Column::audio},
    {"audiopath", Column::audio}, {"audiofile", Column::audio}, {"wavfilename", Column::audio},
    {"wavpath", Column::audio}, {"wav", Column::audio}, {"path", Column::audio}, {"filepath", Column::audio},
    {"filename", Column::audio}, {"file", Column::audio},
    {"text", Column::text}, {"normalizedtext", Column::text}, {"sentence", Column::text},
    {"transcript", Column::text}, {"transcription", Column::text}, {"wrd", Column::text},
    {"textfilepath", Column::text_file}, {"transcriptpath", Column::text_file},
    {"rttm", Column::rttm}, {"rttmfilepath", Column::rttm}, {"rttmpath", Column::rttm}, {"rttmfile", Column::rttm},
    {"speaker", Column::speaker}, {"clientid", Column::speaker}, {"speakerid", Column::speaker},
    {"spkid", Column::speaker},
    {"language", Column::language}, {"lang", Column::language}, {"sourcelang", Column::language},
    {"locale", Column::language},
    {"id", Column::id},
    {"channel", Column::channel}, {"channelselector", Column::channel}, {"channelid", Column::channel},
    {"channelindex", Column::channel},
    {"skipme", Column::skip},
    // clang-format on
};

// A time's name is one of these, perhaps after "segment" or the like, and before "time" and a unit.
constexpr std::pair<std::string_view, Column> kTimeNames[] = {
    {"onset", Column::start}, {"offset", Column::start}, {"start", Column::start},       {"begin", Column::start},
    {"end", Column::end},     {"stop", Column::end},     {"duration", Column::duration}, {"dur", Column::duration}};
constexpr std::string_view kTimePrefixes[] = {"segment", "seg", "utterance", "utt", "audio", "time"};
// How many make a second. The second last row is ELAN's.
constexpr std::pair<std::string_view, double> kTimeUnits[] = {
    // clang-format off
    {"", 1}, {"s", 1}, {"sec", 1}, {"secs", 1}, {"second", 1}, {"seconds", 1},
    {"ms", 1000}, {"msec", 1000}, {"millis", 1000}, {"milliseconds", 1000},
    {"ssmsec", 1}, {"hh:mm:ssms", 1},
    {"sample", 0}, {"samples", 0}, {"frame", 0}, {"frames", 0},
    // clang-format on
};

// "starttimems" for "Start time (ms)".
std::string bare_name(const std::string& name) {
  std::string bare = ascii_lower(is_utf8(name) ? normalize_text(name, UnicodeForm::nfkc) : name);
  std::erase_if(bare, [](char c) { return std::string_view(" _-.()[]").find(c) != std::string_view::npos; });
  return bare;
}

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

// A number, or a clock's [H:]M:S.
std::optional<double> parse_time(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, ':');
  double total = 0;
  for (const std::string_view part : parts) {
    const std::optional<double> number = parse_seconds(part);
    if (!number || parts.size() > 3 || (parts.size() > 1 && part.starts_with('-'))) return std::nullopt;
    total = total * 60 + *number;
  }
  return total;
}

// "offsets" and "durations" are lists, while "offset_s" is in seconds.
bool is_plural(std::string_view name) { return name.size() > 1 && name.back() == 's' && name.end()[-2] >= 'a'; }

// As Python has it.
bool is_truthy(std::string_view value) {
  return !value.empty() && parse_seconds(value) != 0 && ascii_lower(value) != "false" && value != "[]" && value != "{}";
}

}  // namespace

Columns::Columns(std::span<const std::string> names) {
  Choice offset;
  for (size_t index = 0; index < names.size(); ++index) {
    const auto offer = [&](Column column, size_t rank, double per_second) {
      if (rank <= at(column).rank) at(column) = {index, rank, names[index], per_second};
    };
    const std::string bare = bare_name(names[index]);
    for (size_t rank = 0; rank < std::size(kColumnNames); ++rank) {
      if (bare == kColumnNames[rank].first) offer(kColumnNames[rank].second, rank, 1);
    }
    std::string_view stem = bare;
    for (const std::string_view prefix : kTimePrefixes) take_prefix(stem, prefix);
    for (size_t rank = 0; rank < std::size(kTimeNames); ++rank) {
      const auto& [word, column] = kTimeNames[rank];
      std::string_view rest = stem;
      if (!take_prefix(rest, word)) continue;
      take_prefix(rest, "time");
      if (rest == "s" && is_plural(names[index])) continue;
      for (const auto& [unit, per_second] : kTimeUnits) {
        if (rest != unit || (per_second == 0 && column == Column::duration)) continue;
        offer(column, (per_second == 0 ? 1000 : 0) + 100 * rank + bare.size(), per_second);
        if (word == "offset") offset = {index, 0, names[index], per_second};
      }
    }
  }
  if (offset.index != kAbsent && offset.index != index_of(Column::start)) {
    if (!has(Column::end)) at(Column::end) = offset;  // beside an onset, that is what it means
  } else if (offset.index != kAbsent && has(Column::duration)) {
    at(Column::end) = {};  // NeMo reads only these two
  }
  if (has(Column::text)) at(Column::text_file) = {};
}

int Columns::known() const {
  return std::count_if(choices_.begin(), choices_.end(), [](const Choice& choice) { return choice.index != kAbsent; });
}

void Columns::fill(ManifestRow& row, const std::function<std::string(Column)>& value) const {
  const auto value_of = [&](Column column) { return has(column) ? value(column) : ""; };
  row.is_left_out = is_truthy(value_of(Column::skip));
  row.id = value_of(Column::id);
  row.audio = value_of(Column::audio);
  row.speaker = value_of(Column::speaker);
  row.language = value_of(Column::language);
  row.text_file = value_of(Column::text_file);
  row.text = value_of(Column::text);
  if (names_a_transcript(row.text)) row.text_file = std::exchange(row.text, {});
  row.channel = value_of(Column::channel);
  set_times(row, value_of(Column::start), value_of(Column::end), value_of(Column::duration));
}

std::optional<double> Columns::seconds_in(Column column, const std::string& value) const {
  if (value.empty()) return std::nullopt;
  const Choice& choice = at(column);
  if (choice.per_second == 0)
    fail("\"{}\" is not in seconds; give the times in seconds, or rename it if it marks no part of the file",
         choice.name);
  const std::optional<double> time = parse_time(value);
  if (!time) {
    fail("\"{}\" is \"{:.40}\", but must be seconds or H:MM:SS; rename it if it marks no part of the file", choice.name,
         value);
  }
  return *time / choice.per_second;
}

void Columns::set_times(ManifestRow& row, const std::string& start, const std::string& end,
                        const std::string& duration) const {
  if (start.empty() && end.empty()) {
    // The audio knows its own length, so a gap such as N/A or 0 does no harm.
    if (parse_time(duration) > 0) row.seconds = seconds_in(Column::duration, duration);
    return;
  }
  const std::optional<double> from = seconds_in(Column::start, start), to = seconds_in(Column::end, end);
  if (to && parse_time(end) != -1) {
    if (*to <= from.value_or(0)) fail("the segment ends at {} s, but starts at {} s", *to, from.value_or(0));
    row.set_span(from.value_or(0), std::nullopt);
    row.end = to;
    row.may_be_cut_out = true;
  } else {
    const std::optional<double> length = seconds_in(Column::duration, duration);
    row.set_span(from.value_or(0), length == 0 ? std::nullopt : length);  // for NeMo, 0 is the rest of the file
  }
}

bool names_a_transcript(std::string_view text) {
  const auto ends_it = [&](std::string_view ending) { return text.ends_with(ending); };
  return std::any_of(kTranscriptEndings.begin(), kTranscriptEndings.end(), ends_it) &&
         (text.find(' ') == std::string_view::npos || text.find_first_of("/\\") != std::string_view::npos);
}

}  // namespace ds::data
