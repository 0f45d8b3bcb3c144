// A timed transcript as a manifest: each cue is a segment of its recording.
#pragma once

#include <set>
#include <string>

#include "common/text_file.h"
#include "data/manifests/manifest.h"
#include "data/timed/timed_text.h"

namespace ds::data {

// For a transcript that was named as the manifest.
void read_timed_manifest(TextStream& transcript, const ManifestOptions& options, const RowSink& sink);

// For the pairs in a folder. A warning that many of them earn is given once.
class TimedPairReader {
 public:
  TimedPairReader(std::filesystem::path root, const ManifestOptions& options, const RowSink& sink)
      : root_(std::move(root)), options_(options), sink_(sink) {}

  // Both paths start from the root. A transcript that cannot be read is one bad row.
  void read(const std::filesystem::path& audio, const std::filesystem::path& transcript);
  void add_cues(const std::filesystem::path& audio, const std::string& file, TimedText text);

 private:
  void note(const std::string& file, const std::string& text);

  std::filesystem::path root_;
  const ManifestOptions& options_;
  const RowSink& sink_;
  std::set<std::string> noted_;
};

}  // namespace ds::data
