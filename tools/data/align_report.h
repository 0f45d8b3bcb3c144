// What dsengine-data align writes.
#pragma once

#include <array>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>

#include "engine/infer/sifting.h"
#include "tools/data/align_inputs.h"

namespace ds::cli {

// JSON, which ranks can exchange: each stretch with its text.
std::string stretches_as_json(const std::vector<SiftedStretch>& stretches, const RoughText& text);

// A manifest: JSON lines if its name ends in .json or .jsonl, and otherwise CSV.
class StretchTable {
 public:
  // Throws UsageError if the name promises another format.
  StretchTable(const std::string& path, std::vector<std::string> columns);

  // Of `row`, it takes its own columns. The audio's path is made to start from the table's folder.
  void add(nlohmann::json row);
  const std::string& text() const { return text_; }

 private:
  std::filesystem::path folder_;  // empty for a device or a pipe
  std::vector<std::string> columns_;
  bool is_json_ = false;
  std::string text_;
};

class AlignReport {
 public:
  AlignReport(const std::string& kept_path, const std::string& left_out_path, bool has_channels);

  // Warns if little of the recording is kept.
  void add(const LongRecording& recording, const std::string& stretches);
  void add_failure() { ++failed_; }

  int64_t pieces() const { return tallies_[0].stretches; }
  int64_t failed() const { return failed_; }
  const StretchTable& kept() const { return kept_; }
  const StretchTable& left_out() const { return left_out_; }
  std::string summary() const;
  std::string summary_as_json() const;

 private:
  struct Tally {
    double seconds = 0;
    int64_t stretches = 0, words = 0;
  };

  double seconds() const;

  StretchTable kept_, left_out_;
  std::array<Tally, static_cast<size_t>(Fate::low_score) + 1> tallies_;
  int64_t recordings_ = 0, failed_ = 0;
};

}  // namespace ds::cli
