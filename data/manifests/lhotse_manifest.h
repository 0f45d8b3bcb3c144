// lhotse's manifests: supervisions with the recordings beside them, or cuts. Each supervision is a row.
#pragma once

#include <filesystem>
#include <string>
#include <unordered_map>
#include <vector>

#include "data/manifests/json_records.h"
#include "data/manifests/manifest.h"

namespace ds::data {

// The file with "supervisions" where this one's name has "recordings", or an empty path.
std::filesystem::path supervisions_beside(const std::filesystem::path& recordings);

class LhotseReader {
 public:
  LhotseReader(std::filesystem::path path, const ManifestOptions& options, const RowSink& sink)
      : path_(std::move(path)), options_(options), sink_(sink) {}

  // Returns false for a record that is not lhotse's.
  bool take(const JsonRecord& record);
  // If the records were recordings, this reads their supervisions.
  void finish();

 private:
  struct Source {
    std::string type, place;
    std::vector<int> channels;
  };
  struct Recording {
    std::vector<Source> sources;
    std::string problem;
  };

  static Recording recording_of(const JsonFields& fields);
  static void set_audio(const Recording& recording, const std::vector<int>& channels, ManifestRow& row);
  void add_recording(const JsonRecord& record, const std::filesystem::path& file);
  void read_recordings();
  void add_supervision(const JsonRecord& record, const std::filesystem::path& file);
  void add_cut(const JsonRecord& record);
  void set_words(const JsonFields& supervision, ManifestRow& row) const;

  std::filesystem::path path_, recordings_file_;
  const ManifestOptions& options_;
  const RowSink& sink_;
  std::unordered_map<std::string, Recording> recordings_;
};

}  // namespace ds::data
