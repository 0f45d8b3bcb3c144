#include "data/corpus/indexer.h"

#include <algorithm>
#include <bit>
#include <map>

#include "common/packing.h"
#include "common/parallel_for.h"
#include "common/strings.h"
#include "data/audio/folder.h"
#include "data/index/saved_index.h"
#include "data/manifests/kaldi_manifest.h"
#include "data/manifests/paths.h"
#include "data/manifests/pipes.h"
#include "data/shards/source_reader.h"

namespace ds::data {
namespace {

namespace fs = std::filesystem;

constexpr size_t kRowsInPart = 4096;
// A smaller manifest is read in a moment.
constexpr uintmax_t kLeastBytesToSave = 256 << 10;

fs::path in_full(const fs::path& path) {
  std::error_code no_working_folder;
  return fs::absolute(path, no_working_folder).lexically_normal();
}

// The files that a Kaldi directory or one of lhotse's pairs may be made of.
std::vector<fs::path> neighbours_of(const fs::path& manifest) {
  std::vector<fs::path> files;
  std::error_code unreachable;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_of_manifest(in_full(manifest)), unreachable)) {
    if (!names_audio(entry.path()) && !entry.is_directory(unreachable)) files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

// A folder of recordings would have to be listed in any case, and what commands write does not last.
bool is_worth_saving(const Source& source, const CorpusOptions& options) {
  if (source.is_shard()) return true;
  if (is_device_or_pipe(source.path) || (options.pipes != nullptr && options.pipes->is_allowed())) return false;
  const auto is_large = [](const fs::path& file) {
    std::error_code no_file;
    return fs::file_size(file, no_file) >= kLeastBytesToSave && !no_file;
  };
  return is_kaldi_directory(source.path, {}) ? std::ranges::any_of(neighbours_of(source.path), is_large)
                                             : is_large(source.path);
}

Stamp stamp_of(const Source& source, bool has_neighbours) {
  Stamp stamp;
  if (std::error_code unreachable; !fs::is_directory(source.path, unreachable)) stamp.add(source.path);
  if (!source.companion.empty()) stamp.add(source.companion);
  for (const fs::path& file : has_neighbours ? neighbours_of(source.path) : std::vector<fs::path>()) {
    stamp.add_text(file.native());
    stamp.add(file);
  }
  return stamp;
}

// The work on one source.
struct IndexJob {
  SourceRows* result;
  RandomKey key{0};
  IndexEntry entry;  // with only its sound parts, unless it is current
  bool is_current = false;

  const Source& source() const { return result->source; }
};

class Indexer {
 public:
  Indexer(const CorpusOptions& options, const Warn& warn) : options_(options), warn_(warn) {}

  // With no index, nothing is saved.
  void run(std::vector<IndexJob>& jobs, SavedIndex* index) {
    index_ = index;
    if (index != nullptr) look_up(jobs);
    if (!std::ranges::all_of(jobs, &IndexJob::is_current)) {
      if (index != nullptr && index->begin_writing()) look_up(jobs);
      if (damaged_parts_ > 0) {
        warn_(fmt::format("the saved index {} is damaged, so {} of it {} made again", index->path().string(),
                          counted(damaged_parts_, "part"), damaged_parts_ == 1 ? "is" : "are"));
      }
      build_stale(jobs);
    }
    for (IndexJob& job : jobs) hand_over(job);
    if (index != nullptr) index->end_writing();
  }

 private:
  void look_up(std::vector<IndexJob>& jobs) {
    parallel_for(std::ssize(jobs), options_.threads, [&](int64_t i) {
      IndexJob& job = jobs[i];
      const std::optional<IndexEntry> found = index_->find(job.key);
      job.entry = found.value_or(IndexEntry());
      Stamp now = stamp_of(job.source(), job.entry.has_neighbours);
      if (job.entry.uses_working_folder) now.add_text(in_full(".").native());
      job.is_current = found && job.entry.stamp.holds_for(now);
      if (!job.is_current && job.source().is_shard()) job.entry.parts.clear();
    });
    std::vector<const IndexPart*> parts;
    for (const IndexJob& job : jobs) {
      for (const IndexPart& part : job.entry.parts) parts.push_back(&part);
    }
    std::vector<SavedIndex::State> states(parts.size());
    done_ = 0;
    parallel_for(std::ssize(parts), options_.threads, [&](int64_t i) {
      states[i] = index_->check(*parts[i]);
      advance("checking the index", 1, std::ssize(parts));
    });
    damaged_parts_ = std::ranges::count(states, SavedIndex::State::damaged);
    auto state = states.begin();
    for (IndexJob& job : jobs) {
      std::vector<IndexPart> sound;
      for (IndexPart& part : job.entry.parts) {
        if (*state++ == SavedIndex::State::sound) sound.push_back(std::move(part));
      }
      job.is_current = job.is_current && sound.size() == job.entry.parts.size();
      job.entry.parts = std::move(sound);
    }
  }

  // Shards are read side by side, and a manifest's rows are probed side by side.
  void build_stale(std::vector<IndexJob>& jobs) {
    std::vector<IndexJob*> shards;
    for (IndexJob& job : jobs) {
      if (job.is_current) continue;
      job.source().is_shard() ? shards.push_back(&job) : build(job, options_.threads);
    }
    done_ = 0;
    parallel_for(std::ssize(shards), options_.threads, [&](int64_t i) {
      build(*shards[i], /*threads=*/1);
      advance("indexing shards", 1, std::ssize(shards));
    });
  }

  void build(IndexJob& job, int threads) {
    const Source& source = job.source();
    const bool is_listed = !source.is_shard();
    const Stamp alone = stamp_of(source, false), with_neighbours = stamp_of(source, is_listed && index_ != nullptr);
    std::map<uint64_t, IndexPart> earlier;
    for (IndexPart& part : job.entry.parts) earlier[part.inputs] = std::move(part);
    IndexEntry& entry = job.entry = {.path = in_full(source.path)};

    RowProber prober(options_, threads, options_.hashes_contents || source.is_shard());
    std::vector<ProbedRow> pending;
    int64_t rows = 0;
    const auto flush = [&] {
      if (!pending.empty()) entry.parts.push_back(part_of(pending, source, earlier, prober));
      rows += std::ssize(pending);
      pending.clear();
    };
    const auto take = [&](ManifestRow row) {
      entry.has_neighbours = entry.has_neighbours || !row.file.empty();
      entry.uses_working_folder = entry.uses_working_folder || (is_listed && row.base.empty());
      pending.push_back({.row = std::move(row)});
      if (pending.size() < kRowsInPart) return;
      flush();
      if (is_listed && options_.progress) options_.progress("indexing rows", rows, 0);
    };
    reader_.read(source, take,
                 {.needs_text = options_.needs_text,
                  .prefers_features = options_.prefers_features,
                  .warn = index_ == nullptr ? warn_ : [&](const std::string& text) { entry.warnings.push_back(text); },
                  .pipes = options_.pipes,
                  .threads = threads});
    flush();
    if (is_listed && options_.progress) options_.progress("indexing rows", rows, rows);

    entry.stamp = entry.has_neighbours ? with_neighbours : alone;
    if (entry.uses_working_folder) entry.stamp.add_text(in_full(".").native());
    if (index_ != nullptr) index_->add_entry(job.key, entry);
  }

  IndexPart part_of(std::span<ProbedRow> rows, const Source& source, const std::map<uint64_t, IndexPart>& earlier,
                    RowProber& prober) {
    IndexPart part;
    if (index_ != nullptr && !source.is_shard()) {
      std::string inputs;
      for (const ProbedRow& item : rows) pack(item.row, inputs);
      part.inputs = checksum_of(inputs);
      if (const auto same = earlier.find(part.inputs); same != earlier.end()) return same->second;
    }
    const Stamp::Time started = std::chrono::system_clock::now();
    prober.probe(rows);
    MadePart made = make_part(rows, source, options_);
    part.facts = packed(made.facts);
    if (index_ == nullptr) {
      part.checksum = checksum_of(made.rows);
      part.unsaved = Blob(std::move(made.rows));
      return part;
    }
    add_own_folder(rows, source, made.files);
    std::string names;
    for (const std::string& file : made.files) {
      part.files.add(file, started);
      (names += file) += '\0';
    }
    if (!made.is_lasting) part.files.distrust();
    index_->add_part(part, std::move(made.rows), names);
    return part;
  }

  // Paths start from the working folder only while their files are not beside the manifest.
  static void add_own_folder(std::span<const ProbedRow> rows, const Source& source, std::vector<std::string>& files) {
    const ManifestRow& row = rows.front().row;
    if (!source.is_shard() && row.base.empty() && !row.audio.empty())
      files.push_back(resolve_path(row.audio, folder_of_manifest(source.path)));
  }

  void hand_over(IndexJob& job) const {
    for (const std::string& warning : job.entry.warnings) warn_(warning);
    job.result->is_saved = index_ != nullptr && index_->is_saving();
    for (const IndexPart& part : job.entry.parts) {
      std::string_view facts = part.facts;
      job.result->parts.push_back(
          {index_ != nullptr ? index_->rows_of(part) : part.unsaved, part.checksum, unpack<PartFacts>(facts)});
    }
  }

  void advance(std::string_view work, int64_t count, int64_t total) {
    const std::lock_guard lock(mutex_);
    done_ += count;
    if (options_.progress) options_.progress(work, done_, total);
  }

  const CorpusOptions& options_;
  const Warn& warn_;
  SourceReader reader_;
  SavedIndex* index_ = nullptr;
  int64_t damaged_parts_ = 0;
  std::mutex mutex_;
  int64_t done_ = 0;
};

fs::path common_folder(const fs::path& one, const fs::path& other) {
  fs::path folder;
  const auto end = std::mismatch(one.begin(), one.end(), other.begin(), other.end()).first;
  for (auto name = one.begin(); name != end; ++name) folder /= *name;
  return folder;
}

// A manifest's rows hold paths that start as its own name does.
RandomKey key_of_source(const Source& source, const CorpusOptions& options) {
  const RandomKey key =
      key_of(options, source.is_shard()) / static_cast<uint64_t>(source.kind) / in_full(source.path).native();
  if (source.is_shard()) return source.companion.empty() ? key : key / in_full(source.companion).native();
  return key / source.path.native() / (source.path.is_relative() ? in_full(".").native() : "");
}

}  // namespace

RandomKey key_of(const CorpusOptions& options, bool of_shard) {
  const RandomKey key = RandomKey(options.sample_rate) / (options.needs_text ? 1 : 0);
  if (of_shard) return key;
  return key / (options.prefers_features ? 1 : 0) / std::bit_cast<uint64_t>(options.frame_seconds) /
         (options.hashes_contents ? 1 : 0);
}

void index_sources(std::vector<SourceRows>& sources, const CorpusOptions& options, const Warn& warn) {
  std::map<int32_t, fs::path> folder_of_set;
  for (const SourceRows& rows : sources) {
    const fs::path own = in_full(rows.source.path).parent_path();
    fs::path& folder = folder_of_set.try_emplace(rows.set, own).first->second;
    folder = common_folder(folder, own);
  }
  std::vector<IndexJob> unsaved;
  std::map<fs::path, std::vector<IndexJob>> by_folder;
  for (SourceRows& rows : sources) {
    (is_worth_saving(rows.source, options) ? by_folder[folder_of_set[rows.set]] : unsaved)
        .push_back({&rows, key_of_source(rows.source, options)});
  }
  Indexer(options, warn).run(unsaved, nullptr);
  for (auto& [folder, jobs] : by_folder) {
    SavedIndex index(folder, warn);
    Indexer(options, warn).run(jobs, &index);
  }
}

}  // namespace ds::data
