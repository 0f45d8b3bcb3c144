#include "tools/data/align_report.h"

#include "common/file.h"
#include "common/rounding.h"
#include "common/strings.h"
#include "tools/cli/console.h"

namespace ds::cli {
namespace {

struct FateName {
  const char *key, *meaning;
};

// In the order of the enumerators.
constexpr std::array<FateName, static_cast<size_t>(Fate::low_score) + 1> kFateNames = {{
    {"kept", "kept"},
    {"no_words", "silence, or sound in which no word is heard"},
    {"not_in_text", "speech that the text lacks"},
    {"not_spoken", "text that is not spoken"},
    {"differs", "the text differs from what is heard"},
    {"wrong_length", "agrees, but makes no piece of an allowed length"},
    {"unsure_cut", "agrees, but has no safe place to cut"},
    {"low_score", "scores under --min-score"},
}};

std::string csv_cell(const nlohmann::json& value) {
  if (!value.is_string()) return value.dump();
  const auto& text = value.get_ref<const std::string&>();
  // A space keeps a spreadsheet from running a formula, and manifests are read without it.
  const bool looks_like_formula = text.find_first_of("=+-@") == 0;
  if (!looks_like_formula && text.find_first_of(",;|\"\t\r\n") == std::string::npos) return text;
  std::string cell = looks_like_formula ? "\" " : "\"";
  for (const char c : text) cell.append(c == '"' ? 2 : 1, c);
  return cell + '"';
}

std::vector<std::string> columns_with(std::initializer_list<const char*> last, bool has_channels) {
  std::vector<std::string> columns = {"audio_filepath", "offset", "duration"};
  if (has_channels) columns.emplace_back("channel");
  columns.insert(columns.end(), last.begin(), last.end());
  return columns;
}

}  // namespace

std::string stretches_as_json(const std::vector<SiftedStretch>& stretches, const RoughText& text) {
  nlohmann::json rows = nlohmann::json::array();
  for (const SiftedStretch& stretch : stretches) {
    const std::span<const RoughWord> words = stretch.written.of(text.words);
    rows.push_back({{"fate", static_cast<int>(stretch.fate)},
                    {"offset", to_thousandths(stretch.start)},
                    {"duration", to_thousandths(to_thousandths(stretch.end) - to_thousandths(stretch.start))},
                    {"words", words.size()},
                    {"text", joined_text(words)},
                    {"heard", stretch.heard},
                    {"speaker", words.empty() ? "" : text.speakers[words[0].speaker]},
                    {"score", to_thousandths(stretch.score)}});
  }
  return rows.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

StretchTable::StretchTable(const std::string& path, std::vector<std::string> columns) : columns_(std::move(columns)) {
  const std::string extension = ascii_lower(std::filesystem::path(path).extension().string());
  is_json_ = extension == ".json" || extension == ".jsonl";
  if (extension == ".gz" || extension == ".tsv")
    fail<UsageError>("{} cannot be written: name a .csv or a .jsonl file", path);
  if (!path.empty() && !is_device_or_pipe(path) && !path.starts_with("/dev/"))
    folder_ = std::filesystem::absolute(path).parent_path();
  if (is_json_) return;
  for (const std::string& column : columns_) text_ += column + (&column == &columns_.back() ? '\n' : ',');
}

void StretchTable::add(nlohmann::json row) {
  namespace fs = std::filesystem;
  const fs::path audio = fs::absolute(row["audio_filepath"].get<std::string>());
  // Only its folder is resolved: a link to a recording keeps its name.
  const fs::path from_table = folder_.empty() ? audio : fs::proximate(audio.parent_path(), folder_) / audio.filename();
  const std::string name = from_table.lexically_normal().string();
  row["audio_filepath"] = name.find_first_of("=+-@~ ") == 0 ? "./" + name : name;
  nlohmann::ordered_json line;
  for (const std::string& column : columns_) {
    line[column] = row[column];
    if (!is_json_) text_ += csv_cell(row[column]) + (&column == &columns_.back() ? '\n' : ',');
  }
  if (is_json_) text_ += line.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n';
}

AlignReport::AlignReport(const std::string& kept_path, const std::string& left_out_path, bool has_channels)
    : kept_(kept_path, columns_with({"text", "speaker", "score"}, has_channels)),
      left_out_(left_out_path, columns_with({"reason", "written", "heard"}, has_channels)) {}

void AlignReport::add(const LongRecording& recording, const std::string& stretches) {
  ++recordings_;
  double kept = 0, speech = 0;
  for (nlohmann::json& row : nlohmann::json::parse(stretches)) {
    const auto fate = static_cast<Fate>(row["fate"].get<int>());
    const auto duration = row["duration"].get<double>();
    Tally& tally = tallies_[static_cast<size_t>(fate)];
    tally.seconds += duration;
    tally.words += row["words"].get<int64_t>();
    ++tally.stretches;
    if (fate == Fate::no_words) continue;
    speech += duration;
    kept += fate == Fate::kept ? duration : 0;
    row["audio_filepath"] = recording.audio;
    row["channel"] = recording.channel;
    row["reason"] = kFateNames[static_cast<size_t>(fate)].key;
    row["written"] = row["text"];
    (fate == Fate::kept ? kept_ : left_out_).add(std::move(row));
  }
  if (speech == 0) {
    warn(recording.audio + ": the model hears no words in it");
  } else if (2 * kept < speech) {
    warn(
        fmt::format("{}: only {:.0f}% of its speech is kept. Check that the text is its own, and that the model can "
                    "transcribe it",
                    recording.audio, 100 * kept / speech));
  }
}

double AlignReport::seconds() const {
  double sum = 0;
  for (const Tally& tally : tallies_) sum += tally.seconds;
  return sum;
}

std::string AlignReport::summary() const {
  std::string text = fmt::format("{} from {} of {:.3f} hours\n{:>9} {:>7} {:>9}", counted(pieces(), "piece"),
                                 counted(recordings_, "recording"), seconds() / 3600, "hours", "share", "words");
  for (size_t fate = 0; fate < tallies_.size(); ++fate) {
    const Tally& tally = tallies_[fate];
    if (fate > 0 && tally.stretches == 0) continue;
    text += fmt::format("\n{:9.3f} {:6.1f}% {:9}  {}", tally.seconds / 3600,
                        seconds() > 0 ? 100 * tally.seconds / seconds() : 0, tally.words, kFateNames[fate].meaning);
  }
  return text;
}

std::string AlignReport::summary_as_json() const {
  nlohmann::ordered_json report = {
      {"recordings", recordings_}, {"skipped", failed_}, {"hours", seconds() / 3600}, {"pieces", pieces()}};
  for (size_t fate = 0; fate < tallies_.size(); ++fate) {
    (fate == 0 ? report : report["left_out"])[kFateNames[fate].key] = {{"hours", tallies_[fate].seconds / 3600},
                                                                       {"words", tallies_[fate].words}};
  }
  return report.dump();
}

}  // namespace ds::cli
