// What every manifest format is read into. A reader only parses; Corpus opens the files that the rows name.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "common/error.h"
#include "data/audio/audio_file.h"
#include "data/kaldi/archive.h"

namespace ds::data {

class Pipes;

// Where a recording lies in a shard.
struct Member {
  enum class Kind : uint8_t {
    plain,    // its bytes lie in the file as they are
    gzipped,  // the whole file is one block
    parquet,  // each row group is a block
  };

  Kind kind = Kind::plain;
  int64_t block = 0;
  int64_t offset = 0;  // of a plain one, in the file; of another, its number among the recordings of its block
  int64_t bytes = 0;

  bool is_in_block() const { return kind != Kind::plain; }
  static auto fields(auto& self) { return std::tie(self.kind, self.block, self.offset, self.bytes); }
};

// What the reader of a shard learns of a recording while it has its bytes at hand.
struct StoredSound {
  Member member;
  AudioInfo info;
  uint64_t content = 0;

  static auto fields(auto& self) { return std::tie(self.member, self.info, self.content); }
};

// Paths and text are as written.
struct ManifestRow {
  std::string file;  // that `line` is a line of, if that is not the manifest itself
  int64_t line = 0;
  std::string id;
  std::string base;  // the folder that its relative paths start from; read_manifest() sets it
  std::string audio;
  bool audio_is_resolved = false;
  std::optional<StoredSound> stored;  // in a shard; `audio` is then only a name
  std::string command;                // in place of audio: it writes the audio
  std::string channel;                // see channel_named()
  std::string side;                   // in its place, but only if the audio has several
  double start = 0;                   // of a segment, in seconds
  std::optional<double> end;          // absent for the end of the file
  bool end_is_rounded = false;        // so a segment from 0 to about the end of the file is the whole file
  bool may_be_cut_out = false;        // so a file that has just the length of its segment is that segment
  std::string features;               // in place of audio: a MatrixPlace
  std::optional<MatrixSize> features_size;
  std::string text;
  std::string text_file;  // holds the text, if it is given
  std::optional<std::string> token_ids;
  std::string tokens;         // what those ids stand for
  int32_t token_classes = 0;  // the entries of their dictionary, plus 2
  std::string speaker;
  std::string language;
  std::optional<double> seconds;  // the length that it states for a whole file
  bool seconds_may_cut = false;   // so a file that is clearly longer is used only that far
  bool is_left_out = false;       // at its own request; read_manifest() hands over no such row
  std::string problem;            // why the row is malformed; the other fields are then a best guess
  bool problem_may_pass = false;  // it was a SystemError

  // Keeps the first problem.
  void note_problem(const Error& error) {
    if (!problem.empty()) return;
    problem = error.what();
    problem_may_pass = dynamic_cast<const SystemError*>(&error) != nullptr;
  }

  // For the formats that give even a whole file as an offset and a duration. Throws if they make no segment.
  void set_span(double from, std::optional<double> duration);

  // All of them: the saved index takes rows that pack alike for the same.
  static auto fields(auto& r) {
    return std::tie(r.file, r.line, r.id, r.base, r.audio, r.audio_is_resolved, r.stored, r.command, r.channel, r.side,
                    r.start, r.end, r.end_is_rounded, r.may_be_cut_out, r.features, r.features_size, r.text,
                    r.text_file, r.token_ids, r.tokens, r.token_classes, r.speaker, r.language, r.seconds,
                    r.seconds_may_cut, r.is_left_out, r.problem, r.problem_may_pass);
  }
};

using RowSink = std::function<void(ManifestRow)>;

struct ManifestOptions {
  bool needs_text = true;
  bool needs_speech = true;       // audio or features
  bool prefers_features = false;  // where a Kaldi directory has both
  Warn warn = [](const std::string&) {};
  const Pipes* pipes = nullptr;  // for the commands of a wav.scp
  int threads = 1;
};

// Reads any file or folder but a shard that docs/reference/data.md lists. Recognises the format by content, and hands
// over the rows in order. Throws only if the manifest as a whole is unusable.
void read_manifest(const std::filesystem::path& path, const RowSink& sink, const ManifestOptions& options = {});

// Whether it is lhotse's recordings, and their supervisions, which give the same rows, are among `all`.
bool is_read_with_another(const std::string& manifest, const std::vector<std::string>& all);

// The folder that it is, or is in.
std::filesystem::path folder_of_manifest(const std::filesystem::path& path);

// Normalised. Throws if it is not UTF-8, or is in a file that cannot be read.
std::string transcript_of(const ManifestRow& row);

}  // namespace ds::data
