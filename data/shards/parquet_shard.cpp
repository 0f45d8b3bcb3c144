#include "data/shards/parquet_shard.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <memory>
#include <system_error>

#include "common/file.h"
#include "common/shared_library.h"
#include "common/strings.h"
#include "data/manifests/columns.h"
#include "data/manifests/paths.h"
#include "data/shards/parquet/parquet_file.h"
#include "data/shards/shard_rows.h"

namespace ds::data {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMostRowsInGroup = int64_t{1} << 21;

auto parquet_opener() {
  static const SharedLibrary library(
      "Parquet needs Apache Arrow, and our library over it", {"libdsengine_parquet.so"},
      "Run tools/install_packages.sh parquet and build again, as docs/reference/data.md describes");
  return library.function<decltype(&ds_open_parquet)>("ds_open_parquet");
}

// A ParquetFile within our limits, which throws only Errors and std::bad_alloc.
class ParquetTable {
 public:
  explicit ParquetTable(const fs::path& path) {
    if (std::error_code absent; !fs::exists(path, absent)) fail("it does not exist");
    if (is_device_or_pipe(path)) fail("it is not a regular file");
    file_bytes_ = static_cast<int64_t>(File::open(path).size());
    as_errors([&] {
      file_.reset(parquet_opener()(path.c_str()));
      columns_ = file_->columns();
    });
  }

  const std::vector<ParquetFile::Column>& columns() const { return columns_; }
  int row_groups() const { return file_->row_groups(); }

  // The column of recordings: one that is named so, or else the first that holds bytes.
  std::optional<int> recordings() const {
    std::optional<int> found;
    for (int i = 0; i < std::ssize(columns_); ++i) {
      const ParquetFile::Column& column = columns_[i];
      if (!column.is_binary || column.is_list) continue;
      const std::string outermost = column.name.substr(0, column.name.find('.'));
      if (Columns({&outermost, 1}).has(Column::audio)) return i;
      if (!found && column.name.ends_with(".bytes")) found = i;
    }
    return found;
  }

  // A dictionary lets a small file repeat one large value without end.
  void read(int group, int column, const ParquetFile::TakeValue& take) {
    as_errors([&] {
      const ParquetFile::ChunkSize size = file_->size_of(group, column);
      const int64_t limit = block_limit(std::min(size.stored, file_bytes_));
      const auto require_within = [&](int64_t bytes) {
        if (bytes <= limit) return;
        fail("{} unpacks to over {} MiB in row group {}, the limit for its size; write smaller row groups",
             columns_[column].name, limit >> 20, group);
      };
      require_within(size.unpacked);
      int64_t rows = 0, bytes = 0;
      file_->read(group, column, [&](std::optional<std::string_view> value) {
        if (++rows > kMostRowsInGroup)
          fail("a row group has over {}, which is the limit", counted(kMostRowsInGroup, "row"));
        require_within(bytes += std::ssize(value.value_or("")));
        take(value);
      });
    });
  }

 private:
  template <class Work>
  static void as_errors(const Work& work) try {
    work();
  } catch (const Error&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::system_error& error) {
    fail<SystemError>("it cannot be read ({})", error.code().message());
  } catch (const std::exception& error) {
    fail("it is no Parquet file, or is cut short or damaged ({:.200})", trim(error.what()));
  }

  int64_t file_bytes_ = 0;
  std::unique_ptr<ParquetFile> file_;
  std::vector<ParquetFile::Column> columns_;
};

// The column of a recording's bytes has no name here, and that of its path has their parent's.
std::vector<std::string> names_for_rows(const ParquetTable& table) {
  constexpr std::string_view kBytes = ".bytes";
  std::string path_column;
  if (const std::optional<int> recordings = table.recordings()) {
    const std::string& name = table.columns()[*recordings].name;
    if (name.ends_with(kBytes)) path_column = name.substr(0, name.size() - kBytes.size()) + ".path";
  }
  std::vector<std::string> names;
  for (const ParquetFile::Column& column : table.columns()) {
    const bool is_usable = !column.is_list && (!column.is_binary || std::ssize(names) != table.recordings());
    names.push_back(column.name == path_column ? "audio_filepath" : is_usable ? column.name : "");
  }
  return names;
}

class ParquetReader {
 public:
  ParquetReader(const fs::path& path, const ManifestOptions& options)
      : path_(path),
        options_(options),
        table_(path),
        columns_(names_for_rows(table_)),
        recordings_(table_.recordings()) {
    if (options.needs_speech && !recordings_ && !columns_.has(Column::audio))
      refuse("recordings or their paths, such as audio");
    if (options.needs_text && !columns_.has_words()) refuse("text, such as text, sentence or transcription");
  }

  int row_groups() const { return table_.row_groups(); }

  // `first` rows are in the groups before.
  void read(int group, int64_t first, const RowSink& sink) {
    const std::vector<Embedded> embedded = read_recordings(group);
    size_t rows = embedded.size();
    std::map<Column, std::vector<std::optional<std::string>>> cells;
    for (const Column column :
         {Column::audio, Column::text, Column::text_file, Column::speaker, Column::language, Column::id, Column::start,
          Column::end, Column::duration, Column::channel, Column::skip}) {
      if (!columns_.has(column)) continue;
      auto& values = cells[column];
      table_.read(group, static_cast<int>(columns_.index_of(column)), [&](auto value) { values.emplace_back(value); });
      rows = std::max(rows, values.size());
    }
    for (auto& [column, values] : cells) values.resize(rows);

    for (size_t i = 0; i < rows; ++i) {
      const Embedded* own = i < embedded.size() && embedded[i].is_there ? &embedded[i] : nullptr;
      ManifestRow row{.line = first + static_cast<int64_t>(i) + 1};
      try {
        // Beside its own bytes, a row's times and channel are those of the recording that it was cut from.
        columns_.fill(row, [&](Column column) {
          return own != nullptr && marks_a_part(column) ? "" : cells.at(column)[i].value_or("");
        });
        if (options_.needs_text && columns_.has(Column::text) && !cells.at(Column::text)[i]) fail("its text is null");
        if (options_.needs_speech && own == nullptr && row.audio.empty()) fail("it has neither a recording nor a path");
      } catch (const Error& error) {
        row.note_problem(error);
      }
      locate(own, row);
      if (!row.is_left_out) sink(std::move(row));
    }
  }

 private:
  struct Embedded {
    bool is_there = false;
    std::optional<StoredSound> stored;
    std::string problem;
    bool problem_may_pass = false;
  };

  static bool marks_a_part(Column column) {
    return column == Column::start || column == Column::end || column == Column::duration || column == Column::channel;
  }

  [[noreturn]] void refuse(std::string_view missing) const {
    std::vector<std::string_view> names;
    for (const ParquetFile::Column& column : table_.columns()) names.emplace_back(column.name);
    fail("it has no column of {}. Its columns are {:.300}", missing, fmt::format("{}", fmt::join(names, ", ")));
  }

  std::vector<Embedded> read_recordings(int group) {
    std::vector<Embedded> all;
    if (!recordings_ || !options_.needs_speech) return all;
    table_.read(group, *recordings_, [&](std::optional<std::string_view> bytes) {
      ManifestRow probed;
      if (bytes) {
        probe_member(AudioSource::of_bytes("its recording", *bytes),
                     {Member::Kind::parquet, group, std::ssize(all), std::ssize(*bytes)}, probed);
      }
      all.push_back({bytes.has_value(), probed.stored, probed.problem, probed.problem_may_pass});
    });
    return all;
  }

  void locate(const Embedded* own, ManifestRow& row) const {
    row.base = fs::absolute(path_).parent_path();
    if (own == nullptr) return;
    const std::string name = fs::path(row.audio).filename();
    row.audio = member_label(path_, name.empty() ? fmt::format("row-{}", row.line) : name);
    copy_member({.stored = own->stored, .problem = own->problem, .problem_may_pass = own->problem_may_pass}, row);
  }

  const fs::path& path_;
  const ManifestOptions& options_;
  ParquetTable table_;
  Columns columns_;
  std::optional<int> recordings_;
};

}  // namespace

void read_parquet_shard(const fs::path& path, const ManifestOptions& options, const RowSink& sink) {
  parquet_opener();  // its lack is no fault of one shard
  int64_t rows = 0;
  try {
    ParquetReader reader(path, options);
    for (int group = 0; group < reader.row_groups(); ++group) {
      reader.read(group, rows, [&](ManifestRow row) {
        rows = row.line;
        sink(std::move(row));
      });
    }
  } catch (const Error& error) {
    sink(row_of_damage(path, error, rows));
  } catch (const std::bad_alloc&) {  // a damaged page may claim any size
    sink(row_of_damage(path, SystemError("there is too little memory to read it"), rows));
  }
}

void unpack_row_group(const fs::path& path, int group, std::vector<std::string>& recordings) {
  ParquetTable table(path);
  const std::optional<int> column = table.recordings();
  if (!column || group >= table.row_groups()) fail("it has changed since it was indexed");
  table.read(group, *column,
             [&](std::optional<std::string_view> bytes) { recordings.emplace_back(bytes.value_or("")); });
}

}  // namespace ds::data
