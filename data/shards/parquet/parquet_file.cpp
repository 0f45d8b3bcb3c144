#include "data/shards/parquet/parquet_file.h"

#include <arrow/util/io_util.h>
#include <parquet/column_reader.h>
#include <parquet/file_reader.h>

#include <memory>
#include <system_error>

namespace ds::data {
namespace {

// Arrow reports a fault of the machine as it does one of the file. Call this only while handling `error`.
[[noreturn]] void rethrow_by_cause(const parquet::ParquetStatusException& error) {
  if (error.status().IsOutOfMemory()) throw std::bad_alloc();
  if (const int code = arrow::internal::ErrnoFromStatus(error.status()); code != 0)
    throw std::system_error(code, std::generic_category());
  throw;
}

std::string_view text_of(const parquet::ByteArray& value) {
  return {reinterpret_cast<const char*>(value.ptr), value.len};
}

template <class Number>
std::string text_of(Number value) {
  return std::to_string(value);
}

// One at a time, because a value lasts only until its page is left.
template <class Type>
void read_values(parquet::ColumnReader& column, const ParquetFile::TakeValue& take) {
  auto& reader = static_cast<parquet::TypedColumnReader<Type>&>(column);
  while (reader.HasNext()) {
    typename Type::c_type value{};
    int16_t level = 0;
    int64_t values = 0;
    if (reader.ReadBatch(1, &level, nullptr, &value, &values) == 0) break;
    values == 0 ? take(std::nullopt) : take(text_of(value));
  }
}

class ArrowParquetFile final : public ParquetFile {
 public:
  explicit ArrowParquetFile(const char* path) {
    parquet::ReaderProperties properties;
    properties.enable_buffered_stream();
    properties.set_buffer_size(1 << 20);
    properties.set_page_checksum_verification(true);
    file_ = parquet::ParquetFileReader::OpenFile(path, /*memory_map=*/false, properties);
  }

  std::vector<Column> columns() const override {
    const parquet::SchemaDescriptor& schema = *file_->metadata()->schema();
    std::vector<Column> all(schema.num_columns());
    for (int i = 0; i < schema.num_columns(); ++i) {
      const parquet::ColumnDescriptor& column = *schema.Column(i);
      all[i] = {column.path()->ToDotString(),
                column.physical_type() == parquet::Type::BYTE_ARRAY && column.logical_type()->is_none(),
                column.max_repetition_level() > 0};
    }
    return all;
  }

  int row_groups() const override { return file_->metadata()->num_row_groups(); }

  ChunkSize size_of(int group, int column) const override {
    const auto rows = file_->metadata()->RowGroup(group);
    const auto chunk = rows->ColumnChunk(column);
    return {chunk->total_compressed_size(), chunk->total_uncompressed_size()};
  }

  void read(int group, int column, const TakeValue& take) override try {
    const auto rows = file_->RowGroup(group);
    const auto reader = rows->Column(column);
    switch (reader->type()) {
      case parquet::Type::BYTE_ARRAY: return read_values<parquet::ByteArrayType>(*reader, take);
      case parquet::Type::BOOLEAN: return read_values<parquet::BooleanType>(*reader, take);
      case parquet::Type::INT32: return read_values<parquet::Int32Type>(*reader, take);
      case parquet::Type::INT64: return read_values<parquet::Int64Type>(*reader, take);
      case parquet::Type::FLOAT: return read_values<parquet::FloatType>(*reader, take);
      case parquet::Type::DOUBLE: return read_values<parquet::DoubleType>(*reader, take);
      default: throw std::runtime_error("the column " + reader->descr()->name() + " holds neither text nor numbers");
    }
  } catch (const parquet::ParquetStatusException& error) {
    rethrow_by_cause(error);
  }

 private:
  std::unique_ptr<parquet::ParquetFileReader> file_;
};

}  // namespace
}  // namespace ds::data

ds::data::ParquetFile* ds_open_parquet(const char* path) try {
  return new ds::data::ArrowParquetFile(path);
} catch (const parquet::ParquetStatusException& error) {
  ds::data::rethrow_by_cause(error);
}
