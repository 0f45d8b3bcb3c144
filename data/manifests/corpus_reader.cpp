// Corpus::read: from manifests to probed utterances.
#include <cmath>
#include <unordered_map>

#include "data/audio/resample.h"
#include "data/manifests/row_probe.h"
#include "data/manifests/string_arena.h"
#include "data/text/unicode.h"

namespace ds::data {
namespace {

namespace fs = std::filesystem;

// Rows are probed this many at a time, so that only their compact form accumulates.
constexpr size_t kRowsPerRound = 4096;
constexpr double kDurationTolerance = 0.1;
constexpr double kTimeRounding = 0.01;  // segments are usually written to the hundredth of a second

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
  CorpusReader(StringArena& strings, const CorpusOptions& options) : strings_(strings), options_(options) {}

  void add_manifest(const std::string& path, const Warn& warn) {
    const size_t rows_before = rows.size();
    std::vector<ProbedRow> pending;
    const auto flush = [&] {
      probe_rows(pending, folder_of_manifest(path), options_);
      for (const ProbedRow& item : pending) add_row(keep_file_name(item.row.file.empty() ? path : item.row.file), item);
      pending.clear();
    };
    const auto take = [&](ManifestRow row) {
      pending.push_back({.row = std::move(row)});
      if (pending.size() == kRowsPerRound) flush();
    };
    read_manifest(path, take,
                  {.needs_text = options_.needs_text,
                   .prefers_features = options_.prefers_features,
                   .warn = warn,
                   .pipes = options_.pipes,
                   .threads = options_.threads});
    flush();
    if (rows.size() == rows_before) fail("{} has a header but no rows", path);
    ++manifests_read_;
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
      if (row.samples > 0) repeated_.count([&] { return row.where(); });
    }
  }

  void report(const Warn& warn) const {
    resampled_.report(warn, fmt::format("audio is resampled to {} Hz", options_.sample_rate));
    mixed_down_.report(warn, "channels are averaged to mono");
    wrong_duration_.report(warn, "the duration column disagrees with the audio, whose own length is used");
    cut_.report(warn, "a segment ends after its recording, and is cut there");
    repeated_.report(warn, "an id or audio path is repeated, and kept with a number added to its id");
  }

  std::deque<Utterance> rows;
  std::vector<std::pair<int64_t, std::string>> problems;  // by position

 private:
  std::string_view keep_file_name(const std::string& name) {
    return !rows.empty() && rows.back().manifest == name ? rows.back().manifest : strings_.keep(name);
  }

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
    Utterance& utterance = rows.emplace_back(Utterance{.id = strings_.keep(long_id(row)),
                                                       .audio = strings_.keep(item.audio),
                                                       .text = strings_.keep(row.text),
                                                       .speaker = strings_.keep(row.speaker),
                                                       .manifest = manifest,
                                                       .line = row.line,
                                                       .position = std::ssize(rows)});
    id_is_path_.push_back(row.id.empty());
    utterance.set = manifests_read_;
    if (row.token_ids) {
      utterance.token_ids = strings_.keep(*row.token_ids);
      utterance.tokens = strings_.keep(row.tokens);
      utterance.token_classes = row.token_classes;
    }
    if (!row.problem.empty()) {
      problems.emplace_back(utterance.position, row.problem);
    } else if (item.features.empty()) {
      add_audio(item, utterance);
    } else {
      utterance.features = strings_.keep(item.features);
      utterance.frames = item.size.rows;
      utterance.width = item.size.columns;
      utterance.samples = item.size.rows * std::llround(options_.frame_seconds * options_.sample_rate);
    }
  }

  void add_audio(const ProbedRow& item, Utterance& utterance) {
    const ManifestRow& row = item.row;
    const AudioInfo& info = item.info;
    utterance.segment = item.segment;
    utterance.file_rate = info.sample_rate;
    utterance.file_channels = info.channels;
    utterance.samples =
        resampled_length(item.segment ? item.segment->count : info.samples, info.sample_rate, options_.sample_rate);
    const auto place = [&] { return fmt::format("{} line {}", utterance.manifest, row.line); };
    if (info.sample_rate != options_.sample_rate) {
      resampled_.count([&] { return fmt::format("{} ({} Hz)", place(), info.sample_rate); });
    }
    if (row.end && *row.end > info.seconds() + kTimeRounding) cut_.count(place);
    if (info.channels > 1) mixed_down_.count([&] { return fmt::format("{} ({} channels)", place(), info.channels); });
    if (row.seconds && std::abs(*row.seconds - info.seconds()) > kDurationTolerance) {
      wrong_duration_.count(
          [&] { return fmt::format("{} ({} against {:.2f} s)", place(), *row.seconds, info.seconds()); });
    }
  }

  StringArena& strings_;
  CorpusOptions options_;
  int32_t manifests_read_ = 0;
  std::vector<bool> id_is_path_;
  Notice resampled_, mixed_down_, wrong_duration_, cut_, repeated_;
};

}  // namespace

Corpus Corpus::read(const std::vector<std::string>& manifests, const CorpusOptions& options, const Warn& warn) {
  const auto strings = std::make_shared<StringArena>();
  CorpusReader reader(*strings, options);
  for (const std::string& manifest : manifests) reader.add_manifest(manifest, warn);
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
