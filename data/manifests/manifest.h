// What every manifest format is read into. A reader only parses; Corpus opens the files that the rows name.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>

namespace ds::data {

// Paths and text are as written.
struct ManifestRow {
  int64_t line = 0;
  std::string id;
  std::string audio;
  std::string text;
  std::string text_file;  // holds the text, if it is given
  std::string speaker;
  std::optional<double> seconds;
  std::string problem;  // why the row is malformed; the other fields are then a best guess
};

using RowSink = std::function<void(ManifestRow)>;

// Recognises the format by content, and hands over the rows in order. Throws only if the file as a whole is unusable.
void read_manifest(const std::filesystem::path& path, const RowSink& sink);

}  // namespace ds::data
