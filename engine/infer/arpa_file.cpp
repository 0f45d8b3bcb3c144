#include "engine/infer/arpa_file.h"

#include <algorithm>

#include "common/file.h"
#include "common/text_file.h"

namespace ds {

lm::NgramModel read_arpa(const std::filesystem::path& path, const Warn& warn) {
  // A binary model would otherwise be refused only as "not text".
  if (std::error_code reported_on_reading; std::filesystem::is_regular_file(path, reported_on_reading)) {
    const File file = File::open(path);
    std::string start(std::min<uint64_t>(file.size(), 64), '\0');
    file.read_at(0, start.data(), start.size());
    lm::refuse_other_formats(path.string(), start);
  }
  TextStream text(path);
  return lm::parse_arpa(
      text.name(), [&text](std::string_view& line) { return text.next_line(line); }, warn);
}

}  // namespace ds
