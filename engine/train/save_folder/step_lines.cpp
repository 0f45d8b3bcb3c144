#include "engine/train/save_folder/step_lines.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>

namespace ds {
namespace {

constexpr uint64_t kBlockBytes = 1 << 16;
// Bounds the memory that a stretch of garbage takes. No line that we write comes near it.
constexpr size_t kLongestLine = 1 << 20;

// Calls visit(text, offset after its newline) for each line that has a newline, until that returns false.
void scan_lines(const File& file, const std::function<bool(const std::string&, uint64_t)>& visit) {
  const uint64_t size = file.size();
  std::string block, line;
  for (uint64_t offset = 0; offset < size;) {
    block.resize(std::min(kBlockBytes, size - offset));
    file.read_at(offset, block.data(), block.size());
    for (const char byte : block) {
      ++offset;
      if (byte == '\n') {
        if (!visit(line, offset)) return;
        line.clear();
      } else if (line.size() < kLongestLine) {
        line += byte;
      }
    }
  }
}

std::optional<int64_t> step_of(const StepLines::Line& line) {
  const auto step = line.find("step");
  if (step == line.end() || !step->is_number_integer()) return std::nullopt;
  return step->get<int64_t>();
}

}  // namespace

StepLines::StepLines(const std::filesystem::path& path, int64_t last_step, Reader reader)
    : file_(File::append(path)), reader_(std::move(reader)) {
  uint64_t kept_bytes = 0;
  int64_t kept_step = 0;
  scan_lines(file_, [&](const std::string& text, uint64_t end) {
    const Line line = Line::parse(text, nullptr, /*allow_exceptions=*/false);
    const std::optional<int64_t> step = step_of(line);
    // A damaged line in the middle must not cost the history after it.
    if (!step || *step < kept_step) return true;
    if (*step > last_step) return false;
    reader_(line);
    kept_step = *step;
    kept_bytes = end;
    return true;
  });
  file_.truncate(kept_bytes);
}

void StepLines::append(const Line& line) {
  const std::string text = line.dump(-1, ' ', /*ensure_ascii=*/false, Line::error_handler_t::replace) + '\n';
  file_.write(text);
  reader_(Line::parse(text));  // as a resumed run will see it
}

}  // namespace ds
