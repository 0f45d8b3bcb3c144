// Corpus::read: from manifests to probed utterances.
#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <unordered_set>

#include "common/profile.h"
#include "data/audio/resample.h"
#include "data/manifests/channel_notes.h"
#include "data/manifests/row_probe.h"
#include "data/manifests/string_arena.h"
#include "data/text/text_rules.h"

namespace ds::data {
namespace {

namespace fs = std::filesystem;

// Rows are probed this many at a time, so that only their compact form accumulates.
constexpr size_t kRowsPerRound = 4096;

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

  void add_manifest(const std::string& path, int32_t set, const Warn& warn) {
    set_ = set;
    const size_t rows_before = rows.size();
    std::vector<ProbedRow> pending;
    RowProber prober(options_);
    const auto flush = [&] {
      prober.probe(pending);
      for (const ProbedRow& item : pending) add_row(keep_once(item.row.file.empty() ? path : item.row.file), item);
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
    if (rows.size() == rows_before) fail("{} has no rows to use", path);
  }

  // An id that the manifest does not give is the audio file's stem, or its path where stems repeat.
  void settle_ids() {
    const std::unordered_set<std::string_view> shared = repeated([&](size_t i) { return short_id(i); });
    for (size_t i = 0; i < rows.size(); ++i) {
      if (!shared.contains(short_id(i))) rows[i].id = short_id(i);
    }
    if (!shared.empty()) number_repeated_ids();
  }

  void report(const Warn& warn) const {
    resampled_.report(warn, fmt::format("audio is resampled to {} Hz", options_.sample_rate));
    mixed_down_.report(warn, "channels are averaged to mono");
    wrong_duration_.report(warn, "the duration column disagrees with the audio, whose own length is used");
    shortened_.report(warn, "the duration is shorter than the audio, so only that much is used, as in NeMo");
    cut_out_.report(warn,
                    "a file has just the length of its segment, so it is taken to be cut already, and used whole");
    cut_.report(warn, "a segment ends after its recording, and is cut there");
    respelt_.report(warn, "speakers whose names differ only in letter case or Unicode form are taken as one");
    repeated_.report(warn, "an id or audio path is repeated, and kept with a number added to its id");
  }

  std::deque<Utterance> rows;
  std::vector<std::pair<int64_t, std::string>> problems;  // by position

 private:
  // The names that several rows have. Sorting their hashes takes a sixth of the memory of a set of them all.
  template <class NameOf>
  std::unordered_set<std::string_view> repeated(const NameOf& name_of) const {
    const std::hash<std::string_view> hash;
    std::vector<size_t> hashes(rows.size());
    for (size_t i = 0; i < rows.size(); ++i) hashes[i] = hash(name_of(i));
    std::sort(hashes.begin(), hashes.end());
    std::unordered_set<size_t> suspects;
    for (size_t i = 1; i < hashes.size(); ++i) {
      if (hashes[i] == hashes[i - 1]) suspects.insert(hashes[i]);
    }
    std::unordered_set<std::string_view> seen, again;
    for (size_t i = 0; !suspects.empty() && i < rows.size(); ++i) {
      const std::string_view name = name_of(i);
      if (suspects.contains(hash(name)) && !seen.insert(name).second) again.insert(name);
    }
    return again;
  }

  void number_repeated_ids() {
    const std::unordered_set<std::string_view> shared = repeated([&](size_t i) { return rows[i].id; });
    // Only an id that came with a # can be one that we would make.
    const auto is_numbered = [](const Utterance& row) { return row.id.find('#') != std::string_view::npos; };
    const bool may_clash = std::any_of(rows.begin(), rows.end(), is_numbered);
    std::unordered_map<std::string_view, int> uses;
    for (Utterance& row : rows) {
      const std::string_view wanted = row.id;
      if (!is_numbered(row) && !shared.contains(wanted)) continue;
      int& number = uses[wanted];
      if (number++ == 0) continue;
      while (may_clash && uses.contains(fmt::format("{}#{}", wanted, number))) ++number;
      row.id = strings_.keep(fmt::format("{}#{}", wanted, number));
      if (may_clash) uses[row.id] = 1;
      if (row.samples > 0) repeated_.count([&] { return row.where(); });
    }
  }

  // For what many rows are likely to share.
  std::string_view keep_once(const std::string& text) {
    const auto found = shared_texts_.find(text);
    return found != shared_texts_.end() ? *found : *shared_texts_.insert(strings_.keep(text)).first;
  }

  // The first spelling of that name. Anna and anna, taken for two, could be on both sides of a validation split.
  std::string_view speaker_named(const std::string& name) {
    if (const auto known = speakers_.find(name); known != speakers_.end()) return *known;
    const TextRules folding{.form = UnicodeForm::nfkc, .letter_case = TextCase::fold};
    const size_t hash = std::hash<std::string>()(is_utf8(name) ? folding.apply(name) : name);
    const auto [first, is_new] = first_spellings_.try_emplace(hash);
    if (is_new) first->second = *speakers_.insert(strings_.keep(name)).first;
    if (!is_new) respelt_.count([&] { return fmt::format("\"{:.40}\" for \"{:.40}\"", name, first->second); });
    return first->second;
  }

  std::string_view short_id(size_t index) const {
    const std::string_view id = rows[index].id;
    return id_is_path_[index] ? id.substr(id.find_last_of("/\\") + 1) : id;
  }

  static std::string long_id(const ProbedRow& item) {
    const ManifestRow& row = item.row;
    std::string id = row.id.empty() ? fs::path(row.audio).replace_extension().string() : row.id;
    if (id.empty() || id.ends_with('/') || !is_utf8(id)) return fmt::format("line-{}", row.line);
    if (!row.id.empty() || !item.segment) return id;
    if (item.channel) id += fmt::format("-ch{}", *item.channel);
    return !item.is_shortened && (row.start > 0 || row.end) ? fmt::format("{}@{}", id, row.start) : id;
  }

  void add_row(std::string_view manifest, const ProbedRow& item) {
    const ManifestRow& row = item.row;
    const std::string_view audio = item.segment ? keep_once(item.audio) : strings_.keep(item.audio);
    const std::string id = long_id(item);
    const size_t id_in_path = audio.rfind(id);
    Utterance& utterance = rows.emplace_back(
        Utterance{.id = id_in_path == std::string_view::npos ? strings_.keep(id) : audio.substr(id_in_path, id.size()),
                  .audio = audio,
                  .text = strings_.keep(row.text),
                  .speaker = speaker_named(row.speaker),
                  .manifest = manifest,
                  .line = row.line,
                  .position = std::ssize(rows)});
    id_is_path_.push_back(row.id.empty());
    utterance.set = set_;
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
    utterance.file_channels = static_cast<int16_t>(info.channels);
    utterance.channel = static_cast<int16_t>(item.channel.value_or(-1));
    utterance.samples =
        resampled_length(item.segment ? item.segment->count : info.samples, info.sample_rate, options_.sample_rate);
    const auto place = [&] {
      return row.line > 0 ? fmt::format("{} line {}", utterance.manifest, row.line) : item.audio;
    };
    if (info.sample_rate != options_.sample_rate) {
      resampled_.count([&] { return fmt::format("{} ({} Hz)", place(), info.sample_rate); });
    }
    if (item.is_shortened)
      shortened_.count([&] { return fmt::format("{} ({} of {:.2f} s)", place(), *row.end, info.seconds()); });
    if (item.is_cut_out) cut_out_.count(place);
    if (row.end && *row.end > info.seconds() + kTimeRounding) cut_.count(place);
    if (info.channels > 1 && !item.channel)
      mixed_down_.count([&] { return fmt::format("{} ({} channels)", place(), info.channels); });
    if (row.seconds && std::abs(*row.seconds - info.seconds()) > kDurationTolerance) {
      wrong_duration_.count(
          [&] { return fmt::format("{} ({} against {:.2f} s)", place(), *row.seconds, info.seconds()); });
    }
  }

  StringArena& strings_;
  CorpusOptions options_;
  int32_t set_ = 0;
  std::vector<bool> id_is_path_;
  std::unordered_set<std::string_view> shared_texts_, speakers_;
  std::unordered_map<size_t, std::string_view> first_spellings_;  // of speakers, by the hash of their folded names
  Notice resampled_, mixed_down_, wrong_duration_, shortened_, cut_out_, cut_, repeated_, respelt_;
};

}  // namespace

Corpus Corpus::read(const std::vector<std::string>& manifests, const CorpusOptions& options, const Warn& warn) {
  const profile::Span span("read manifests");
  const auto strings = std::make_shared<StringArena>();
  CorpusReader reader(*strings, options);
  for (int32_t set = 0; set < std::ssize(manifests); ++set) {
    if (!is_read_with_another(manifests[set], manifests)) reader.add_manifest(manifests[set], set, warn);
  }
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
  constexpr int64_t kRowsListenedTo = 100;
  ChannelNotes(corpus, kRowsListenedTo, options.threads).report(corpus, warn);
  return corpus;
}

}  // namespace ds::data
