#include "data/diarization/rttm.h"

#include <algorithm>
#include <map>

#include "common/error.h"
#include "common/strings.h"
#include "common/text_file.h"
#include "data/diarization/timed_turns.h"
#include "data/kaldi/table.h"
#include "data/text/unicode.h"
#include "data/timed/pairs.h"

namespace ds::data {
namespace {

using Fields = std::vector<std::string>;

constexpr double kLatestSecond = 1e7;

bool is_line_type(std::string_view word) {
  static constexpr std::string_view kTypes[] = {"SPEAKER", "SPKR-INFO", "SEGMENT",    "NOSCORE", "NO_RT_METADATA",
                                                "LEXEME",  "NON-LEX",   "NON-SPEECH", "FILLER",  "EDIT",
                                                "IP",      "SU",        "CB",         "A/P"};
  return std::find(std::begin(kTypes), std::end(kTypes), ascii_upper(word)) != std::end(kTypes);
}

// None for a blank line or a comment.
Fields record_of(std::string_view line) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";  // inside a file, where two were joined
  if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  if (trim(line).starts_with(';') || trim(line).starts_with('#')) return {};
  const std::string plain = is_utf8(line) ? normalize_text(line) : std::string(line);
  const std::vector<std::string_view> fields = fields_of(plain);
  return {fields.begin(), fields.end()};
}

double seconds_in(std::string_view field, std::string_view role) {
  const std::optional<double> seconds = parse_seconds(field);
  if (!seconds || *seconds < 0 || *seconds > kLatestSecond)
    fail("the {} is \"{:.40}\", but must be a number of seconds from 0 to {:.0f}", role, field, kLatestSecond);
  return *seconds;
}

template <class Item>
class TrackReader {
 public:
  // Calls parse(fields) for each line that has any, and names the line in what it throws.
  template <class Parse>
  std::vector<Track<Item>> read(std::string_view name, std::string_view text, const Parse& parse) {
    file_ = name;
    for (const std::string_view line : split(text, '\n')) {
      ++line_;
      try {
        if (const Fields fields = record_of(line); !fields.empty()) parse(fields);
      } catch (const Error& error) {
        fail("{} line {}: {}", name, line_, error.what());
      }
    }
    return std::move(tracks_);
  }

  int64_t line() const { return line_; }

  void add(const std::string& recording, const std::string& channel, Item item) {
    const auto [place, is_new] = places_.try_emplace({recording, ascii_lower(channel)}, tracks_.size());
    if (is_new)
      tracks_.push_back({.recording = recording, .channel = place->first.second, .file = file_, .line = line_});
    tracks_[place->second].items.push_back(std::move(item));
  }

 private:
  std::vector<Track<Item>> tracks_;
  std::map<std::pair<std::string, std::string>, size_t> places_;
  std::string file_;
  int64_t line_ = 0;
};

Turn turn_of(const Fields& fields) {
  if (fields.size() < 8 || fields.size() > 10) {
    fail("the line has {}, but must be SPEAKER RECORDING CHANNEL START DURATION <NA> <NA> NAME <NA> <NA>",
         counted(std::ssize(fields), "field"));
  }
  const double start = seconds_in(fields[3], "start");
  const double duration = seconds_in(fields[4], "duration");
  if (fields[7] == "<NA>") fail("the eighth field is <NA>, but must name the speaker");
  return {fields[7], start, start + duration};
}

// In a line that lacks its last field, the second word of a name lands in the confidence, which is the ninth.
class ConfidenceCheck {
 public:
  void operator()(const Fields& fields) {
    if (fields.size() < 9 || ascii_upper(fields[8]) == "<NA>") return;
    const std::string &name = fields[7], &confidence = fields[8];
    if (!parse_seconds(confidence))
      fail("the ninth field is \"{:.40}\", but must be <NA> or a number; a speaker's name is one word", confidence);
    if (confidence.find_first_not_of("0123456789") != std::string::npos) return;
    const std::string& earlier = whole_numbers_.try_emplace({fields[1], name}, confidence).first->second;
    if (earlier != confidence) {
      fail("\"{0} {1}\" and \"{0} {2}\" would be one speaker; write a name as one word, and a confidence with a point",
           name, earlier, confidence);
    }
  }

 private:
  std::map<std::pair<std::string, std::string>, std::string> whole_numbers_;  // by recording and speaker
};

}  // namespace

// A transcript's id may be a line type too, but it is not followed by times or RTTM's placeholders.
bool looks_like_rttm(std::string_view text) {
  for (const std::string_view line : split(text, '\n')) {
    const Fields fields = record_of(line);
    if (fields.empty()) continue;
    const bool timed = fields.size() > 4 && parse_seconds(fields[3]) && parse_seconds(fields[4]);
    return is_line_type(fields[0]) && (timed || std::count(fields.begin(), fields.end(), "<NA>") > 0);
  }
  return false;
}

std::vector<Track<Turn>> parse_rttm(std::string_view name, std::string_view text, const Warn& warn) {
  if (timed_format_of(text) != TimedFormat::none) {
    return {{.recording = as_field(recording_stem_of(name)),
             .channel = "1",
             .file = std::string(name),
             .line = 1,
             .items = turns_of_cues(name, parse_timed_text(name, text), warn).turns}};
  }
  TrackReader<Turn> reader;
  ConfidenceCheck check_confidence;
  bool warned = false;
  return reader.read(name, text, [&](const Fields& fields) {
    if (!is_line_type(fields[0])) fail("\"{:.40}\" is no type of RTTM line; a turn starts with SPEAKER", fields[0]);
    const std::string type = ascii_upper(fields[0]);
    if (warn && !warned && (type == "NOSCORE" || type == "NON-LEX")) {
      warned = true;
      warn(fmt::format("{} line {}: {} lines are passed over, so their time counts; leave it out with a UEM file", name,
                       reader.line(), type));
    }
    if (type != "SPEAKER") return;
    Turn turn = turn_of(fields);
    check_confidence(fields);
    reader.add(fields[1], fields[2], std::move(turn));
  });
}

std::vector<Track<Turn>> read_rttm(const std::filesystem::path& path, const Warn& warn) {
  return parse_rttm(path.string(), read_text_file(path), warn);
}

std::vector<Track<Interval>> read_uem(const std::filesystem::path& path) {
  TrackReader<Interval> reader;
  return reader.read(path.string(), read_text_file(path), [&reader](const Fields& fields) {
    if (fields.size() != 4)
      fail("the line has {}, but must be RECORDING CHANNEL START END", counted(std::ssize(fields), "field"));
    const Interval span{seconds_in(fields[2], "start"), seconds_in(fields[3], "end")};
    if (span.end <= span.start) fail("the end, {}, is not after the start, {}", fields[3], fields[2]);
    reader.add(fields[0], fields[1], span);
  });
}

Uem Uem::read(const std::vector<std::string>& paths) {
  Uem uem{.name = paths.size() == 1 ? paths.front() : fmt::format("any of the {} UEM files", paths.size())};
  for (const std::string& path : paths) {
    for (Track<Interval>& track : read_uem(path)) uem.tracks.push_back(std::move(track));
  }
  return uem;
}

void require_one_file_each(std::span<const Track<Turn>> tracks) {
  std::map<std::string_view, std::string_view> file_of;
  for (const Track<Turn>& track : tracks) {
    if (const std::string_view first = file_of.try_emplace(track.recording, track.file).first->second;
        first != track.file)
      fail("both {} and {} have turns of \"{}\"; keep one, or join them", first, track.file, track.recording);
  }
}

}  // namespace ds::data
