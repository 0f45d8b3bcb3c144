#include "data/kaldi/archive.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>

#include "common/strings.h"
#include "data/audio/byte_source.h"
#include "data/kaldi/table.h"

namespace ds::data {
namespace {

static_assert(std::endian::native == std::endian::little);

using namespace std::string_view_literals;

constexpr std::string_view kBinaryMark = "\0B"sv;
constexpr int64_t kMostTextBytes = int64_t{1} << 28;

enum class Coding { floats, doubles, quantiles, two_bytes, one_byte };

struct CodingFacts {
  std::string_view tag;
  Coding coding;
  int value_bytes;
};
constexpr CodingFacts kCodings[] = {{"FM ", Coding::floats, 4},
                                    {"DM ", Coding::doubles, 8},
                                    {"CM ", Coding::quantiles, 1},
                                    {"CM2 ", Coding::two_bytes, 2},
                                    {"CM3 ", Coding::one_byte, 1}};

// What Coding::quantiles keeps of each column: its least value, its lower and upper quartiles, and its greatest.
using Quantiles = std::array<uint16_t, 4>;

struct Header {
  Coding coding = Coding::floats;
  MatrixSize size;
  float least = 0, range = 0;     // of a compressed matrix
  int64_t offset = 0, bytes = 0;  // of the values
};

template <class T>
T load(std::string_view bytes, int64_t offset) {
  T value;
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

// An open file, and the matrix at one offset of it.
class Stored {
 public:
  explicit Stored(const MatrixPlace& place) : place_(place), file_(place.path), offset_(place.offset.value_or(0)) {
    if (offset_ >= file_.size()) refuse(fmt::format("the file has only {} bytes", file_.size()));
    const std::string start = file_.read(offset_, 32);
    if (start.starts_with(kBinaryMark)) {
      read_header(std::string_view(start).substr(kBinaryMark.size()));
    } else if (trim(start).starts_with('[')) {
      read_text();
    } else {
      refuse(place.offset ? "no matrix starts there; the archive is damaged, or is not the one that was indexed"
                          : "it is not a matrix on its own; one in an archive with keys is named as path:offset");
    }
    if (header_.size.rows == 0 || header_.size.columns == 0) refuse("the matrix is empty");
    // Kaldi lets a range of rows overshoot a little, since it is usually worked out from times.
    rows_ = select(place.rows, header_.size.rows, /*overshoot=*/3, "rows");
    columns_ = select(place.columns, header_.size.columns, /*overshoot=*/0, "columns");
  }

  MatrixSize size() const { return {rows_.count, columns_.count}; }

  template <class T>
  std::vector<T> values() const {
    if (!text_values_.empty()) return gather<T>([&](int64_t row, int64_t at) { return text_values_[index(row, at)]; });
    if (header_.coding == Coding::quantiles) return expand_quantiles<T>(file_.read(header_.offset, header_.bytes));
    const int64_t row_bytes = header_.bytes / header_.size.rows;
    const std::string bytes = file_.read(header_.offset + rows_.first * row_bytes, rows_.count * row_bytes);
    const auto each = [&]<class Code>(Code /*type*/, const auto& expand) {
      return gather<T>([&](int64_t row, int64_t at) {
        return expand(load<Code>(bytes, index(row - rows_.first, at) * int64_t{sizeof(Code)}));
      });
    };
    const auto same = [](auto value) { return value; };
    if (header_.coding == Coding::floats) return each(float{}, same);
    if (header_.coding == Coding::doubles) return each(double{}, same);
    if (header_.coding == Coding::two_bytes) return each(uint16_t{}, [&](int code) { return scaled(code, 65535); });
    return each(uint8_t{}, [&](int code) { return scaled(code, 255); });
  }

 private:
  struct Span {
    int32_t first = 0, count = 0;
  };

  [[noreturn]] void refuse(std::string_view cause) const { fail("{}: {}", place_.text(), cause); }

  void read_header(std::string_view bytes) {
    const auto* facts = std::find_if(std::begin(kCodings), std::end(kCodings),
                                     [&](const CodingFacts& known) { return bytes.starts_with(known.tag); });
    if (facts == std::end(kCodings)) refuse("what is stored there is not a matrix of type FM, DM, CM, CM2 or CM3");
    bytes.remove_prefix(facts->tag.size());
    const bool is_plain = facts->value_bytes >= 4;
    const int64_t length = is_plain ? 10 : 16;
    if (std::ssize(bytes) < length) refuse("the file is cut short in the matrix's header");
    header_ = {.coding = facts->coding, .offset = offset_ + std::ssize(kBinaryMark) + std::ssize(facts->tag) + length};
    if (is_plain) {
      if (bytes[0] != sizeof(int32_t) || bytes[5] != sizeof(int32_t)) refuse("the matrix's header is damaged");
      header_.size = {load<int32_t>(bytes, 1), load<int32_t>(bytes, 6)};
    } else {
      header_.least = load<float>(bytes, 0);
      header_.range = load<float>(bytes, 4);
      header_.size = {load<int32_t>(bytes, 8), load<int32_t>(bytes, 12)};
    }
    const int64_t rows = header_.size.rows, columns = header_.size.columns;
    if (rows < 0 || columns < 0 || rows * columns > kMostMatrixValues)
      refuse(
          fmt::format("the header gives {} by {} values, but a matrix has 0 to {}", rows, columns, kMostMatrixValues));
    header_.bytes = rows * columns * facts->value_bytes;
    if (header_.coding == Coding::quantiles) header_.bytes += columns * int64_t{sizeof(Quantiles)};
    if (const int64_t left = file_.size() - header_.offset; header_.bytes > left) {
      refuse(fmt::format("the file is cut short: {} by {} values need {} bytes, and {} are left", rows, columns,
                         header_.bytes, left));
    }
  }

  std::string text_in_brackets() const {
    std::string text;
    for (bool closed = false; !closed;) {
      const std::string block = file_.read(offset_ + std::ssize(text), 1 << 16);
      if (block.empty()) refuse("the file is cut short: the matrix has no closing ]");
      if (std::ssize(text) >= kMostTextBytes) refuse("a matrix in text may have up to 256 MiB");
      const size_t close = block.find(']');
      text.append(block, 0, close);
      closed = close != std::string::npos;
    }
    return text.substr(text.find('[') + 1);
  }

  void read_text() {
    const std::string text = text_in_brackets();
    MatrixSize& size = header_.size;
    for (const std::string_view line : split(text, '\n')) {
      const std::vector<std::string_view> fields = fields_of(line);
      if (fields.empty()) continue;
      if (size.rows++ == 0) size.columns = static_cast<int32_t>(fields.size());
      if (std::ssize(fields) != size.columns)
        refuse(fmt::format("row {} has {} values, but the first has {}", size.rows, fields.size(), size.columns));
      for (const std::string_view field : fields) {
        const auto result = std::from_chars(field.data(), field.data() + field.size(), text_values_.emplace_back());
        if (result.ec != std::errc() || result.ptr != field.data() + field.size())
          refuse(fmt::format("row {} has something that is not a number", size.rows));
      }
    }
  }

  Span select(const std::optional<MatrixPlace::Range>& range, int32_t extent, int overshoot, const char* what) const {
    if (!range) return {0, extent};
    if (range->first >= extent || range->last >= int64_t{extent} + overshoot)
      refuse(fmt::format("the matrix has only {} {}", extent, what));
    const int64_t last = std::min<int64_t>(range->last, extent - 1);
    return {static_cast<int32_t>(range->first), static_cast<int32_t>(last - range->first + 1)};
  }

  int64_t index(int64_t row, int64_t column) const { return row * header_.size.columns + column; }
  float scaled(int code, float steps) const { return header_.least + header_.range / steps * static_cast<float>(code); }

  template <class T, class ValueAt>
  std::vector<T> gather(const ValueAt& value_at) const {
    std::vector<T> all(int64_t{rows_.count} * columns_.count);
    T* next = all.data();
    for (int64_t row = rows_.first; row < rows_.first + rows_.count; ++row) {
      for (int64_t at = columns_.first; at < columns_.first + columns_.count; ++at)
        *next++ = static_cast<T>(value_at(row, at));
    }
    if (!std::all_of(all.begin(), all.end(), [](T value) { return std::isfinite(value); }))
      refuse("the matrix has a value that is not finite");
    return all;
  }

  // The codes come column after column. Half of them lie between the quartiles.
  template <class T>
  std::vector<T> expand_quantiles(std::string_view bytes) const {
    std::vector<std::array<float, 4>> knots(header_.size.columns);
    for (int64_t column = 0; column < header_.size.columns; ++column) {
      const auto codes = load<Quantiles>(bytes, column * int64_t{sizeof(Quantiles)});
      for (size_t i = 0; i < codes.size(); ++i) knots[column][i] = scaled(codes[i], 65535);
    }
    bytes.remove_prefix(knots.size() * sizeof(Quantiles));
    return gather<T>([&](int64_t row, int64_t column) {
      constexpr float kKnotCodes[] = {0, 64, 192, 255};
      const float code = load<uint8_t>(bytes, column * header_.size.rows + row);
      const int piece = (code > kKnotCodes[1] ? 1 : 0) + (code > kKnotCodes[2] ? 1 : 0);
      const float low = knots[column][piece], high = knots[column][piece + 1];
      return low + (high - low) * (code - kKnotCodes[piece]) / (kKnotCodes[piece + 1] - kKnotCodes[piece]);
    });
  }

  const MatrixPlace& place_;
  ByteSource file_;
  int64_t offset_;
  Header header_;
  std::vector<double> text_values_;
  Span rows_, columns_;
};

}  // namespace

MatrixSize probe_matrix(const MatrixPlace& place) { return Stored(place).size(); }

template <class T>
Matrix<T> read_matrix(const MatrixPlace& place) {
  const Stored stored(place);
  return {stored.size(), stored.values<T>()};
}

template Matrix<float> read_matrix(const MatrixPlace&);
template Matrix<double> read_matrix(const MatrixPlace&);

}  // namespace ds::data
