// Opens the files that the rows of a manifest name, to learn their sizes and what is wrong with them.
#pragma once

#include <mutex>
#include <span>
#include <unordered_map>

#include "data/audio/audio_file.h"
#include "data/corpus/corpus_options.h"
#include "data/corpus/utterance.h"
#include "data/manifests/manifest.h"

namespace ds::data {

// In seconds. Times are usually written to the hundredth.
constexpr double kTimeRounding = 0.01;
// A stated duration that is this near to the true one is right.
constexpr double kDurationTolerance = 0.1;

struct ProbedRow {
  ManifestRow row;              // with its text normalised, and its first problem
  std::string audio, features;  // resolved
  AudioInfo info;
  std::optional<Segment> segment;
  bool is_shortened = false;       // to the duration that its row states
  bool is_cut_out = false;         // the file is the segment that its row marks in a longer recording
  std::optional<int64_t> channel;  // absent for the mix
  MatrixSize size;
  uint64_t content = 0;
};

// For the rows of one manifest.
class RowProber {
 public:
  RowProber(const CorpusOptions& options, int threads, bool hashes)
      : options_(options), threads_(threads), hashes_(hashes) {}

  void probe(std::span<ProbedRow> rows);

 private:
  // Many segments share a recording, and learning its length may mean decoding it.
  struct Recording {
    std::mutex mutex;
    std::string path;
    std::optional<AudioInfo> info;
    uint64_t content = 0;
  };

  Recording& recording_named(const std::string& written);
  void probe_file(ProbedRow& item);
  void probe_sound(ProbedRow& item);

  const CorpusOptions& options_;
  int threads_;
  bool hashes_;
  std::mutex mutex_;
  std::unordered_map<std::string, Recording> recordings_;
};

}  // namespace ds::data
