// Which timed transcript goes with which recording.
#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "data/timed/timed_text.h"

namespace ds::data {

// By its extension.
bool names_timed_text(const std::filesystem::path& path);

// "talk" for talk.srt, talk.en.vtt and talk.wav.TextGrid.gz.
std::string recording_stem_of(const std::filesystem::path& transcript);

// The recordings among the files of one folder, by their stems. Of a video and the sound that was taken from it, the
// sound is quicker to read.
std::map<std::string, std::string> recordings_among(const std::set<std::string>& names);

// The timed transcripts among the files of one folder.
class TimedFiles {
 public:
  TimedFiles(const std::filesystem::path& folder, const std::set<std::string>& names);

  // The name of the one to use for the recording with this stem, or "". Throws if there are several languages, since
  // all but one are translations.
  std::string of(const std::string& stem) const;

 private:
  std::map<std::string, std::vector<std::string>> by_stem_;
};

// The recording that has the transcript's name, or else one that it links to. Throws if there is none.
std::filesystem::path recording_of(const std::filesystem::path& transcript, const TimedText& text);

}  // namespace ds::data
