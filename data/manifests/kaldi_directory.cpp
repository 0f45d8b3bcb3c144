#include "data/manifests/kaldi_directory.h"

#include <unordered_map>
#include <utility>

#include "common/error.h"
#include "common/parallel_for.h"
#include "common/text_file.h"
#include "data/kaldi/table.h"
#include "data/manifests/paths.h"
#include "data/manifests/pipes.h"
#include "data/manifests/row_channel.h"

namespace ds::data {
namespace {

namespace fs = std::filesystem;

bool is_there(const fs::path& path) {
  std::error_code unreachable;
  return fs::exists(fs::symlink_status(path, unreachable));  // a broken link is then reported, not passed over
}

template <class Item>
std::unordered_map<std::string_view, size_t> index_by_id(const std::vector<Item>& items) {
  std::unordered_map<std::string_view, size_t> index(items.size());
  for (size_t i = 0; i < items.size(); ++i) index.emplace(items[i].id, i);
  return index;
}

// Returns what is wrong with them, or "".
std::string set_times(std::string_view start_field, std::string_view end_field, KaldiUtterance& utterance) {
  const std::optional<double> start = parse_seconds(start_field), end = parse_seconds(end_field);
  if (!start || !end) return fmt::format("\"{:.40}\" is not a time in seconds", start ? end_field : start_field);
  if (*start < 0) return fmt::format("the segment starts at {} s, before its recording", *start);
  if (*end != -1 && *end <= *start) return fmt::format("the segment ends at {} s, but starts at {} s", *end, *start);
  utterance.start = *start;
  if (*end != -1) utterance.end = end;
  return "";
}

// This file serves NIST's scoring tools, for which channel 1 is A.
std::string set_side(KaldiRecording& recording, std::string_view value) {
  const std::vector<std::string_view> fields = fields_of(value);
  if (fields.size() != 2)
    return fmt::format("the line has {} fields instead of 3: recording, file, channel", fields.size() + 1);
  recording.side = fields[1];
  if (char& c = recording.side[0]; recording.side.size() == 1 && c >= '1' && c <= '8') c += 'A' - '1';
  return "";
}

class DirectoryReader {
 public:
  DirectoryReader(fs::path folder, KaldiDirectory& result) : folder_(std::move(folder)), result_(result) {}

  void read_features(const fs::path& index) {
    result_.utterances_file = index.string();
    for_each_line(index, [&](const TableLine& line) {
      result_.utterances.push_back({.id = std::string(line.key),
                                    .features = std::string(line.value),
                                    .line = line.number,
                                    .problem = why_not_a_file(line.value)});
    });
  }

  void read_audio(const fs::path& index, const Pipes* pipes, int threads) {
    result_.recordings_file = result_.utterances_file = index.string();
    for_each_line(index, [&](const TableLine& line) {
      result_.recordings.push_back(
          {.id = std::string(line.key), .audio = std::string(line.value), .line = line.number});
    });
    find_all_audio(pipes, threads);
    join("reco2file_and_channel", result_.recordings, index.string(), set_side);
    join("reco2dur", result_.recordings, index.string(), [](KaldiRecording& recording, std::string_view value) {
      const std::optional<double> seconds = parse_seconds(value);
      if (!seconds || *seconds < 0) return fmt::format("\"{:.40}\" is not a length in seconds", value);
      recording.seconds = seconds;
      return std::string();
    });
    if (const fs::path segments = plain_or_gz(folder_ / "segments"); is_there(segments)) return read_segments(segments);
    for (const KaldiRecording& recording : result_.recordings) {
      result_.utterances.push_back({.id = recording.id,
                                    .recording = std::ssize(result_.utterances),
                                    .line = recording.line,
                                    .problem = recording.problem});
    }
  }

  void read_texts_and_speakers() {
    join("text", result_.utterances, result_.utterances_file, [](KaldiUtterance& utterance, std::string_view value) {
      utterance.text = value;
      return std::string();
    });
    join("utt2spk", result_.utterances, result_.utterances_file, [](KaldiUtterance& utterance, std::string_view value) {
      if (const size_t count = fields_of(value).size(); count != 1)
        return fmt::format("the line has {} speakers instead of one", count);
      utterance.speaker = value;
      return std::string();
    });
  }

 private:
  void find_all_audio(const Pipes* pipes, int threads) {
    std::vector<KaldiRecording>& recordings = result_.recordings;
    BaseFolder base(folder_);
    for (const KaldiRecording& recording : recordings)
      recording.audio.ends_with('|') ? base.consider_command(recording.audio) : base.consider(recording.audio);
    parallel_for(std::ssize(recordings), threads, [&](int64_t i) { find_audio(recordings[i], base.path(), pipes); });
  }

  // Turns the value of its line into a path.
  static void find_audio(KaldiRecording& recording, const fs::path& base, const Pipes* pipes) {
    const std::string value = std::exchange(recording.audio, {});
    try {
      if (value.ends_with('|')) {
        recording.audio = audio_of_command(pipes, value.substr(0, value.size() - 1), base);
      } else if (recording.problem = why_not_a_file(value); recording.problem.empty()) {
        recording.audio = resolve_path(value, base).string();
      }
    } catch (const Error& error) {
      recording.problem = error.what();
    }
  }

  void stray(const fs::path& file, const TableLine& line, std::string problem, bool only_unused = false) {
    result_.stray_lines.push_back({file.string(), line.number, std::string(line.key), std::move(problem), only_unused});
  }

  // Of lines with the same key, the first counts.
  template <class Take>
  void for_each_line(const fs::path& file, const Take& take) {
    const std::string text = read_text_file(file);
    std::unordered_map<std::string_view, int64_t> first_lines;
    for (const TableLine& line : table_lines(text)) {
      if (const auto [first, is_new] = first_lines.emplace(line.key, line.number); is_new) {
        take(line);
      } else {
        stray(file, line, fmt::format("it repeats the key of line {}", first->second));
      }
    }
  }

  // Adds an optional file's values to the items with its keys. `set` returns what is wrong with a value, or "".
  template <class Item, class Set>
  void join(const char* name, std::vector<Item>& items, const std::string& items_file, const Set& set) {
    const fs::path file = plain_or_gz(folder_ / name);
    if (!is_there(file)) return;
    const auto index = index_by_id(items);
    for_each_line(file, [&](const TableLine& line) {
      const auto found = index.find(line.key);
      if (found == index.end()) return stray(file, line, fmt::format("its key is not in {}", items_file), true);
      if (std::string problem = set(items[found->second], line.value); !problem.empty())
        stray(file, line, std::move(problem));
    });
  }

  void read_segments(const fs::path& file) {
    result_.utterances_file = file.string();
    const auto index = index_by_id(result_.recordings);
    for_each_line(file, [&](const TableLine& line) {
      KaldiUtterance& utterance =
          result_.utterances.emplace_back(KaldiUtterance{.id = std::string(line.key), .line = line.number});
      const std::vector<std::string_view> fields = fields_of(line.value);
      const auto found = fields.empty() ? index.end() : index.find(fields[0]);
      if (found != index.end()) utterance.recording = static_cast<int64_t>(found->second);
      if (fields.size() == 4) utterance.channel = fields[3];
      if (fields.size() != 3 && fields.size() != 4) {
        utterance.problem = fmt::format(
            "the line has {} fields instead of 4 or 5: utterance, recording, start, end, and perhaps channel",
            fields.size() + 1);
      } else if (fields.size() == 4 && !parse_channel(fields[3]) && fields[3] != "-1") {
        utterance.problem = fmt::format("\"{:.40}\" is not a channel: 0 or A is the first", fields[3]);
      } else if (found == index.end()) {
        utterance.problem = fmt::format("the recording \"{:.80}\" is not in {}", fields[0], result_.recordings_file);
      } else if (const KaldiRecording& recording = result_.recordings[found->second]; !recording.problem.empty()) {
        utterance.problem = fmt::format("{} line {}: {}", result_.recordings_file, recording.line, recording.problem);
      } else {
        utterance.problem = set_times(fields[1], fields[2], utterance);
      }
    });
  }

  fs::path folder_;
  KaldiDirectory& result_;
};

}  // namespace

KaldiDirectory KaldiDirectory::read(const fs::path& folder, Source source, const fs::path& index, const Pipes* pipes,
                                    int threads) {
  KaldiDirectory directory;
  DirectoryReader reader(folder, directory);
  if (source == Source::features) {
    reader.read_features(index.empty() ? plain_or_gz(folder / "feats.scp") : index);
  } else {
    reader.read_audio(index.empty() ? plain_or_gz(folder / "wav.scp") : index, pipes, threads);
  }
  reader.read_texts_and_speakers();
  return directory;
}

}  // namespace ds::data
