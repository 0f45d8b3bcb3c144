// Files that the command line names, where a folder may stand for those under it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/diarization/rttm.h"
#include "tools/eval/text_file.h"

namespace ds::cli {

// Of a folder, the files with these extensions.
std::vector<TextFile> read_all(const std::vector<std::string>& paths, const std::vector<std::string>& extensions);
// For messages: the path of an only file, or else their number and their option.
std::string name_of(const std::vector<TextFile>& files, std::string_view option);
// Nothing if there are no paths.
std::optional<data::Uem> read_uems(const std::vector<std::string>& paths);

}  // namespace ds::cli
