// Corpus::read: from manifests to probed utterances.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <future>
#include <unordered_map>

#include "data/audio/audio_file.h"
#include "data/audio/resample.h"
#include "data/manifests/corpus.h"
#include "data/manifests/manifest.h"
#include "data/manifests/paths.h"
#include "data/manifests/string_arena.h"
#include "data/text/text_file.h"
#include "data/text/unicode.h"

namespace ds::data {
namespace {

namespace fs = std::filesystem;

// Rows are probed this many at a time, so that only their compact form accumulates.
constexpr size_t kRowsPerRound = 4096;
constexpr double kDurationTolerance = 0.1;

struct ProbedRow {
  ManifestRow row;  // with its text normalised, and its first problem
  std::string audio;
  AudioInfo info;
};

// The text comes first, because a row whose audio is bad is still scored against it.
void probe(ProbedRow& item, const fs::path& manifest_folder) {
  ManifestRow& row = item.row;
  try {
    std::string text = std::exchange(row.text, "");
    if (!row.text_file.empty()) text = read_text_file(resolve_path(row.text_file, manifest_folder));
    row.text = normalize_text(text);
    if (!row.problem.empty()) return;
    item.audio = resolve_path(row.audio, manifest_folder).string();
    item.info = probe_audio(item.audio);
    require_clip_length(item.audio, item.info);
  } catch (const Error& error) {
    if (row.problem.empty()) row.problem = error.what();
  }
}

void probe_all(std::vector<ProbedRow>& rows, const fs::path& manifest_folder, int threads) {
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = next++; i < rows.size(); i = next++) probe(rows[i], manifest_folder);
  };
  std::vector<std::future<void>> helpers;
  for (int i = 1; i < threads && i < std::ssize(rows); ++i) helpers.push_back(std::async(std::launch::async, work));
  work();
  for (std::future<void>& helper : helpers) helper.get();
}

// Something that many rows may have in common, and that is worth one warning.
class Notice {
 public:
  template <class Describe>
  void count(const Describe& example) {
    if (rows_++ == 0) example_ = example();
  }
  void report(const Warn& warn, std::string_view what) const {
    if (rows_ > 0) warn(fmt::format("{}: {} {}, such as {}", what, rows_, rows_ == 1 ? "row" : "rows", example_));
  }

 private:
  int64_t rows_ = 0;
  std::string example_;
};

class CorpusReader {
 public:
  CorpusReader(StringArena& strings, int sample_rate, int threads)
      : strings_(strings), sample_rate_(sample_rate), threads_(threads) {}

  void add_manifest(const std::string& path) {
    const std::string_view name = strings_.keep(path);
    const size_t rows_before = rows.size();
    std::vector<ProbedRow> pending;
    const auto flush = [&] {
      probe_all(pending, fs::path(path).parent_path(), threads_);
      for (const ProbedRow& item : pending) add_row(name, item);
      pending.clear();
    };
    read_manifest(path, [&](ManifestRow row) {
      pending.push_back({.row = std::move(row)});
      if (pending.size() == kRowsPerRound) flush();
    });
    flush();
    if (rows.size() == rows_before) fail("{} has a header but no rows", path);
  }

  // An id that the manifest does not give is the audio file's stem, or its path where stems repeat.
  void settle_ids() {
    std::unordered_map<std::string_view, int> uses(rows.size());
    for (size_t i = 0; i < rows.size(); ++i) ++uses[short_id(i)];
    if (uses.size() == rows.size()) {
      for (size_t i = 0; i < rows.size(); ++i) rows[i].id = short_id(i);
      return;
    }
    for (size_t i = 0; i < rows.size(); ++i) {
      if (uses[short_id(i)] == 1) rows[i].id = short_id(i);
    }
    uses.clear();
    for (Utterance& row : rows) {
      const std::string_view wanted = row.id;
      int& number = uses[wanted];
      if (number++ == 0) continue;
      while (uses.contains(fmt::format("{}#{}", wanted, number))) ++number;
      row.id = strings_.keep(fmt::format("{}#{}", wanted, number));
      uses[row.id] = 1;
      repeated_.count([&] { return row.where(); });
    }
  }

  void report(const Warn& warn) const {
    resampled_.report(warn, fmt::format("audio is resampled to {} Hz", sample_rate_));
    mixed_down_.report(warn, "channels are averaged to mono");
    wrong_duration_.report(warn, "the duration column disagrees with the audio, whose own length is used");
    repeated_.report(warn, "an id or audio path is repeated, and kept with a number added to its id");
  }

  std::vector<Utterance> rows;
  std::vector<std::pair<int64_t, std::string>> problems;  // by position

 private:
  std::string_view short_id(size_t index) const {
    const std::string_view id = rows[index].id;
    return id_is_path_[index] ? id.substr(id.find_last_of("/\\") + 1) : id;
  }

  static std::string long_id(const ManifestRow& row) {
    const std::string id = row.id.empty() ? fs::path(row.audio).replace_extension().string() : row.id;
    const bool usable = !id.empty() && !id.ends_with('/') && is_utf8(id);
    return usable ? id : fmt::format("line-{}", row.line);
  }

  void add_row(std::string_view manifest, const ProbedRow& item) {
    const ManifestRow& row = item.row;
    const AudioInfo& info = item.info;
    Utterance& utterance = rows.emplace_back(Utterance{.id = strings_.keep(long_id(row)),
                                                       .audio = strings_.keep(item.audio),
                                                       .text = strings_.keep(row.text),
                                                       .speaker = strings_.keep(row.speaker),
                                                       .manifest = manifest,
                                                       .line = row.line,
                                                       .position = std::ssize(rows)});
    id_is_path_.push_back(row.id.empty());
    if (!row.problem.empty()) {
      problems.emplace_back(utterance.position, row.problem);
      return;
    }
    utterance.samples = resampled_length(info.samples, info.sample_rate, sample_rate_);
    const auto place = [&] { return fmt::format("{} line {}", manifest, row.line); };
    if (info.sample_rate != sample_rate_) {
      resampled_.count([&] { return fmt::format("{} ({} Hz)", place(), info.sample_rate); });
    }
    if (info.channels > 1) mixed_down_.count([&] { return fmt::format("{} ({} channels)", place(), info.channels); });
    if (row.seconds && std::abs(*row.seconds - info.seconds()) > kDurationTolerance) {
      wrong_duration_.count(
          [&] { return fmt::format("{} ({} against {:.2f} s)", place(), *row.seconds, info.seconds()); });
    }
  }

  StringArena& strings_;
  int sample_rate_;
  int threads_;
  std::vector<bool> id_is_path_;
  Notice resampled_, mixed_down_, wrong_duration_, repeated_;
};

}  // namespace

Corpus Corpus::read(const std::vector<std::string>& manifests, const CorpusOptions& options, const Warn& warn) {
  const auto strings = std::make_shared<StringArena>();
  CorpusReader reader(*strings, options.sample_rate, options.threads);
  for (const std::string& manifest : manifests) reader.add_manifest(manifest);
  reader.settle_ids();
  reader.report(warn);

  Corpus corpus;
  corpus.strings_ = strings;
  corpus.sample_rate_ = options.sample_rate;
  corpus.added_ = std::ssize(reader.rows);
  corpus.utterances_ = std::move(reader.rows);
  auto problem = reader.problems.begin();
  corpus.skip_if([&](const Utterance& utterance) {
    const bool is_bad = problem != reader.problems.end() && problem->first == utterance.position;
    return is_bad ? std::move((problem++)->second) : std::string();
  });
  return corpus;
}

}  // namespace ds::data
