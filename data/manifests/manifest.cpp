#include "data/manifests/manifest.h"

#include "common/error.h"
#include "common/strings.h"
#include "data/manifests/csv_manifest.h"
#include "data/text/text_file.h"

namespace ds::data {

void read_manifest(const std::filesystem::path& path, const RowSink& sink) {
  const std::string text = read_text_file(path);
  if (trim(text).empty()) fail("{} is empty", path.string());
  if (trim(text).starts_with('{')) fail("{} is JSON, but a manifest is CSV with the header audio,text", path.string());
  read_csv_manifest(path.string(), text, sink);
}

}  // namespace ds::data
