// A Kaldi data directory. This parses and joins its files, and opens no audio or archive that they name.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace ds::data {

class Pipes;

// A line of wav.scp.
struct KaldiRecording {
  std::string id;
  std::string audio;              // a path that can be opened as it is
  std::optional<double> seconds;  // from reco2dur
  std::string side;               // from reco2file_and_channel: a letter, for the channel if the audio has several
  int64_t line = 0;
  std::string problem;  // why it cannot be used: its command failed, for one
};

// A line of feats.scp if features are read; else of segments, or of wav.scp where there is no such file.
struct KaldiUtterance {
  std::string id;
  int64_t recording = -1;  // an index into the recordings, or -1
  double start = 0;
  std::optional<double> end;  // absent for the end of the recording
  std::string channel;        // as written
  std::string features;       // as written
  std::optional<std::string> text;
  std::string speaker;  // empty if unknown
  int64_t line = 0;
  std::string problem;  // its own, or its recording's
};

// A line that is part of no recording and no utterance: its key is repeated, or is not known, or its value is wrong.
struct KaldiStrayLine {
  std::string file;
  int64_t line = 0;
  std::string key, problem;
  // It is well formed, but tells of a key that the directory does not list, as is common after taking a subset.
  bool only_unused = false;
};

struct KaldiDirectory {
  enum class Source { audio, features };

  // Reads wav.scp, segments, reco2dur and reco2file_and_channel, or else feats.scp; then text and utt2spk. Only wav.scp
  // or feats.scp must be there, and any may be gzipped. `index` names a file to read in its place. The commands of a
  // wav.scp go to `pipes`, on `threads` threads.
  static KaldiDirectory read(const std::filesystem::path& folder, Source source = Source::audio,
                             const std::filesystem::path& index = {}, const Pipes* pipes = nullptr, int threads = 1);

  std::string recordings_file, utterances_file;  // what their lines are lines of
  std::vector<KaldiRecording> recordings;        // in file order, like the rest
  std::vector<KaldiUtterance> utterances;
  std::vector<KaldiStrayLine> stray_lines;
};

}  // namespace ds::data
