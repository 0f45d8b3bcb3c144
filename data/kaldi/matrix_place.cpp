#include "data/kaldi/matrix_place.h"

#include "common/error.h"
#include "common/strings.h"
#include "data/audio/archive_place.h"
#include "data/kaldi/table.h"

namespace ds::data {
namespace {

// A colon alone stands for all.
std::optional<MatrixPlace::Range> parse_range(std::string_view text) {
  if (text == ":") return std::nullopt;
  const size_t colon = text.find(':');
  const std::optional<int64_t> first = parse_index(text.substr(0, colon));
  const std::optional<int64_t> last = parse_index(colon == std::string_view::npos ? "" : text.substr(colon + 1));
  if (!first || !last || *last < *first) fail("\"{:.40}\" is not a range such as 0:9", text);
  return MatrixPlace::Range{*first, *last};
}

std::string range_text(const std::optional<MatrixPlace::Range>& range) {
  return range ? fmt::format("{}:{}", range->first, range->last) : ":";
}

}  // namespace

MatrixPlace MatrixPlace::parse(std::string_view text) {
  if (const std::string problem = why_not_a_file(text); !problem.empty()) throw Error(problem);
  MatrixPlace place;
  if (const size_t open = text.rfind('['); text.ends_with(']') && open != std::string_view::npos) {
    const std::string_view ranges = text.substr(open + 1, text.size() - open - 2);
    const size_t comma = ranges.find(',');
    place.rows = parse_range(trim(ranges.substr(0, comma)));
    if (comma != std::string_view::npos) place.columns = parse_range(trim(ranges.substr(comma + 1)));
    text = text.substr(0, open);
  }
  const auto [path, offset] = split_offset(text);
  place.path = path;
  place.offset = offset;
  return place;
}

std::string MatrixPlace::text() const {
  std::string result = offset ? fmt::format("{}:{}", path, *offset) : path;
  if (rows || columns) result += fmt::format("[{},{}]", range_text(rows), range_text(columns));
  return result;
}

}  // namespace ds::data
