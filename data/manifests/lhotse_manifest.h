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
  // The cuts of a Shar have their audio in an archive. A row then has its cut's id as its `audio`.
  LhotseReader(std::filesystem::path path, const ManifestOptions& options, const RowSink& sink, bool is_shar = false)
      : path_(std::move(path)), options_(options), sink_(sink), is_shar_(is_shar) {}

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

  Recording recording_of(const JsonFields& fields, const std::string& cut_id = "") const;
  static void set_audio(const Recording& recording, const std::vector<int>& channels, ManifestRow& row);
  void add_recording(const JsonRecord& record, const std::filesystem::path& file);
  void read_recordings();
  void add_supervision(const JsonRecord& record, const std::filesystem::path& file);
  void add_cut(const JsonRecord& record);
  void set_words(const JsonFields& supervision, ManifestRow& row) const;

  std::filesystem::path path_, recordings_file_;
  const ManifestOptions& options_;
  const RowSink& sink_;
  bool is_shar_;
  std::unordered_map<std::string, Recording> recordings_;
};

}  // namespace ds::data
