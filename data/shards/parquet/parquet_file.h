// Our view of a Parquet file. Only libdsengine_parquet.so, which is loaded on first use, links Apache's libparquet: it
// is large, optional, and has no C interface.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ds::data {

// Everything may throw a std::exception. A std::bad_alloc or a std::system_error says nothing about the file.
class ParquetFile {
 public:
  struct Column {
    std::string name;  // with its parents': "audio.bytes"
    bool is_binary = false, is_list = false;
  };
  struct ChunkSize {
    int64_t stored = 0, unpacked = 0;
  };
  // A number comes as text, and a null as nothing.
  using TakeValue = std::function<void(std::optional<std::string_view>)>;

  virtual ~ParquetFile() = default;

  virtual std::vector<Column> columns() const = 0;
  virtual int row_groups() const = 0;
  virtual ChunkSize size_of(int group, int column) const = 0;
  // One value for each row, of a column that is no list.
  virtual void read(int group, int column, const TakeValue& take) = 0;
};

}  // namespace ds::data

// The caller owns the result.
extern "C" __attribute__((visibility("default"))) ds::data::ParquetFile* ds_open_parquet(const char* path);
