#include "tools/eval/compare_options.h"

#include <filesystem>

#include "engine/io/file_kind.h"
#include "tools/cli/download.h"
#include "tools/eval/options.h"

namespace ds::cli {

void CompareOptions::describe(OptionList& list) {
  list.group("Comparing");
  list.add("compare-with", name,
           "A second model, or a file of hypotheses: gives the paired difference and the utterances that changed");
  list.add_choice("compare-format", format, transcript_format_names(), "That file's format, as for --hyp-format");
  list.add("compare-column", column, "Its column, as for --hyp-column")
      .only_with("--compare-format auto or csv", [this] { return may_be_table(format); });
  for (const char* option : {"compare-format", "compare-column"})
    list.at(option).only_with("--compare-with a file of hypotheses", [this] { return wanted() && !is_model; });
}

// A pipe is never opened here, since it can be read only once.
void CompareOptions::locate() {
  namespace fs = std::filesystem;
  if (!wanted()) return;
  path = fetch_model(name);
  std::error_code absent;
  if (!fs::exists(path, absent)) fail("--compare-with: {} does not exist", path);
  is_model = fs::is_directory(path, absent) || path.ends_with(".nemo") ||
             (fs::is_regular_file(path, absent) && file_kind(File::open(path)) != FileKind::other);
}

Warn CompareOptions::naming_it(const Warn& warn) const {
  return [warn, this](const std::string& text) { warn(fmt::format("{}: {}", name, text)); };
}

void CompareOptions::refuse(std::string_view when) const {
  if (wanted()) fail<UsageError>("--compare-with cannot be used {}", when);
}

}  // namespace ds::cli
